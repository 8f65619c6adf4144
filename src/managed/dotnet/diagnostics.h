/* The socket on which a .NET process takes requests for its events. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <stdint.h>

struct process;

struct session_request {
    uint64_t keywords; /* of the runtime's provider */
    uint32_t level;
    bool ends_with_rundown;
};

enum { SESSION_ANSWER_SIZE = 28 };

/* Asks for a session, and does not wait. The descriptor, which does not block, gives an answer and then the events.
 * The session ends when that is closed. */
MUST_CHECK struct error *diagnostics_start(struct process *process, struct session_request request, int *out);
MUST_CHECK struct error *diagnostics_read_answer(const uint8_t answer[SESSION_ANSWER_SIZE], uint64_t *session);
/* Asks for the rest of a session's events, and does not wait. Close the descriptor when those have come. */
MUST_CHECK struct error *diagnostics_stop(struct process *process, uint64_t session, int *out);
