/* Records go from the scratch area, where a clause assembles them, into the lane's buffer.
 *
 * A buffer is a ring with room for the largest record after its end, so that a record is never split. Firings that
 * nest on one lane reserve their space with an exchange. The tracer reads `head`, and then waits for the firings under
 * way to end. One that never ends, as when its process is killed, leaves a gap: so a record is stamped last. */
#include "probe/ring.h"

extern u8 rt_buffers[];

/* Fills in the header, and returns the record's size. It writes whole words, since the copy that follows would have to
 * wait for narrower stores. */
u64 rt_seal(u64 scratch, u64 record, u64 end, u64 kind)
{
    u64 thread = rt_tid(scratch);
    u64 timestamp = rt_timestamp(scratch);
    const struct rt_scratch *state = rt_scratch(scratch);
    u64 *header = rt_at(record);
    header[offsetof(struct rt_record, label) / 8] = (end - record) | kind << 32;
    header[offsetof(struct rt_record, timestamp) / 8] = timestamp;
    header[offsetof(struct rt_record, origin) / 8] =
        ((struct rt_probe *)rt_at(state->probe))->index | state->cpu << 24 | thread << 40;
    header[offsetof(struct rt_record, stack_pointer) / 8] = state->stack_pointer;
    return end - record;
}

RT_INLINE u8 *place_in(u8 *buffer, u64 position)
{
    u64 size = RT_CONSTANT(buffer_size);
    u64 offset = size & (size - 1) ? position % size : position & (size - 1);
    RT_PIN(offset);
    return offset < size ? buffer + offset : buffer;
}

/* Leaves word of where the gap is: see consume/lane.c. */
RT_COLD u64 rt_lose_record(u64 scratch, u64 record, u64 count)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    const struct rt_record *header = rt_at(record);
    struct rt_lane *lane = rt_aligned(state->lane);
    lane->dropping_cpu = state->cpu;
    if (RT_READ(lane->first_loss) - 1 >= header->timestamp)
        RT_READ(lane->first_loss) = header->timestamp;
    if (RT_READ(lane->last_loss) < header->timestamp)
        RT_READ(lane->last_loss) = header->timestamp;
    rt_count_drops(state->lane, RT_DROP_RECORD, count);
    u64 thread = UINT64_C(1) << header->origin.thread % 64;
    if (!(RT_READ(lane->losing_threads) & thread))
        __sync_fetch_and_or(&lane->losing_threads, thread);
    return 0;
}

/* Of a commit, only the header is at `record`. */
RT_INLINE u64 publish(u64 scratch, u64 record, u64 size, u64 count, u64 room, bool is_commit, u64 speculation)
{
    const struct rt_scratch *state = rt_scratch(scratch);
    u8 *buffer = rt_element(rt_buffers, state->lane_index, RT_CONSTANT(lane_count), RT_CONSTANT(buffer_stride));
    u64 trailer = RT_CONSTANT(buffer_policy) == POLICY_RING ? sizeof(u64) : 0;
    s64 position = rt_try_to_reserve(rt_aligned(state->lane), size + trailer, room);
    if (position < 0)
        position = (s64)rt_reserve_again(state->lane, size + trailer, room);
    if (position < 0 || !buffer) {
        if (RT_CONSTANT(buffer_policy) == POLICY_FILL) {
            RT_READ(rt_control()->running) = false;
            RT_READ(rt_control()->filled) = true;
        }
        return rt_lose_record(scratch, record, count);
    }
    u64 bounded = size & RT_CONSTANT(record_mask);
    RT_PIN(bounded);
    u64 *place = (u64 *)place_in(buffer, position);
    helper_copy(place, bounded, is_commit ? &rt_speculation_at(speculation)->commit : rt_at(record));
    if (is_commit)
        helper_copy(place, sizeof(struct rt_record), rt_at(record));
    u64 label = *(u64 *)rt_at(record) | (union rt_label){.stamp = rt_stamp(position)}.word;
    RT_READ(*place) = label;
    if (trailer)
        RT_READ(*(u64 *)place_in(buffer, position + size)) = label;
    return 0;
}

/* `count` is how many of the script's records are lost if this one is. It may fill the buffer up to `room`. */
u64 rt_publish(u64 scratch, u64 record, u64 size, u64 count, u64 room)
{
    return publish(scratch, record, size, count, room, false, 0);
}

/* `size` is that of the speculation's records. */
u64 rt_publish_speculation(u64 scratch, u64 speculation, u64 size, u64 count)
{
    u64 record = rt_work(scratch);
    size = rt_seal(scratch, record, record + sizeof(struct rt_record) + size, RT_RECORD_COMMIT);
    return publish(scratch, record, size, count, RT_CONSTANT(common_room), true, speculation);
}

u64 rt_record(u64 scratch, u64 record, u64 end)
{
    return rt_publish(scratch, record, rt_seal(scratch, record, end, RT_RECORD_FIRING), 1, RT_CONSTANT(common_room));
}

/* For a clause that tells the tracer to do something. The end of the buffer is kept for these. */
u64 rt_record_command(u64 scratch, u64 record, u64 end)
{
    return rt_publish(scratch, record, rt_seal(scratch, record, end, RT_RECORD_FIRING), 1, RT_CONSTANT(buffer_size));
}
