/* A thread's name and ids, which are asked of the kernel once and then remembered.
 *
 * Only the process itself can change them: a thread its own ids and name by a system call, and another thread's name by
 * a write to that thread's file `comm` in /proc. Those calls are watched, and each starts a new epoch. Nothing is
 * remembered while one is under way. Writes are not watched, so once the process has opened such a file, other than in
 * pthread_setname_np(), no name is remembered again. */
#include "probe/process/process.h"

enum { GET_NAME = 16, COMMAND_SIZE = 16 };
enum { ACCESS_MODE = 3, LONGEST_PATH = 4096, PATH_PIECE = 128, NO_ACCESS = -14 };

RT_INLINE struct rt_remembered *place_of(u64 subject)
{
    return &rt_gate()->remembered[subject % RT_REMEMBERED];
}

/* Below RT_FACTS if the thread cannot be told at once. */
RT_INLINE u64 subject_of(enum rt_fact fact)
{
    return (rt_may_be_borrower() ? 0 : thread_at_hand()) * RT_FACTS + fact;
}

RT_INLINE bool is_forbidden(void)
{
    return (RT_READ(rt_gate()->lasting.imposed) | RT_READ(rt_gate()->passing.imposed)) & RT_NO_REMEMBERING;
}

RT_INLINE bool recall(enum rt_fact fact, u64 *first, u64 *second)
{
    u64 subject = subject_of(fact);
    const struct rt_remembered *place = place_of(subject);
    u64 head = RT_READ(*(const u64 *)place);
    u64 epoch = RT_READ(place->epoch);
    *first = RT_READ(place->words[0]);
    *second = RT_READ(place->words[1]);
    u64 doubts = (head & 1) | (head >> 32 ^ subject) | (head ^ RT_READ(*(const u64 *)place)) |
                 (epoch ^ RT_READ(rt_gate()->identity_epoch));
    return !RT_SELDOM(doubts || is_forbidden());
}

/* To be read before the kernel is asked. No answer is kept under the epoch 0. */
RT_INLINE u64 epoch_for(enum rt_fact fact)
{
    struct rt_gate *gate = rt_gate();
    u64 epoch = RT_READ(gate->identity_epoch);
    bool may = (RT_READ(gate->may_remember) & ~RT_READ(gate->must_not_remember)) >> fact & 1;
    return may && !RT_READ(gate->identity_changes) && !is_forbidden() ? epoch : 0;
}

RT_INLINE void remember(enum rt_fact fact, u64 epoch, u64 first, u64 second)
{
    u64 subject = subject_of(fact);
    struct rt_remembered *place = place_of(subject);
    u32 version = RT_READ(place->version) & ~1U;
    if (!epoch || subject < RT_FACTS || __sync_val_compare_and_swap(&place->version, version, version + 1) != version)
        return;
    RT_READ(place->subject) = subject;
    RT_READ(place->epoch) = epoch;
    RT_READ(place->words[0]) = first;
    RT_READ(place->words[1]) = second;
    RT_READ(place->version) = version + 2;
}

RT_COLD u64 rt_ask_id(u64 fact)
{
    u64 epoch = epoch_for(fact);
    s64 id = helper_syscall(fact == RT_FACT_USER ? RT_SYSTEM_GETUID : RT_SYSTEM_GETGID, (const u64[6]){0});
    if (id < 0)
        id = (s64)rt_query(fact == RT_FACT_USER ? RT_QUERY_USER : RT_QUERY_GROUP, 0, 0, 0);
    remember(fact, epoch, id, 0);
    return id;
}

RT_INLINE u64 id_of(enum rt_fact fact)
{
    u64 id = 0;
    u64 unused = 0;
    return recall(fact, &id, &unused) ? id : rt_ask_id(fact);
}

u64 rt_uid(__attribute__((unused)) u64 scratch)
{
    return id_of(RT_FACT_USER);
}

u64 rt_gid(__attribute__((unused)) u64 scratch)
{
    return id_of(RT_FACT_GROUP);
}

RT_COLD u64 rt_ask_name(u64 out)
{
    u64 epoch = epoch_for(RT_FACT_NAME);
    u64 name[2];
    if (SYSCALL(GET_NAME, GET_NAME, (u64)name) < 0) {
        rt_query(RT_QUERY_NAME, out, 0, COMMAND_SIZE);
        helper_copy(name, sizeof name, rt_at(out));
    }
    remember(RT_FACT_NAME, epoch, name[0], name[1]);
    return helper_copy(rt_at(out), sizeof name, name);
}

u64 rt_execname(__attribute__((unused)) u64 scratch, u64 out)
{
    u64 *words = rt_at(out);
    if (!recall(RT_FACT_NAME, &words[0], &words[1]))
        rt_ask_name(out);
    return rt_string_size() < COMMAND_SIZE ? rt_finish_string(out, out + COMMAND_SIZE - 1) : out;
}

u64 rt_stop_remembering(u64 facts)
{
    __sync_fetch_and_or(&rt_gate()->must_not_remember, (u32)facts);
    return __sync_fetch_and_add(&rt_gate()->identity_epoch, 1);
}

/* Whether the path's last part is "comm", or cannot be known. The kernel will fail to read what we fail to. */
RT_INLINE bool may_name_thread(u64 path)
{
    const u64 wanted = (u64)'/' << 32 | 'c' << 24 | 'o' << 16 | 'm' << 8 | 'm';
    u8 piece[PATH_PIECE];
    u64 last = '/';
    for (u64 address = path; address - path < LONGEST_PATH;) {
        s64 size = rt_read_for_watch(piece, address, rt_min(sizeof piece, PAGE_BYTES - address % PAGE_BYTES));
        if (size <= 0)
            return size != NO_ACCESS;
        for (s64 index = 0; index < size; index++, address++) {
            if (!piece[index])
                return last << 24 == wanted << 24;
            last = last << 8 | piece[index];
        }
    }
    return false;
}

u64 rt_note_opening(u64 path, u64 flags)
{
    if (!RT_CONSTANT(reads_names) || !(flags & ACCESS_MODE) ||
        RT_READ(rt_gate()->must_not_remember) >> RT_FACT_NAME & 1)
        return 0;
    return !rt_is_changing_identity() && may_name_thread(path) ? rt_stop_remembering(1 << RT_FACT_NAME) : 0;
}
