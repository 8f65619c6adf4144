#include "managed/go/stacks.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "target/unwind/unwind.h"

enum { MOST_FRAMES = 2 << 20, MOST_LINKS = 512, KEY_HEAD = 4 };

static bool holds(const struct managed_task *goroutine, uint64_t address)
{
    return goroutine->stack_start <= address && address <= goroutine->at.stack_end;
}

/* The frames of a thread's stack that are the goroutine's, with any of C that lie between them. */
static struct stack part_on(const struct stack *stack, const struct managed_task *goroutine)
{
    size_t first = 0;
    size_t end = stack->count;
    while (first < end && (!holds(goroutine, frame_sp(&stack->items[first])) || stack->items[first].is_guess))
        first++;
    while (end > first && !holds(goroutine, frame_sp(&stack->items[end - 1])))
        end--;
    return first < end ? (struct stack){stack->items + first, end - first, .end = stack->end}
                       : (struct stack){.end = STACK_UNREADABLE};
}

static struct stack unwind_saved(struct go_grouping *grouping, const struct managed_task *goroutine, uint64_t pc,
                                 uint64_t sp)
{
    struct snapshot *snapshot = go_runtime_of(grouping->process)->snapshot;
    if (grouping->frames > MOST_FRAMES)
        return (struct stack){.end = STACK_TOO_DEEP};
    if (!holds(goroutine, sp))
        return (struct stack){.end = STACK_UNREADABLE};
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, pc);
    registers_set(&registers, DWARF_SP, sp);
    registers_set(&registers, DWARF_FP, goroutine->at.fp);
    struct stack stack = unwind_from(snapshot, frame_make(snapshot, &registers, pc == goroutine->start_pc));
    grouping->frames += stack.count;
    return stack;
}

/* `thread` is that of a goroutine that runs. It may be on a stack of its own, or in the kernel's vDSO. */
static struct stack unwind_running(struct go_grouping *grouping, const struct managed_task *goroutine,
                                   const struct thread *thread)
{
    const struct go_runtime *runtime = go_runtime_of(grouping->process);
    if (!grouping->thread_stacks)
        return (struct stack){.end = STACK_UNREADABLE};
    const struct stack *whole = thread ? &grouping->thread_stacks[thread - runtime->snapshot->threads.items] : NULL;
    struct stack stack = whole && grouping->frames <= MOST_FRAMES ? part_on(whole, goroutine) : (struct stack){0};
    grouping->frames += whole ? whole->count : 0;
    if (stack.count)
        return stack;
    uint64_t sp = go_runtime_word(runtime, goroutine->m + runtime->layout->m.vdso_sp);
    return sp ? unwind_saved(grouping, goroutine, go_runtime_word(runtime, goroutine->m + runtime->layout->m.vdso_pc),
                             sp)
              : unwind_saved(grouping, goroutine, goroutine->at.pc, goroutine->at.sp);
}

static const struct thread *thread_of(const struct go_runtime *runtime, const struct managed_task *goroutine)
{
    uint64_t id = goroutine->m ? go_runtime_word(runtime, goroutine->m + runtime->layout->m.thread_id) : 0;
    if (id)
        VECTOR_EACH(thread, &runtime->snapshot->threads)
            if ((uint64_t)thread->inner_id == id)
                return thread;
    return NULL;
}

static void start_key(const struct managed_task *goroutine, uint64_t key[KEY_HEAD])
{
    key[0] = (uint64_t)goroutine->at.status << 32 | goroutine->at.reason;
    key[1] = goroutine->creator_pc;
    key[2] = goroutine->at.stack_end - goroutine->at.sp;
    key[3] = goroutine->at.pc;
}

/* A cheap name for the stack of a parked goroutine: the return addresses along its chain of frame pointers. Gives the
 * number of words, or 0 if the chain does not end as it should. */
static size_t follow_frame_pointers(struct page_cache *memory, const struct managed_task *goroutine,
                                    uint64_t key[MOST_LINKS])
{
    start_key(goroutine, key);
    size_t count = KEY_HEAD;
    for (uint64_t pointer = goroutine->at.fp, floor = goroutine->at.sp; pointer;) {
        struct {
            uint64_t next, pc;
        } link;
        if (count == MOST_LINKS || pointer < floor || !holds(goroutine, pointer) ||
            !page_cache_read(memory, pointer, &link, sizeof link))
            return 0;
        key[count++] = link.pc;
        floor = pointer + sizeof link;
        pointer = link.next;
    }
    return count > KEY_HEAD ? count : 0;
}

static struct task_group *group_with(struct go_grouping *grouping, const struct managed_task *goroutine,
                                     struct stack stack)
{
    struct managed_tasks *process = grouping->process;
    SCOPED(text_free) struct text key = {0};
    uint64_t head[KEY_HEAD];
    start_key(goroutine, head);
    text_append(&key, head, go_is_parked(goroutine) ? sizeof head : 2 * sizeof *head);
    text_append(&key, &goroutine->start_pc, sizeof goroutine->start_pc);
    VECTOR_EACH(frame, &stack)
        text_append(&key, &(uint64_t){frame_pc(frame)}, sizeof(uint64_t));
    void **slot = table_slot(&grouping->by_stack, &process->arena, key.bytes, key.length);
    if (!*slot) {
        struct task_group *group = *slot = ARENA_NEW(&process->arena, struct task_group);
        *group = (struct task_group){process->groups.count, hash_bytes(key.bytes, key.length), stack};
        VECTOR_PUSH(&process->arena, &process->groups, group);
    }
    return *slot;
}

/* The chain passes over the caller of a function that was interrupted before it had a frame. */
static bool chain_tells_all(const struct stack *stack)
{
    VECTOR_EACH(frame, stack)
        if (frame->is_interrupted)
            return false;
    return stack->end == STACK_COMPLETE;
}

struct task_group *go_grouping_find(struct go_grouping *grouping, struct managed_task *goroutine)
{
    const struct task_position *at = &goroutine->at;
    const struct thread *thread = thread_of(go_runtime_of(grouping->process), goroutine);
    goroutine->thread = thread ? thread->id : 0;
    if (at->status == GO_RUNNING)
        return group_with(grouping, goroutine, unwind_running(grouping, goroutine, thread));
    uint64_t key[MOST_LINKS];
    size_t length =
        at->status == GO_IN_SYSTEM_CALL ? 0 : follow_frame_pointers(grouping->memory, goroutine, key) * sizeof *key;
    if (at->pc == goroutine->start_pc) { /* it has yet to run */
        start_key(goroutine, key);
        length = KEY_HEAD * sizeof *key;
    }
    struct task_group *group = length ? table_find(&grouping->by_frame_pointers, key, length) : NULL;
    if (group)
        return group;
    group = group_with(grouping, goroutine, unwind_saved(grouping, goroutine, at->pc, at->sp));
    if (length && (at->pc == goroutine->start_pc || chain_tells_all(&group->stack)))
        *table_slot(&grouping->by_frame_pointers, &grouping->process->arena, key, length) = group;
    return group;
}
