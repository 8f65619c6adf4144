#include "tools/analyze/report/go_wording.h"

#include "managed/runtimes.h"
#include "target/symbols/module_debug_info.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_IN_SENTENCE = 3, MOST_CHANNELS = 4 };

static struct arena *arena_of(const struct analysis *analysis)
{
    return &analysis->snapshot->arena;
}

const char *go_wording_time(const struct analysis *analysis, uint64_t nanoseconds)
{
    uint64_t seconds = nanoseconds / SECOND;
    if (!seconds)
        return arena_format(arena_of(analysis), "%" PRIu64 " ms", nanoseconds / MILLISECOND);
    if (seconds < 120)
        return arena_format(arena_of(analysis), "%" PRIu64 ".%" PRIu64 " s", seconds,
                            nanoseconds % SECOND * 10 / SECOND);
    if (seconds < 7200)
        return arena_format(arena_of(analysis), "%" PRIu64 " minutes", seconds / 60);
    return arena_format(arena_of(analysis), "%" PRIu64 " hours", seconds / 3600);
}

/* The library is the folder above the runtime's. A build with -trimpath has none. */
const char *go_wording_place(const struct analysis *analysis, const struct backtrace *backtrace)
{
    const char *last = backtrace->count ? backtrace->items[backtrace->count - 1].file : NULL;
    const char *runtime = last ? strstr(last, "/src/runtime/") : NULL;
    const struct call *call = backtrace_blame(backtrace, backtrace->count ? backtrace->items->frame : NULL);
    for (const struct call *each = call; call && runtime && each < backtrace->items + backtrace->count; each++)
        if (each->file && *each->file != '<' && strncmp(each->file, last, runtime - last + strlen("/src/")) != 0)
            return call_place(arena_of(analysis), each);
    return call ? call_place(arena_of(analysis), call) : "an unknown place";
}

bool go_wording_creator(const struct analysis *analysis, const struct task_group *group, struct call *out)
{
    const struct managed_task *first = group->members.items[0];
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, first->creator_pc);
    struct stack stack = {0};
    VECTOR_PUSH(arena_of(analysis), &stack, frame_make(analysis->snapshot, &registers, false));
    if (first->is_main || managed_frame_kind(stack.items) == TASK_FRAME_FOREIGN)
        return false;
    *out = backtrace_describe(analysis->snapshot, &stack, false).items[0];
    return true;
}

static const char *name_address(const struct analysis *analysis, uint64_t address)
{
    const struct module *module = analysis->tasks->module;
    const struct elf_symbol *symbol = module_symbol_at(module, address - module->bias, NULL);
    if (!symbol || symbol->kind != ELF_SYMBOL_VARIABLE)
        return arena_format(arena_of(analysis), "at 0x%" PRIx64, address);
    uint64_t offset = address - module->bias - symbol->address;
    return offset ? arena_format(arena_of(analysis), "%s+%" PRIu64, symbol->name, offset) : symbol->name;
}

const char *go_wording_object(const struct analysis *analysis, const struct managed_task *goroutine, size_t index)
{
    static const char *const kinds[] = {[TASK_WAIT_CONDITION] = "condition variable",
                                        [TASK_WAIT_GROUP] = "wait group",
                                        [TASK_WAIT_MUTEX] = "mutex",
                                        [TASK_WAIT_READ_LOCK] = "read-write lock",
                                        [TASK_WAIT_WRITE_LOCK] = "read-write lock"};
    const struct task_group *group = goroutine->group;
    const char *name =
        index < goroutine->object_count ? name_address(analysis, goroutine->objects[index]) : "at an unknown address";
    if (kinds[group->wait])
        return arena_format(arena_of(analysis), "%s %s", kinds[group->wait], name);
    /* The runtime lists a select's channels by address, so only the first member's are known to be in this order. */
    bool is_described =
        index < group->channels.count && (goroutine == group->members.items[0] || group->channels.count == 1);
    const char *type = is_described ? group->channels.items[index].element_type : NULL;
    return arena_format(arena_of(analysis), "%s%s %s", type ? "chan " : "a channel", type ?: "", name);
}

static const char *name_channels(const struct analysis *analysis, const struct managed_task *goroutine)
{
    SCOPED(text_free) struct text text = {0};
    const struct task_group *group = goroutine->group;
    for (size_t index = 0; index < smaller(goroutine->object_count, MOST_CHANNELS); index++) {
        text_format(&text, "%s%s", index ? " and " : "", go_wording_object(analysis, goroutine, index));
        if (goroutine == group->members.items[0] && index < group->channels.count &&
            group->channels.items[index].capacity)
            text_format(&text, " (holding %" PRIu64 " of %" PRIu64 ")", group->channels.items[index].length,
                        group->channels.items[index].capacity);
    }
    if (goroutine->object_count > MOST_CHANNELS)
        text_format(&text, " and %u more", goroutine->object_count - MOST_CHANNELS);
    return text.length ? arena_string(arena_of(analysis), text.bytes) : "no channel";
}

const char *go_wording_activity(const struct analysis *analysis, const struct managed_task *goroutine)
{
    static const char *const phrases[] = {[TASK_WAIT_SYSTEM_CALL] = "is in a system call",
                                          [TASK_WAIT_C_CALL] = "is in a call to C",
                                          [TASK_WAIT_SLEEP] = "sleeps",
                                          [TASK_WAIT_NETWORK] = "waits for a socket or a pipe",
                                          [TASK_WAIT_RECEIVE] = "waits to receive from",
                                          [TASK_WAIT_SEND] = "waits to send on",
                                          [TASK_WAIT_SELECT] = "waits in a select on",
                                          [TASK_WAIT_CONDITION] = "waits for",
                                          [TASK_WAIT_GROUP] = "waits for",
                                          [TASK_WAIT_MUTEX] = "waits for",
                                          [TASK_WAIT_READ_LOCK] = "waits as a reader for",
                                          [TASK_WAIT_WRITE_LOCK] = "waits as a writer for"};
    const struct task_group *group = goroutine->group;
    if (group->wait == TASK_WAIT_NONE)
        return goroutine->is_running ? "is running" : "is ready to run";
    if (group->wait == TASK_WAIT_OTHER)
        return arena_format(arena_of(analysis), "waits in the runtime (%s)", group->state);
    if (group->wait == TASK_WAIT_FOREVER)
        return string_starts_with(group->state, "select") ? "waits in a select with no cases"
                                                          : "waits on a nil channel";
    if (!task_wait_is_for_task(group->wait))
        return phrases[group->wait];
    return arena_format(arena_of(analysis), "%s %s", phrases[group->wait],
                        task_wait_is_for_channel(group->wait) ? name_channels(analysis, goroutine)
                                                              : go_wording_object(analysis, goroutine, 0));
}

static const char *place_of(const struct analysis *analysis, const struct managed_task *goroutine)
{
    struct backtrace backtrace = backtrace_describe(analysis->snapshot, &goroutine->group->stack, false);
    return go_wording_place(analysis, &backtrace);
}

void go_wording_sleepers(const struct analysis *analysis, struct text *out)
{
    const struct task_judgement *judgement = &analysis->task_judgement;
    for (size_t index = 0; index < smaller(judgement->examples.count, MOST_IN_SENTENCE); index++)
        text_format(out, "%s in %s", index ? "," : "; they wait", place_of(analysis, judgement->examples.items[index]));
    text_add(out, judgement->examples.count > MOST_IN_SENTENCE ? ", and elsewhere" : "");
}

static void add_examples(const struct analysis *analysis, struct text *out)
{
    const struct task_judgement *judgement = &analysis->task_judgement;
    size_t shown = smaller(judgement->examples.count, MOST_IN_SENTENCE);
    for (size_t index = 0; index < shown; index++) {
        const struct managed_task *goroutine = judgement->examples.items[index];
        text_format(out, "%s goroutine %" PRIu64 ", in %s, %s", index ? ";" : ":", goroutine->at.id,
                    place_of(analysis, goroutine), go_wording_activity(analysis, goroutine));
        if (goroutine->waits_on)
            text_format(out, ", which goroutine %" PRIu64 " can reach", goroutine->waits_on->at.id);
        if (goroutine->waited >= TASK_LONG_WAIT)
            text_format(out, ", for at least %s", go_wording_time(analysis, goroutine->waited));
    }
    if (judgement->count > shown)
        text_format(out, "; and %zu more", judgement->count - shown);
}

static void add_health(const struct analysis *analysis, struct text *out)
{
    size_t running = 0;
    size_t waiting = 0;
    VECTOR_EACH(each, &analysis->tasks->groups)
        if (!(*each)->is_system)
            *((*each)->wait == TASK_WAIT_NONE ? &running : &waiting) += (*each)->members.count;
    text_format(
        out,
        "no crash and no deadlock in process %d; of its %zu goroutine%s, %zu running and %zu waiting for input, "
        "a timer, a signal or a call%s",
        analysis->snapshot->id, running + waiting, running + waiting == 1 ? "" : "s", running, waiting,
        analysis->snapshot->is_job_stopped ? "; a signal has stopped it" : "");
}

void go_wording_verdict(const struct analysis *analysis, struct text *out)
{
    const struct task_judgement *judgement = &analysis->task_judgement;
    bool is_one = judgement->count == 1;
    const char *some = arena_format(arena_of(analysis), "%zu goroutine%s", judgement->count, is_one ? "" : "s");
    if (judgement->verdict == VERDICT_UNKNOWN)
        text_format(out, "no crash and no certain deadlock in process %d, but ", analysis->snapshot->id);
    switch (judgement->finding) {
    case FOUND_STANDSTILL:
        text_add(out, "no goroutine, timer or thread is left that could end a wait");
        break;
    case FOUND_CYCLE:
        text_add(out, "goroutines wait for each other, and nothing else can wake them");
        break;
    case FOUND_LOST_LOCK:
        text_format(out, "%s wait%s for a lock that nothing can release", some, is_one ? "s" : "");
        break;
    case FOUND_STUCK_MAIN:
        text_add(out, "nothing can wake the main goroutine");
        break;
    case FOUND_HELD_LOCK:
        text_format(out, "%s %s held up by a lock, and may be deadlocked, though Go records no lock's holder", some,
                    is_one ? "is" : "are");
        break;
    case FOUND_LEAK:
        text_format(out, "%s %s leaked, since nothing can wake %s", some, is_one ? "has" : "have",
                    is_one ? "it" : "them");
        break;
    case FOUND_CONTENTION:
        text_format(out, "%s wait%s for a lock, which may be mere contention", some, is_one ? "s" : "");
        break;
    case FOUND_PARKED_MAIN:
        text_add(out, "nothing can wake the main goroutine, which may be meant");
        break;
    case FOUND_UNTOLD_WAIT:
        text_format(out, "whether %s %s idle or stuck cannot be told", some, is_one ? "is" : "are");
        break;
    case FOUND_NOTHING:
        if (judgement->verdict == VERDICT_HEALTHY)
            add_health(analysis, out);
        else
            text_format(out, "it runs Go, and %s", analysis->tasks->problem);
        return;
    }
    add_examples(analysis, out);
}
