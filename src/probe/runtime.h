/* What runs in probe context: freestanding C, compiled to BPF at build time and linked into each program.
 *
 * The folders are layers. `common` serves every engine; `kernel` and `process` each supply the same few functions for
 * the clock, threads and memory outside our own; `task` replaces those of `kernel` that can only
 * speak of the current thread, and `sleeping` those that cannot wait for a page. `slots` has the dynamic variables of
 * the process engine, and `sharing` lets the kernel engine use those too. `targets` lets the kernel tell a run's
 * processes from the rest, and `holding` make one wait for the tracer. `source` finds the traced program's variables,
 * and `goroutines` lets those own self-> variables. The linker takes each function from the first layer that has it, or
 * from the one that a call names: slots__rt_variable_load().
 *
 * A function that is not static is verified once, knowing nothing of its arguments. It takes and returns integers. */
#pragma once

#include "machine/ordering.h"
#include "probe/abi.h"

#include <stdbool.h>
#include <stddef.h>

typedef uint64_t u64;
typedef int64_t s64;
typedef uint32_t u32;
typedef uint8_t u8;

#define RT_INLINE static inline __attribute__((always_inline))
/* The process engine inlines most calls. It leaves those of these functions, and keeps them off the usual path. */
#define RT_COLD __attribute__((cold, noinline))
#define RT_SELDOM(condition) __builtin_expect(!!(condition), 0)

/* A value that the linker fills in, so that the verifier knows it and prunes what it rules out. It is loaded anew at
 * each use: one that had been put on the stack would no longer be known. */
#define RT_CONSTANT(name)                                                                                              \
    ({                                                                                                                 \
        u64 value_;                                                                                                    \
        __asm__ volatile("%0 = " #name " ll" : "=r"(value_));                                                          \
        value_;                                                                                                        \
    })

/* Keeps clang from moving or merging the checks that the verifier must see. */
#define RT_PIN(variable) __asm__ volatile("" : "+r"(variable))
#define RT_READ(place) (*(volatile __typeof__(place) *)&(place))

extern u8 rt_memory[], rt_speculations[];

/* By the kernel's numbers. The process engine has only the two that copy. */
static void *(*const helper_lookup)(void *map, const void *key) = (void *)1;
static long (*const helper_copy)(void *to, u64 size, const void *from) = (void *)113;
static long (*const helper_copy_string)(void *to, u64 size, const void *from) = (void *)115;
static long (*const helper_loop)(u64 count, void *callback, void *context, u64 flags) = (void *)181;

RT_INLINE void *rt_at(u64 offset)
{
    offset &= RT_CONSTANT(memory_mask);
    RT_PIN(offset);
    return rt_memory + offset;
}

/* For an object that is aligned, as the verifier must see that any with an atomic member is. */
RT_INLINE void *rt_aligned(u64 offset)
{
    offset &= RT_CONSTANT(word_mask);
    RT_PIN(offset);
    return rt_memory + offset;
}

RT_INLINE struct rt_scratch *rt_scratch(u64 scratch)
{
    return rt_aligned(scratch);
}

RT_INLINE struct rt_control *rt_control(void)
{
    return (struct rt_control *)(rt_memory + RT_CONTROL);
}

/* Speculations lie in the linear memory, unless the engines share them: see engine/sharing.h. */
RT_INLINE struct rt_speculation *rt_speculation_at(u64 offset)
{
    offset &= RT_CONSTANT(speculations_mask);
    RT_PIN(offset);
    return (struct rt_speculation *)(rt_speculations + offset);
}

RT_INLINE struct rt_sharing *rt_sharing(void)
{
    return rt_aligned(RT_CONSTANT(sharing));
}

RT_INLINE u8 rt_get(u64 offset)
{
    return *(u8 *)rt_at(offset);
}

RT_INLINE void rt_put(u64 offset, u8 byte)
{
    *(u8 *)rt_at(offset) = byte;
}

/* No object is larger than the mask, and the memory has that many zeroes after its end. */
RT_INLINE u64 rt_bounded(u64 size)
{
    size &= RT_CONSTANT(size_mask);
    RT_PIN(size);
    return size;
}

RT_INLINE const void *rt_zeroes(void)
{
    return rt_memory + RT_CONSTANT(memory_mask) + 1;
}

RT_INLINE u64 rt_min(u64 first, u64 second)
{
    return first < second ? first : second;
}

RT_INLINE void rt_copy_bytes(u64 to, u64 from, u64 size)
{
    helper_copy(rt_at(to), rt_bounded(size), rt_at(from));
}

/* Copies at most `size` bytes, the last a NUL, and returns the length. `size` is not 0. */
RT_INLINE u64 rt_copy_string(u64 to, u64 from, u64 size)
{
    return helper_copy_string(rt_at(to), rt_bounded(size), rt_at(from)) - 1;
}

/* 0 if no byte of the word is. Otherwise the lowest bit that is set is the top one of the first such byte. */
RT_INLINE u64 rt_zero_bytes(u64 word)
{
    return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

/* With its NUL. */
RT_INLINE u64 rt_string_size(void)
{
    return RT_CONSTANT(string_size);
}

/* Room for one function's own use: two strings or a path, and any stack. */
RT_INLINE u64 rt_work(u64 scratch)
{
    return scratch + RT_CONSTANT(work_offset);
}

/* Ends the clause, once the function has returned to it. Returns 0. */
RT_INLINE u64 rt_fail(u64 scratch, enum rt_fault fault, u64 value)
{
    struct rt_scratch *state = rt_scratch(scratch);
    state->fault = fault;
    state->fault_value = value;
    return 0;
}

RT_INLINE void rt_count_drops(u64 lane, u64 kind, u64 count)
{
    __sync_fetch_and_add((u64 *)rt_aligned(lane + offsetof(struct rt_lane, drops) + kind * sizeof(u64)), count);
}

/* Returns 0. `kind` is of enum rt_drop. */
RT_COLD u64 rt_drop(u64 scratch, u64 kind);

/* The verifier must see that a body of helper_loop returns 0 or 1. It does not know what other functions return, and
 * clang, which may, must not leave out the mask. */
RT_INLINE long rt_loop_result(u64 is_over)
{
    RT_PIN(is_over);
    return (long)(is_over & 1);
}

/* Defines the body of a loop, which returns whether to go on. Its state lies in the scratch area, where the verifier
 * does not track it: so the body is verified once, however often it runs. */
#define RT_LOOP(name, state_type)                                                                                      \
    _Static_assert(sizeof(state_type) <= sizeof(((struct rt_scratch *)0)->loops[0]), "the state must fit its room");   \
    RT_INLINE bool name##_step(__typeof__(state_type) *state, u64 index);                                              \
    RT_INLINE long name(u64 index, void **state)                                                                       \
    {                                                                                                                  \
        return name##_step(*state, (u32)index) ? 0 : 1;                                                                \
    }                                                                                                                  \
    RT_INLINE long name##_in_kernel(u64 index, void **state)                                                           \
    {                                                                                                                  \
        return rt_loop_result(name(index, state));                                                                     \
    }                                                                                                                  \
    RT_INLINE bool name##_step(__typeof__(state_type) *state, __attribute__((unused)) u64 index)

/* A loop whose body calls functions that loop takes the outer state. */
RT_INLINE void *rt_loop_state(u64 scratch)
{
    return rt_scratch(scratch)->loops[0];
}

RT_INLINE void *rt_outer_loop_state(u64 scratch)
{
    return rt_scratch(scratch)->loops[1];
}

enum { RT_LOOP_LIMIT = 1 << 23 };

typedef long rt_loop_body(u64 index, void **state);

/* `name` is that of an RT_LOOP. */
#define rt_repeat(count, name, state) rt_repeat_either(count, name, name##_in_kernel, state)

RT_INLINE void rt_repeat_either(u64 count, rt_loop_body *body, rt_loop_body *body_in_kernel, void *state)
{
    count = rt_min(count, RT_LOOP_LIMIT);
    if (RT_CONSTANT(is_in_kernel)) {
        void *context = state;
        helper_loop(count, body_in_kernel, &context, 0);
        return;
    }
#pragma nounroll
    for (u64 index = 0; index < count && !body(index, &state); index++)
        continue;
}

/* One of an engine's buffers or aggregation tables: NULL, or in a process the last, if there is no such one. */
RT_INLINE u8 *rt_element(u8 *array, u32 index, u64 count, u64 stride)
{
    if (!RT_CONSTANT(is_in_kernel))
        return array + rt_min(index, count - 1) * stride;
    u32 key = index;
    return helper_lookup(array, &key);
}

/* What each engine's layer supplies. The reads return whether they could. */
u64 rt_clock(void);
u64 rt_pid(u64 scratch);
u64 rt_tid(u64 scratch);
u64 rt_passes_filter(u64 scratch, u64 filter); /* that of an rt_site */
u64 rt_read_kernel(u64 to, u64 address, u64 size);
u64 rt_read_kernel_string(u64 to, u64 address, u64 size);
u64 rt_read_user(u64 to, u64 address, u64 size);
u64 rt_read_user_string(u64 scratch, u64 to, u64 address, u64 size);
u64 rt_write_user(u64 address, u64 from, u64 size);
u64 rt_user_register(u64 scratch, u64 index);
u64 rt_vector_word(u64 scratch, u64 index, u64 label); /* as RT_STEP_VECTOR counts them */
u64 rt_goroutine_register(u64 scratch);
u64 rt_thread_pointer(u64 scratch); /* or 0 */

/* What the compiler generates: the clauses of the probes that this program serves. */
u64 rt_clauses(u64 scratch, void *context);
u64 rt_forget_goroutine(u64 scratch, void *context);

/* What `common` offers the other files. */
u64 rt_timestamp(u64 scratch);
u64 rt_has_memory(u64 scratch); /* whether the memory that is mapped is that of the firing's thread */
u64 rt_strlen(u64 scratch, u64 string);
s64 rt_strncmp(u64 scratch, u64 first, u64 second, u64 length);
u64 rt_read(u64 scratch, u64 to, u64 pointer, u64 offset, u64 size);
u64 rt_load(u64 scratch, u64 pointer, u64 offset, u64 size);
u64 rt_put_number(u64 scratch, u64 to, u64 value, u64 base, u64 least_digits);
u64 rt_seal(u64 scratch, u64 record, u64 end, u64 kind);
u64 rt_publish(u64 scratch, u64 record, u64 size, u64 count, u64 room);
u64 rt_publish_speculation(u64 scratch, u64 speculation, u64 size, u64 count);
RT_COLD u64 rt_report_fault(u64 scratch);
u64 rt_stack_position(u64 scratch, u64 stack_pointer, u64 goroutine);
RT_COLD u64 rt_site_applies(u64 scratch, u64 offset);
RT_COLD u64 rt_lock_site_applies(u64 scratch, u64 offset);
u64 rt_user_word(u64 scratch, u64 address, u64 size);
u64 rt_site_arguments(u64 scratch, u64 offset);
u64 rt_locate_argument(u64 scratch, u64 table, u64 index);
u64 rt_read_userland(u64 scratch, u64 to, u64 pointer, u64 offset, u64 size);
u64 rt_end_goroutine(u64 scratch, void *context);

/* Cuts a string that was made in RT_STRING_ROOM down to strsize, and returns it. */
RT_INLINE u64 rt_finish_string(u64 string, u64 end)
{
    rt_put(string + rt_min(end - string, rt_string_size() - 1), 0);
    return string;
}

RT_INLINE void rt_enter_probe(struct rt_scratch *state, u64 probe)
{
    state->probe = probe;
    state->clauses = ((struct rt_probe *)rt_at(probe))->clauses;
    state->done = 0;
}

RT_INLINE u64 rt_lane_at(u64 lane_index)
{
    return RT_CONSTANT(lanes) + lane_index * RT_CONSTANT(lane_size);
}

RT_INLINE u64 rt_scratch_at(u64 lane_index, u64 level)
{
    return rt_lane_at(lane_index) + sizeof(struct rt_lane) + level * RT_CONSTANT(scratch_size);
}

/* Gives the scratch area that a search from `cpu` looks at in its round `step`, ready to be taken; or 0 if it is taken.
 * The search goes through the CPU's own lane, and then through the others. CPUs that share a lane start apart. */
RT_INLINE u64 rt_prepare_scratch(u64 cpu, u64 step)
{
    u64 lane_index = (cpu + step / RT_CONSTANT(levels)) % RT_CONSTANT(lane_count);
    u64 level = (cpu / RT_CONSTANT(lane_count) + step) % RT_CONSTANT(levels);
    u64 scratch = rt_scratch_at(lane_index, level);
    struct rt_scratch *state = rt_scratch(scratch);
    if (RT_READ(state->sequence) & 1)
        return 0;
    state->self = scratch;
    state->lane = rt_lane_at(lane_index);
    state->lane_index = lane_index;
    state->level = level;
    struct rt_lane *lane = rt_aligned(rt_lane_at(lane_index));
    if (level & ~RT_READ(lane->level_bits))
        __sync_fetch_and_or(&lane->level_bits, level);
    return scratch;
}

RT_INLINE void rt_start_scratch(struct rt_scratch *state)
{
    state->generation = RT_READ(rt_control()->generation) & 1;
    state->timestamp = 0;
    if (RT_CONSTANT(goroutine_owners))
        state->goroutine = 0;
}

/* Takes a scratch area if it is free. The exchange is a full barrier, so a tracer that changes the generation and then
 * sees the scratch area free, or taken anew, knows that no firing still has the old one. */
RT_INLINE bool rt_try_scratch(struct rt_scratch *state)
{
    u64 sequence = RT_READ(state->sequence);
    return !(sequence & 1) && __sync_val_compare_and_swap(&state->sequence, sequence, (u32)sequence + 1) == sequence;
}

RT_INLINE void rt_release_scratch(struct rt_scratch *state)
{
    order_stores();
    RT_READ(state->sequence) = state->sequence + 1;
}
