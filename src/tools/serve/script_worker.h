/* The worker that runs the scripts. It turns each key into labels and sends the update on, and keeps an aggregation
 * itself only if the script prints it. */
#pragma once

#include "tools/serve/worker.h"
#include "trace/request.h"

/* The tag of updates that the server was too far behind to take. */
#define BACKLOG_DROP "backlog"

/* `*status` is as for trace_run(). */
MUST_CHECK struct error *script_worker_run(struct trace_request *request, struct channel *channel, int *status);
