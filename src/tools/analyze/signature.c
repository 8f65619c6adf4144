#include "tools/analyze/signature.h"

#include "image/unwind/eh_frame.h"
#include "target/c_library.h"
#include "target/unwind/goroutine.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { SIGNIFICANT_FRAMES = 5, NAMELESS_FRAMES = 14, RECURSION_START = 8, RECURSION_END = 72 };

/* A compiler names the copies and parts of a function with a suffix after a dot. Go's names have dots of their own, and
 * Rust's have pairs of them. */
static size_t length_without_suffix(const struct module *module, const char *symbol)
{
    return strstr(symbol, "..") || module_is_go(module) ? strlen(symbol) : strcspn(symbol, ".");
}

static uint64_t hash_function(const struct frame *frame)
{
    const struct module *module = frame->module;
    const char *symbol = frame_symbol(frame);
    if (*symbol)
        return hash_bytes(symbol, length_without_suffix(module, symbol));
    uint64_t address = frame_site(frame) - module->bias;
    const struct frame_range *range = module->image ? frame_range_at(module->image, address) : NULL;
    return hash_bytes(range ? &range->start : &address, sizeof address);
}

static uint64_t mix(uint64_t first, uint64_t second)
{
    return hash_bytes((uint64_t[]){first, second}, 2 * sizeof first);
}

static uint64_t hash_stack(const struct stack *stack, size_t first)
{
    uint64_t hash = 0;
    for (size_t index = first, taken = 0; index < stack->count && taken < SIGNIFICANT_FRAMES; index++) {
        if (!frame_is_in_runtime(&stack->items[index])) {
            hash = mix(hash, hash_function(&stack->items[index]));
            taken++;
        }
    }
    return hash;
}

/* Of a message, what stays the same from one run to the next: neither numbers nor quoted text. */
static uint64_t hash_wording(const char *message)
{
    uint64_t hash = 0;
    bool is_quoted = false;
    for (; *message; message++) {
        is_quoted ^= *message == '"';
        if (!is_quoted && !isdigit((unsigned char)*message))
            hash = mix(hash, *message);
    }
    return hash;
}

/* One function can assert, throw or panic in several places, so the place counts. Where the library is in the program
 * and has no symbols, its frames cannot be told from the program's, and more are taken. */
static uint64_t hash_places(const struct analysis *analysis, const struct stack *stack, size_t first)
{
    bool has_library = analysis->verdict == VERDICT_PANIC || analysis->crash.panic.message ||
                       c_library_of(analysis->snapshot).is_static;
    uint64_t hash = hash_stack(stack, first);
    for (size_t index = first, taken = 0; index < stack->count && taken < NAMELESS_FRAMES; index++) {
        const struct frame *frame = &stack->items[index];
        bool is_runtime = frame_is_in_runtime(frame);
        /* The program's code can be inlined in a template of the library's. */
        if (!is_runtime || (frame->module && frame->module->is_program && !module_is_go(frame->module)))
            hash = mix(hash, frame_site(frame) - frame->module->bias);
        if (!is_runtime)
            taken += has_library && !*frame_symbol(frame) ? 1 : NAMELESS_FRAMES;
    }
    return hash;
}

/* Compilers also merge calls that differ only in their arguments. An assertion starts with the program's name. */
static uint64_t hash_cause(const struct analysis *analysis)
{
    const struct crash *crash = &analysis->crash;
    const char *text = crash->panic.location ?: crash->exception.type;
    if (crash->exception.has_unwound && crash->exception.what)
        return mix(hash_bytes(text, strlen(text)), hash_wording(crash->exception.what));
    if (!text && crash->panic.message)
        return hash_wording(crash->panic.message);
    if (!text && crash->message && analysis->verdict == VERDICT_FAILED_ASSERTION)
        text = strchrnul(crash->message, ':');
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static bool is_deliberate(const struct analysis *analysis)
{
    enum verdict verdict = analysis->verdict;
    return verdict == VERDICT_PANIC || verdict == VERDICT_UNCAUGHT_EXCEPTION || verdict == VERDICT_FAILED_ASSERTION ||
           verdict == VERDICT_ABORT ||
           (analysis->crash.signal.si_signo == SIGABRT && c_library_of(analysis->snapshot).is_static);
}

/* The program's own instruction or call is at fault. One function can have several, all the more after inlining. */
static bool is_at_instruction(enum verdict verdict)
{
    return verdict == VERDICT_NULL_DEREFERENCE || verdict == VERDICT_WILD_POINTER ||
           verdict == VERDICT_READ_ONLY_WRITE || verdict == VERDICT_BAD_CALL || verdict == VERDICT_DIVISION_BY_ZERO ||
           verdict == VERDICT_ARITHMETIC_FAULT || verdict == VERDICT_ILLEGAL_INSTRUCTION;
}

static uint64_t first_own_site(const struct stack *stack, size_t first)
{
    for (size_t index = first; index < stack->count; index++)
        if (!frame_is_in_runtime(&stack->items[index]))
            return frame_site(&stack->items[index]) - stack->items[index].module->bias;
    return 0;
}

/* A recursion can run out of stack in any of its functions, or in one that they call: take them as a set. */
static uint64_t hash_recursion(const struct stack *stack, size_t first)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t index = first + RECURSION_START; index < first + RECURSION_END; index++) {
        uint64_t hash = stack->items[index].module ? hash_function(&stack->items[index]) : 0;
        lowest = smaller(lowest, hash);
        highest = larger(highest, hash);
    }
    return mix(lowest, highest);
}

/* As a set, since their number and order vary. */
static uint64_t hash_sleepers(const struct analysis *analysis)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table seen = {0};
    uint64_t sum = 0;
    VECTOR_EACH(goroutine, &analysis->task_judgement.examples) {
        uint64_t hash = hash_places(analysis, &(*goroutine)->group->stack, 0);
        void **mark = table_slot(&seen, &arena, &hash, sizeof hash);
        sum += *mark ? 0 : hash;
        *mark = &seen;
    }
    return sum;
}

/* An interpreter's own frames are much the same whatever the program does. */
static uint64_t hash_managed(const struct analysis *analysis, const struct waiter *waiter)
{
    const struct call *call = backtrace_managed_blame(&analysis_group_of(analysis, waiter)->backtrace);
    return call ? call->managed->identity : 0;
}

/* A recursion runs out of stack, and a leak out of memory, at any of many lines. */
static uint64_t hash_managed_crash(const struct analysis *analysis)
{
    const struct managed_crash *crash = &analysis->crash.managed;
    const struct call *blamed = analysis->blamed;
    uint64_t hash = crash->exception ? hash_bytes(crash->exception->type, strlen(crash->exception->type))
                                     : hash_wording(crash->message ?: "");
    if (!blamed || crash->kind == MANAGED_CRASH_HEAP_EXHAUSTED)
        return hash;
    if (crash->kind != MANAGED_CRASH_STACK_OVERFLOW)
        return mix(hash, blamed->managed->identity);
    const struct backtrace *backtrace = analysis->exceptions.count && analysis->exceptions.items->backtrace.count
                                            ? &analysis->exceptions.items->backtrace
                                            : &analysis->groups.items[0]->backtrace;
    uint64_t lowest = hash_bytes(blamed->function, strlen(blamed->function));
    VECTOR_EACH(call, backtrace) {
        if (!call->period)
            continue;
        lowest = UINT64_MAX;
        for (const struct call *each = call + 1 - smaller(call->period, (size_t)(call + 1 - backtrace->items));
             each <= call; each++)
            if (each->managed)
                lowest = smaller(lowest, hash_bytes(each->function, strlen(each->function)));
        break;
    }
    return mix(hash, lowest);
}

const char *signature_of(const struct analysis *analysis)
{
    if (analysis->verdict == VERDICT_HEALTHY || analysis->verdict == VERDICT_UNKNOWN)
        return NULL;
    const struct stack *stack = &analysis->graph.waiters.items[0]->stack;
    const struct waiters *chain = &analysis->graph.judgement.chain;
    size_t first = larger(analysis->crash.frame, analysis->crash.panic.frame);
    uint64_t hash = 0;
    if (crash_is_managed(&analysis->crash))
        hash = hash_managed_crash(analysis);
    else if (analysis->verdict == VERDICT_STACK_EXHAUSTION && stack->count > first + 2 * RECURSION_END)
        hash = hash_recursion(stack, first);
    else if (analysis->crash.panic.kind == PANIC_DEADLOCK || analysis->is_judged_by_tasks)
        hash = hash_sleepers(analysis);
    else if (analysis->has_crashed && is_deliberate(analysis))
        hash = mix(hash_places(analysis, stack, first), hash_cause(analysis));
    else if (is_at_instruction(analysis->verdict))
        hash = mix(hash_stack(stack, first), first_own_site(stack, first));
    else if (analysis->has_crashed)
        hash = hash_stack(stack, first);
    else /* a sum, since a cycle can be entered anywhere */
        for (size_t index = analysis->verdict == VERDICT_DEADLOCK ? 0 : chain->count - 1; index < chain->count; index++)
            hash += hash_managed(analysis, chain->items[index]) ?: hash_stack(&chain->items[index]->stack, 0);
    return arena_format(&analysis->snapshot->arena, "%s-%016" PRIx64, verdict_key(analysis->verdict), hash);
}
