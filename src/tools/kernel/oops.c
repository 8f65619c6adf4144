#include "tools/kernel/oops.h"

#include "machine/kernel_abi.h"

#include <stdlib.h>
#include <string.h>

/* How many lines may stand between the cause and the heading. */
enum { LONGEST_PREAMBLE = 8 };

static const struct {
    const char *words, *verdict, *title;
} causes[] = {
    {"NULL pointer dereference", "null-dereference", "Null dereference"},
    {"unable to handle page fault", "wild-pointer", "Wild pointer"},
    {"non-canonical address", "wild-pointer", "Wild pointer"},
    {"stack guard page was hit", "stack-exhaustion", "Stack exhaustion"},
    {"kernel BUG at", "failed-assertion", "Failed assertion"},
    {"divide error", "division-by-zero", "Division by zero"},
    {"invalid opcode", "illegal-instruction", "Illegal instruction"},
    {"", "oops", "Oops"},
};

static const char *text_at(const struct kernel_messages *log, size_t index)
{
    return log->items[index].priority < MESSAGE_LEVELS ? log->items[index].text : "";
}

/* Such as "Oops: 0002 [#1] PREEMPT SMP": a code of four digits, and the count of oopses. */
static bool is_heading(const char *text)
{
    const char *count = strstr(text, " [#");
    size_t before = sizeof ": 0000" - 1;
    return count && (size_t)(count - text) > before && string_starts_with(count - before, ": ") &&
           strspn(count - 4, "0123456789abcdef") == 4;
}

/* Such as " hello_say+0x1f/0x80 [hello]". The kernel marks what is only a guess with a question mark. */
static void add_frame(const char *text, struct arena *arena, struct named_stack *out)
{
    bool is_interrupted = *text && string_starts_with(text, KERNEL_OOPS_PC_PREFIX);
    const char *name = text + (is_interrupted ? strlen(KERNEL_OOPS_PC_PREFIX) : strspn(text, " "));
    size_t length = strcspn(name, " +");
    if (name == text || !string_starts_with(name + length, "+0x"))
        return;
    const char *module = strchr(name, '[');
    VECTOR_PUSH(arena, out,
                (struct named_frame){.number = out->count,
                                     .module = module ? arena_copy(arena, module + 1, strcspn(module + 1, " ]"))
                                                      : KERNEL_ITSELF,
                                     .symbol = arena_copy(arena, name, length),
                                     .offset = strtoull(name + length + 1, NULL, 16),
                                     .was_interrupted = is_interrupted && out->count});
}

static void read_preamble(const struct kernel_messages *log, size_t heading, struct oops *oops)
{
    for (size_t index = heading; index-- && heading - index <= LONGEST_PREAMBLE;) {
        const char *text = text_at(log, index);
        if (string_starts_with(text, "#PF: supervisor "))
            oops->access = strstr(text, " write ") ? "wrote to" : strstr(text, " read ") ? "read" : "jumped to";
        if (string_starts_with(text, "---[ end trace"))
            return;
        if (string_starts_with(text, "BUG: ") || string_starts_with(text, "kernel BUG at ")) {
            oops->cause = text;
            oops->first_message = index;
            return;
        }
    }
}

struct oops oops_find(const struct kernel_messages *log, bool wants_last, struct arena *arena)
{
    struct oops oops = {0};
    for (size_t index = 0; index < log->count && (wants_last || !oops.cause); index++)
        if (is_heading(text_at(log, index)))
            oops = (struct oops){text_at(log, index), .first_message = index};
    if (!oops.cause)
        return oops;
    size_t heading = oops.first_message;
    read_preamble(log, heading, &oops);
    size_t kind = 0;
    while (!strstr(oops.cause, causes[kind].words))
        kind++;
    oops.verdict = causes[kind].verdict;
    oops.title = causes[kind].title;
    const char *address = strstr(oops.cause, "address");
    char *end = NULL;
    if (address) {
        address += strcspn(address, " ");
        oops.address = strtoull(address, &end, 16);
        oops.has_address = end != address;
    }
    oops.stack.problem = "the log has no more of it";
    for (size_t index = heading; index < log->count && oops.stack.problem; index++) {
        add_frame(text_at(log, index), arena, &oops.stack);
        if (string_starts_with(text_at(log, index), "---[ end trace"))
            oops.stack.problem = NULL;
    }
    return oops;
}

const char *oops_find_panic(const struct kernel_messages *log, size_t *index)
{
    static const char prefix[] = "Kernel panic - not syncing: ";
    for (*index = log->count; (*index)--;)
        if (string_starts_with(text_at(log, *index), prefix))
            return text_at(log, *index) + strlen(prefix);
    return NULL;
}
