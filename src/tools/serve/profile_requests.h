/* Answers /debug/pprof/profile. The worker that samples is started by the first request. A store asks again at once,
 * so it is kept for a while after the last, with the tables and names that it has read. */
#pragma once

#include "tools/serve/http_server.h"
#include "tools/serve/plan.h"
#include "tools/serve/profile_worker.h"
#include "tools/serve/served_targets.h"

enum profile_stage { PROFILE_WANTED, PROFILE_BEGUN, PROFILE_ENDED };

struct profile_request {
    struct http_request *request; /* NULL if the place is free */
    enum profile_stage stage;
    uint64_t length;
    uint64_t due; /* when the stage is to be over */
};

/* The first two are the caller's to set, and the rest is zeroed. */
struct profile_requests {
    const struct serve_plan *plan;
    const struct served_targets *targets;
    struct worker worker;
    bool is_live, is_dismissed;
    uint64_t last_wanted;
    struct profile_request places[MOST_PROFILES];
    struct targets left; /* for the worker that is being started */
};

void profile_requests_take(struct profile_requests *requests, struct http_request *request);
/* Does what is due, and returns when to call it again, unless the worker writes or ends before. */
uint64_t profile_requests_serve(struct profile_requests *requests);
/* Has the worker send what it has, and end. */
void profile_requests_stop(struct profile_requests *requests);
