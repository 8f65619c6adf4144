/* The lockstat provider: contention on the kernel's locks. The kernel has one tracepoint for the start of a wait and
 * one for its end, so each probe here remembers the first and fires on the second. */
#include "providers/kernel/tracepoint.h"

extern const struct provider lockstat_provider;

/* contention_begin(lock, flags) says what kind of lock it is. A mutex is "spin" while its owner runs, and not after. */
#define SPIN "1"
#define READ "2"
#define WRITE "4"
#define MUTEX "32"
#define HAS(flag) "(arg3 & (" flag "))"

/* clang-format off */
#define WAIT(type) {type, .value = "arg0"}, {"uint64_t", .value = "arg2"}
#define SHARED_WAIT(type) WAIT(type), {"int", .value = "!" HAS(WRITE)}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"adaptive-spin", "contention_end", HAS(MUTEX) " && " HAS(SPIN), .source = SOURCE_LOCK_WAIT,
     .arguments = {WAIT("struct mutex *")}},
    {"adaptive-block", "contention_end", HAS(MUTEX) " && !" HAS(SPIN), .source = SOURCE_LOCK_WAIT,
     .arguments = {WAIT("struct mutex *")}},
    {"spin-spin", "contention_end", "arg3 == " SPIN, .source = SOURCE_LOCK_WAIT,
     .arguments = {WAIT("struct qspinlock *")}},
    {"rw-spin", "contention_end", HAS(READ "|" WRITE) " && " HAS(SPIN), .source = SOURCE_LOCK_WAIT,
     .arguments = {SHARED_WAIT("struct qrwlock *")}},
    {"rw-block", "contention_end", HAS(READ "|" WRITE) " && !" HAS(SPIN), .source = SOURCE_LOCK_WAIT,
     .arguments = {SHARED_WAIT("void *")}},
    {"semaphore-block", "contention_end", "!" HAS(SPIN "|" READ "|" WRITE "|" MUTEX), .source = SOURCE_LOCK_WAIT,
     .arguments = {WAIT("void *")}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &lockstat_provider, rows, COUNT_OF(rows));
}

const struct provider lockstat_provider = {"lockstat", FIRST_ID_LOCKSTAT, match};
