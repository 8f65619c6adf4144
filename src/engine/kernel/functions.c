/* Probes on the kernel's own functions. Each site gets the first of these that will do:
 *
 *     multi-attach kprobes  one link for any number. For many sites: its room for open calls grows with their number
 *     fentry and fexit      the cheapest to fire, and never out of room; but a program and a link for each site, only
 *                           for functions that BTF describes, and with frames of their own on the stack
 *     plain kprobes         a link for each site. The only kind that lets a module be unloaded, or waits for one */
#include "engine/kernel/state.h"

#include "arch/code_patterns.h"
#include "base/order.h"
#include "engine/kernel/features.h"
#include "engine/kernel/kprobes.h"
#include "engine/refusals.h"
#include "image/kernel/kernel_image.h"
#include "target/kernel/kernel_memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

enum {
    FEW_SITES = 32,
    FEW_MODULE_SITES = 256,
    MOST_ALONE = 1024, /* each costs a grace period to attach, and more to detach */
    MOST_SITES = 10000,
};

struct hook {
    struct enabled_probe *enabled;
    const struct function_site *site;
};

struct hooks {
    VECTOR_OF(struct hook);
};

struct attaching {
    struct kernel_engine *engine;
    struct enabled_probes probes;
    struct refusals refusals;
    int programs[2][2]; /* for kprobes, by whether multi-attach and whether a return; 0 until loaded */
    int fentry_failure; /* the last errno value that it gave */
    size_t attached;
};

static const char refused[] = "the kernel refuses to probe that function";

/* The first kernels with multi-attach do not tell what it missed, which rules it out. */
bool kernel_engine_has_multi_kprobes(const struct kernel_offsets *offsets)
{
    const struct program_request request = {.type = BPF_PROG_TYPE_KPROBE, .attach_type = BPF_TRACE_KPROBE_MULTI};
    SCOPED(descriptor_close) int program = load_trial(&request);
    if (program < 0 || bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, NULL) != -EINVAL)
        return false;
    uint64_t offset = 0;
    error_free(offsets->find(offsets->context, "bpf_link_info", "kprobe_multi", &offset));
    return offset;
}

static struct error *kprobe_program(struct attaching *attaching, bool is_multi, bool is_return, int *out)
{
    struct kernel_engine *engine = attaching->engine;
    int *program = &attaching->programs[is_multi][is_return];
    if (!*program) {
        struct enabled_probes probes = {0};
        VECTOR_EACH(enabled, &attaching->probes)
            if ((*enabled)->probe->sites.items[0].function.is_return == is_return)
                VECTOR_PUSH(&engine->arena, &probes, *enabled);
        const struct program_request request = {
            .entry = is_return ? "rt_on_kprobe_return" : "rt_on_kprobe_entry",
            .type = BPF_PROG_TYPE_KPROBE,
            .attach_type = is_multi ? BPF_TRACE_KPROBE_MULTI : 0,
            .service = plan_service(engine->setup.plan, &probes, &engine->arena),
        };
        TRY(load_program(engine, &request, program));
    }
    *out = *program;
    return NULL;
}

static int create_multi_link(int program, const struct hook *hooks, size_t count)
{
    SCOPED(memory_release) unsigned long *addresses = memory_allocate(count, sizeof *addresses);
    SCOPED(memory_release) __u64 *cookies = memory_allocate(count, sizeof *cookies);
    for (size_t index = 0; index < count; index++) {
        addresses[index] = hooks[index].site->address;
        cookies[index] = hooks[index].enabled->offset;
    }
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = {.flags = hooks->site->is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                 .cnt = count,
                                 .addrs = addresses,
                                 .cookies = cookies});
    return bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
}

/* One site that the kernel refuses fails a whole link, so a range that fails is halved until that site stands alone. */
static struct error *attach_together(struct attaching *attaching, const struct hook *hooks, size_t count)
{
    struct kernel_engine *engine = attaching->engine;
    int program = -1;
    if (count == 0)
        return NULL;
    TRY(kprobe_program(attaching, true, hooks->site->is_return, &program));
    int link = create_multi_link(program, hooks, count);
    if (link >= 0) {
        VECTOR_PUSH(&engine->arena, &engine->links, link);
        VECTOR_PUSH(&engine->arena, &engine->functions.multi_links, link);
        attaching->attached += count;
    } else if (link != -EINVAL && link != -ENOENT) {
        return kernel_refusal(-link, "cannot attach kprobes");
    } else if (count == 1) {
        refusals_add(&attaching->refusals, hooks->enabled, refused);
    } else {
        TRY(attach_together(attaching, hooks, count / 2));
        TRY(attach_together(attaching, hooks + count / 2, count - count / 2));
    }
    return NULL;
}

/* `*link` is -errno if the kernel will not take this function. An error is the script's. */
static struct error *attach_fentry(struct attaching *attaching, struct program_request *request,
                                   const struct hook *hook, int *link)
{
    request->entry = hook->site->is_return ? "rt_on_function_return" : "rt_on_function_entry";
    request->type = BPF_PROG_TYPE_TRACING;
    request->attach_type = hook->site->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
    request->function_id = hook->site->type_id;
    request->dispatch = hook->enabled->offset;
    int program = -1;
    struct error *error = load_program(attaching->engine, request, &program);
    if (!error) {
        *link = bpf_raw_tracepoint_open(NULL, program);
        return NULL;
    }
    SCOPED(descriptor_close) int trial = load_trial(request);
    if (trial >= 0)
        return error;
    error_free(error);
    *link = trial;
    return NULL;
}

static struct error *attach_kprobe(struct attaching *attaching, const struct hook *hook)
{
    struct kernel_engine *engine = attaching->engine;
    int program = -1;
    if (!engine->functions.kprobes)
        TRY(kprobes_open(&engine->functions.kprobes));
    TRY(kprobe_program(attaching, false, hook->site->is_return, &program));
    SCOPED(descriptor_close) int event = kprobes_add(engine->functions.kprobes, hook->enabled->probe, hook->site);
    int failure = event < 0 ? event : link_perf_event(engine, program, event, hook->enabled->offset);
    if (failure == -EINVAL || failure == -ENOENT || failure == -EILSEQ || failure == -EADDRNOTAVAIL)
        refusals_add(&attaching->refusals, hook->enabled, refused);
    else if (failure)
        return kernel_refusal(-failure, "cannot attach a kprobe");
    attaching->attached += !failure;
    return NULL;
}

static struct error *attach_alone(struct attaching *attaching, struct hook *hook)
{
    struct kernel_engine *engine = attaching->engine;
    struct enabled_probes one = {&hook->enabled, 1};
    struct program_request request = {.service = plan_service(engine->setup.plan, &one, &engine->arena)};
    bool has_kprobes = kernel_has_kprobes();
    if (hook->site->type_id && !hook->site->in_module && !(has_kprobes && request.service.needs & NEED_KERNEL_STACK)) {
        int link = -1;
        TRY(attach_fentry(attaching, &request, hook, &link));
        if (link >= 0) {
            VECTOR_PUSH(&engine->arena, &engine->links, link);
            attaching->attached++;
            return NULL;
        }
        attaching->fentry_failure = -link;
        if (link == -EPERM)
            return error_system(EPERM, "fbt cannot be used here: this kernel %srefuses function tracing (fentry)",
                                has_kprobes ? "" : "has no kprobes, and ");
    }
    if (has_kprobes)
        return attach_kprobe(attaching, hook);
    refusals_add(&attaching->refusals, hook->enabled, "fentry will not do there, and this kernel has no kprobes");
    return NULL;
}

static int compare_hooks(const void *first, const void *second)
{
    const struct function_site *mine = ((const struct hook *)first)->site;
    const struct function_site *theirs = ((const struct hook *)second)->site;
    if (mine->is_return != theirs->is_return)
        return theirs->is_return - mine->is_return;
    return compare_numbers(mine->address, theirs->address);
}

/* Asking the kernel about a function with no hook would split a multi-attach link, or leave a line in its log. Where
 * the code cannot be read, it is asked all the same. */
static struct hooks usable_hooks(struct attaching *attaching)
{
    struct kernel_engine *engine = attaching->engine;
    SCOPED(kernel_memory_close) struct kernel_memory *memory = NULL;
    if (kernel_has_kprobes())
        error_free(kernel_memory_open(engine->setup.kernel, &memory));
    struct hooks hooks = {0};
    VECTOR_EACH(enabled, &attaching->probes) {
        VECTOR_EACH(site, &(*enabled)->probe->sites) {
            const char *obstacle = site->function.obstacle;
            uint8_t code[KERNEL_HOOK_REACH];
            if (!obstacle && memory && site->function.address) {
                struct error *error = kernel_memory_read(memory, site->function.address, code, sizeof code);
                bool is_freed = error && site->function.in_module; /* init code, whose name the kernel may keep */
                obstacle = error || kernel_code_has_hook(code) ? NULL : FUNCTION_LACKS_HOOK;
                error_free(error);
                if (is_freed)
                    continue;
            }
            if (obstacle)
                refusals_add(&attaching->refusals, *enabled, obstacle);
            else
                VECTOR_PUSH(&engine->arena, &hooks, (struct hook){*enabled, &site->function});
        }
    }
    if (hooks.items)
        qsort(hooks.items, hooks.count, sizeof *hooks.items, compare_hooks);
    return hooks;
}

static struct error *too_many(size_t count, int most)
{
    return error_new(
        "%zu fbt probes are too many: more than %d at once can stall this kernel; name a module or a family "
        "of functions, as in fbt::vfs_*:entry, or find the busy ones with profile-997 and stack()",
        count, most);
}

/* A multi-attach link has one cookie for each address, so a function's second name is attached alone. */
static void divide(struct attaching *attaching, const struct hooks *hooks, struct hooks together[2],
                   struct hooks *alone)
{
    struct kernel_engine *engine = attaching->engine;
    size_t in_modules = 0;
    VECTOR_EACH(hook, hooks)
        in_modules += hook->site->in_module && hook->site->address;
    bool takes_modules = in_modules > FEW_MODULE_SITES;
    bool uses_multi = (takes_modules || hooks->count - in_modules > FEW_SITES) &&
                      kernel_engine_has_multi_kprobes(&engine->setup.offsets);
    if (uses_multi && takes_modules)
        warn_user(&engine->setup.warner, "with more than %d probes in modules, those cannot be unloaded until the end",
                  FEW_MODULE_SITES);
    VECTOR_EACH(hook, hooks) {
        bool is_alias = hook > hooks->items && compare_hooks(hook - 1, hook) == 0;
        bool joins = uses_multi && hook->site->address && !is_alias && (takes_modules || !hook->site->in_module);
        struct hooks *group = joins ? &together[hook->site->is_return] : alone;
        VECTOR_PUSH(&engine->arena, group, *hook);
    }
}

struct error *functions_attach(struct kernel_engine *engine)
{
    struct attaching attaching = {engine, probes_of_kind(engine, SITE_FUNCTION), {.arena = &engine->arena}};
    if (attaching.probes.count == 0)
        return NULL;
    if (attaching.probes.count > MOST_SITES)
        return too_many(attaching.probes.count,
                        kernel_engine_has_multi_kprobes(&engine->setup.offsets) ? MOST_SITES : MOST_ALONE);
    struct hooks hooks = usable_hooks(&attaching);
    struct hooks together[2] = {0};
    struct hooks alone = {0};
    divide(&attaching, &hooks, together, &alone);
    if (alone.count > MOST_ALONE)
        return too_many(alone.count, MOST_ALONE);

    for (size_t side = 0; side < COUNT_OF(together); side++)
        TRY(attach_together(&attaching, together[side].items, together[side].count));
    VECTOR_EACH(hook, &alone)
        TRY(attach_alone(&attaching, hook));
    if (!attaching.attached && attaching.fentry_failure && !kernel_has_kprobes())
        return error_system(
            attaching.fentry_failure,
            "fbt cannot be used here: this kernel has no kprobes, and refuses function tracing (fentry)");
    refusals_report(&attaching.refusals, &engine->setup.warner);
    return attaching.attached ? NULL : error_new("none of the fbt probes can be enabled");
}

uint64_t functions_count_missed(struct kernel_engine *engine)
{
    struct function_probes *functions = &engine->functions;
    uint64_t missed = functions->kprobes ? kprobes_count_missed(functions->kprobes) : 0;
    VECTOR_EACH(link, &functions->multi_links) {
        /* struct bpf_link_info, as it is in kernels newer than our headers may be */
        struct {
            uint64_t head[2], addresses;
            uint32_t count, flags;
            uint64_t missed;
        } info = {0};
        if (bpf_obj_get_info_by_fd(*link, &info, &(uint32_t){sizeof info}) == 0)
            missed += info.missed;
    }
    functions->missed = larger(functions->missed, missed);
    return functions->missed;
}

void functions_forget(struct kernel_engine *engine)
{
    engine->functions.multi_links.count = 0;
    kprobes_close(&engine->functions.kprobes);
}
