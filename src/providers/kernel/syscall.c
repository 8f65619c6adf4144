/* Entry to and return from each system call of the native ABI. A probe's id follows from the call's number. */
#include "providers/kernel/syscall_names.h"
#include "providers/provider.h"

_Static_assert(FIRST_ID_SYSCALL + 2 * SYSCALL_NUMBERS <= FIRST_ID_PROFILE,
               "the ids of system calls must fit their range");

static const struct {
    const char *name;
    enum site_kind kind;
    enum probe_flow flow;
    size_t argument_count;
} sides[] = {{"entry", SITE_SYSCALL_ENTRY, PROBE_FLOW_SYSCALL, 6},
             {"return", SITE_SYSCALL_RETURN, PROBE_FLOW_SYSRETURN, 2}};

/* The kernel's types do not say what each call takes. */
static const struct probe_argument words[] = {{"long"}, {"long"}, {"long"}, {"long"}, {"long"}, {"long"}};

static const struct probe *probe_for(struct provider_context *context, unsigned number, size_t side)
{
    if (!context->state)
        context->state = ARENA_ARRAY(context->arena, struct probe *, 2 * SYSCALL_NUMBERS);
    size_t index = 2 * number + side;
    struct probe **probe = (struct probe **)context->state + index;
    if (!*probe) {
        *probe = ARENA_NEW(context->arena, struct probe);
        **probe = (struct probe){
            .id = FIRST_ID_SYSCALL + index,
            .name = {"syscall", "vmlinux", syscall_name(number), sides[side].name},
            .flow = sides[side].flow,
            .arguments = words,
            .argument_count = sides[side].argument_count,
            .sites = provider_one_site(context, (struct site){sides[side].kind, .syscall_number = number}),
        };
    }
    return *probe;
}

static struct error *match(struct provider_context *context, struct search *search)
{
    const bool wanted[] = {field_matches(search->pattern.name, "entry"), field_matches(search->pattern.name, "return")};
    for (unsigned number = 0; (wanted[0] || wanted[1]) && number < SYSCALL_NUMBERS; number++) {
        const char *name = syscall_name(number);
        if (!name || !field_matches(search->pattern.function, name))
            continue;
        for (size_t side = 0; side < COUNT_OF(sides); side++)
            if (wanted[side])
                search_offer(search, probe_for(context, number, side));
    }
    return NULL;
}

const struct provider syscall_provider = {"syscall", FIRST_ID_SYSCALL, match};
