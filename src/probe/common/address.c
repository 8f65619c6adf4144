/* Network addresses as text. */
#include "probe/runtime.h"

enum { FAMILY_INET = 2, FAMILY_INET6 = 10, HARDWARE_ETHERNET = 1, HARDWARE_INFINIBAND = 32, IPV6_GROUPS = 8 };

struct listing {
    u64 scratch, bytes, end, base;
};

RT_LOOP(list_byte, struct listing)
{
    if (index)
        rt_put(state->end++, state->base == 10 ? '.' : ':');
    state->end =
        rt_put_number(state->scratch, state->end, rt_get(state->bytes + index), state->base, state->base == 10 ? 1 : 2);
    return true;
}

/* Dotted decimal, or hexadecimal with colons. Returns the end. */
RT_INLINE u64 list_bytes(u64 scratch, u64 to, u64 bytes, u64 count, u64 base)
{
    struct listing *state = rt_outer_loop_state(scratch);
    *state = (struct listing){scratch, bytes, to, base};
    rt_repeat(count, list_byte, state);
    return state->end;
}

struct groups {
    u64 scratch, bytes, end;
    u64 run, gap_start, gap_length; /* the longest run of zero groups, which is left out */
};

RT_INLINE u64 group_at(const struct groups *state, u64 index)
{
    return (u64)rt_get(state->bytes + 2 * index) << 8 | rt_get(state->bytes + 2 * index + 1);
}

RT_LOOP(find_gap, struct groups)
{
    state->run = group_at(state, index) ? 0 : state->run + 1;
    if (state->run > 1 && state->run > state->gap_length) {
        state->gap_length = state->run;
        state->gap_start = index + 1 - state->run;
    }
    return true;
}

RT_LOOP(list_group, struct groups)
{
    bool in_gap = index - state->gap_start < state->gap_length;
    if (in_gap ? index == state->gap_start : index > 0)
        rt_put(state->end++, ':');
    if (!in_gap)
        state->end = rt_put_number(state->scratch, state->end, group_at(state, index), 16, 1);
    else if (index == IPV6_GROUPS - 1)
        rt_put(state->end++, ':');
    return true;
}

/* An address that holds an IPv4 one ends in dotted decimal; unless `is_strict`, it is only that. */
RT_INLINE u64 ipv6_text(u64 scratch, u64 out, u64 pointer, bool is_strict)
{
    u64 bytes = rt_work(scratch);
    if (!rt_read(scratch, bytes, pointer, 0, 16))
        return 0;
    struct groups *state = rt_outer_loop_state(scratch);
    *state = (struct groups){.scratch = scratch, .bytes = bytes, .end = out};
    rt_repeat(IPV6_GROUPS, find_gap, state);
    bool holds_ipv4 =
        state->gap_start == 0 && (state->gap_length == 6 || (state->gap_length == 5 && group_at(state, 5) == 0xffff));
    if (!holds_ipv4 || is_strict)
        rt_repeat(holds_ipv4 ? IPV6_GROUPS - 2 : IPV6_GROUPS, list_group, state);
    if (!holds_ipv4)
        return rt_finish_string(out, state->end);
    if (is_strict)
        rt_put(state->end++, ':');
    return rt_finish_string(out, list_bytes(scratch, state->end, bytes + 12, 4, 10));
}

RT_INLINE u64 bytes_text(u64 scratch, u64 out, u64 pointer, u64 count, u64 base)
{
    if (!rt_read(scratch, rt_work(scratch), pointer, 0, count))
        return 0;
    return rt_finish_string(out, list_bytes(scratch, out, rt_work(scratch), count, base));
}

u64 rt_inet_ntoa(u64 scratch, u64 out, u64 pointer)
{
    return bytes_text(scratch, out, pointer, 4, 10);
}

u64 rt_inet_ntoa6(u64 scratch, u64 out, u64 pointer, u64 is_strict)
{
    return ipv6_text(scratch, out, pointer, is_strict);
}

u64 rt_inet_ntop(u64 scratch, u64 out, u64 family, u64 pointer)
{
    if (family == FAMILY_INET)
        return bytes_text(scratch, out, pointer, 4, 10);
    return family == FAMILY_INET6 ? ipv6_text(scratch, out, pointer, true) : rt_fail(scratch, RT_FAULT_ILLEGAL, family);
}

u64 rt_link_ntop(u64 scratch, u64 out, u64 hardware, u64 pointer)
{
    if (hardware != HARDWARE_ETHERNET && hardware != HARDWARE_INFINIBAND)
        return rt_fail(scratch, RT_FAULT_ILLEGAL, hardware);
    return bytes_text(scratch, out, pointer, hardware == HARDWARE_ETHERNET ? 6 : 20, 16);
}
