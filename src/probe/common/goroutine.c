/* Works out the positions of probe/goroutine.h. The other functions are for a run that can meet no goroutine. */
#include "probe/goroutine.h"

#include "probe/runtime.h"

/* How Go's struct g starts, which its linker and cgo rely on too. The second guard is all ones, except on the stacks of
 * the scheduler and of signal handlers, which never move. */
struct goroutine {
    u64 low, high;
    u64 guard, second_guard;
};

/* No two of the structs are closer than the first. They come from the same heap as the stacks. */
enum { SPACING_BITS = 8, HEAP_BITS = 40 };

/* `goroutine` is what the register for that holds, which in C or assembly may be anything. */
u64 rt_stack_position(u64 scratch, u64 stack_pointer, u64 goroutine)
{
    u64 copy = scratch + offsetof(struct rt_scratch, bytes);
    if ((goroutine - stack_pointer + (UINT64_C(1) << (HEAP_BITS - 1))) >> HEAP_BITS ||
        !rt_read_user(copy, goroutine, sizeof(struct goroutine)))
        return stack_pointer;
    const struct goroutine *found = rt_at(copy);
    u64 depth = found->high - stack_pointer;
    if (found->second_guard != UINT64_MAX || stack_pointer < found->low || depth - 1 >= RT_GOROUTINE_ROOM)
        return stack_pointer;
    return RT_GOROUTINE_MARK | (goroutine >> SPACING_BITS) % RT_GOROUTINE_ROOM * RT_GOROUTINE_ROOM |
           (RT_GOROUTINE_ROOM - depth);
}

u64 rt_goid(__attribute__((unused)) u64 scratch)
{
    return 0;
}

u64 rt_variable_owner(u64 scratch, __attribute__((unused)) u64 variable)
{
    return rt_scratch(scratch)->thread;
}

u64 rt_has_goroutines(__attribute__((unused)) u64 scratch)
{
    return false;
}

u64 rt_end_goroutine(__attribute__((unused)) u64 scratch, __attribute__((unused)) void *context)
{
    return 0;
}
