/* The io provider: reads and writes as a block device's driver sees them. The names with two underscores are in
 * lib/io.d. */
#include "providers/kernel/tracepoint.h"

extern const struct provider io_provider;

#define REQUEST "((struct request *)arg0)"
/* Operations 0 and 1 are reads and writes. A write that asks for a flush completes a second time, with no data. */
#define MOVES_DATA                                                                                                     \
    "(" REQUEST "->cmd_flags & 0xff) <= 1 && " REQUEST "->__data_len != 0 && " REQUEST "->q->disk != NULL"
/* block_rq_complete(request, status, bytes) fires for each part of a request that completes in parts. */
#define IS_LAST_PART "arg2 >= " REQUEST "->__data_len"

/* clang-format off */
#define ARGUMENTS(error)                                                                                               \
    {"struct request *", "bufinfo_t *", "arg0"},                                                                       \
    {"struct block_device *", "devinfo_t *", "__request_device[" REQUEST "]"},                                         \
    {"struct dentry *", "fileinfo_t *", "__page_dentry[" REQUEST "->bio->bi_io_vec->bv_page]"},                        \
    {"int", .value = (error)}
/* A request whose address is odd stands for the thread's note of it. */
#define WAIT_ARGUMENTS(task)                                                                                           \
    {"struct request *", "bufinfo_t *", "__awaited_transfer(" task ", __IO_REQUEST) | 1"},                             \
    {"struct block_device *", "devinfo_t *", "__awaited_transfer(" task ", __IO_DEVICE)"},                             \
    {"struct dentry *", "fileinfo_t *", "__page_dentry[(struct page *)__awaited_transfer(" task ", __IO_PAGE)]"},      \
    {"int", .value = "0"}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"start", "block_rq_issue", MOVES_DATA, .arguments = {ARGUMENTS("0")}},
    {"done", "block_rq_complete", MOVES_DATA " && " IS_LAST_PART, .arguments = {ARGUMENTS("__block_errno[arg1]")}},
    {"wait-start", "sched_switch", OUTGOING "->in_iowait", .order = ORDER_WAIT_START, .source = SOURCE_IO_WAIT,
     .arguments = {WAIT_ARGUMENTS(OUTGOING)}},
    {"wait-done", "sched_switch", INCOMING "->in_iowait", INCOMING, ORDER_WAIT_DONE, .source = SOURCE_IO_WAIT,
     .arguments = {WAIT_ARGUMENTS(INCOMING)}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &io_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), NULL, out);
}

const struct provider io_provider = {"io", FIRST_ID_IO, match, explain};
