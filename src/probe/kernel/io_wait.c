/* What a thread waits for in io:::wait-start and wait-done. The kernel knows only that it waits for I/O, so the last
 * request that it made itself is noted. That is a copy, since the request is gone by the time that the wait ends. */
#include "probe/kernel/notes.h"

/* The words of the note, which lib/io.d asks for by number. */
enum { REQUEST, FLAGS, LENGTH, SECTOR, DEVICE, PAGE, IS_NEW };
enum { OPERATION_MASK = 0xff, LAST_TRANSFER = 1, NO_SCHEDULER = -1 };

RT_INLINE u64 first_page(u64 request)
{
    u64 vectors = kernel_word(kernel_word(request + RT_OFFSET(request, bio)) + RT_OFFSET(bio, bi_io_vec));
    return kernel_word(vectors + RT_OFFSET(bio_vec, bv_page));
}

RT_INLINE void note_request(u64 request)
{
    u64 flags = kernel_int(request + RT_OFFSET(request, cmd_flags));
    u64 length = kernel_int(request + RT_OFFSET(request, __data_len));
    if ((flags & OPERATION_MASK) > LAST_TRANSFER || !length)
        return;
    u64 disk = kernel_word(kernel_word(request + RT_OFFSET(request, q)) + RT_OFFSET(request_queue, disk));
    u64 *words = note_words(rt_make_note(note_key(NOTE_TRANSFER, helper_task())));
    words[REQUEST] = request;
    words[FLAGS] = flags;
    words[LENGTH] = length;
    words[SECTOR] = kernel_word(request + RT_OFFSET(request, __sector));
    words[DEVICE] = kernel_word(request + RT_OFFSET(request, part)) ?: kernel_word(disk + RT_OFFSET(gendisk, part0));
    words[PAGE] = first_page(request);
    words[IS_NEW] = true;
}

/* block_rq_insert(request) */
int rt_on_request_queued(const u64 *arguments)
{
    note_request(arguments[0]);
    return 0;
}

/* block_rq_issue(request). What has been through an I/O scheduler may be issued by any thread. */
int rt_on_request_issued(const u64 *arguments)
{
    if ((int)kernel_int(arguments[0] + RT_OFFSET(request, internal_tag)) == NO_SCHEDULER)
        note_request(arguments[0]);
    return 0;
}

/* On sched_switch, before its probes. A note holds for the thread's next switch, and then while its request is under
 * way. A request that has ended has no pages. */
int rt_on_switch_from_io(const u64 *arguments)
{
    u64 offset = rt_find_note(note_key(NOTE_TRANSFER, arguments[1]));
    if (!offset)
        return 0;
    u64 *words = note_words(offset);
    if (!words[IS_NEW] && first_page(words[REQUEST]) != words[PAGE])
        RT_READ(((struct rt_note *)rt_aligned(offset))->key) = 0;
    words[IS_NEW] = false;
    return 0;
}

/* One word of a thread's note, or 0 if it has none. */
u64 rt_awaited_transfer(__attribute__((unused)) u64 scratch, u64 task, u64 index)
{
    u64 offset = rt_find_note(note_key(NOTE_TRANSFER, task));
    return *(u64 *)rt_aligned(offset + offsetof(struct rt_note, words) + sizeof(u64) * (index % IS_NEW));
}
