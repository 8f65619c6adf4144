/* The result of analysing a snapshot. It holds its own evidence, so a live process can resume before it is reported. */
#pragma once

#include "tools/analyze/crash/crash.h"
#include "tools/analyze/excerpt.h"
#include "tools/analyze/hang/task_judge.h"
#include "tools/analyze/hang/wait_graph.h"
#include "tools/guard/finding.h"

/* Threads of one process with the same stack. */
struct group {
    struct waiters members;
    struct backtrace backtrace; /* with arguments if there is one member */
    const char *place;          /* the innermost call in the program's own code */
};

struct traced_exception {
    const struct managed_exception *exception;
    struct backtrace backtrace;
};

struct analysis {
    struct snapshot *snapshot;
    enum verdict verdict;
    const char *sentence;
    const char *signature; /* the same for the same bug in the same build */
    struct wait_graph graph;
    struct {
        VECTOR_OF(struct group *);
    } groups; /* after a crash, the first is the crashed thread alone */
    struct table group_by_waiter;
    struct managed_tasks *tasks; /* NULL if no runtime in the process schedules any */
    struct task_judgement task_judgement;
    bool is_judged_by_tasks; /* rather than by its threads */
    bool has_crashed;
    struct crash crash;
    struct {
        VECTOR_OF(struct traced_exception);
    } exceptions; /* a language's, and then each cause */
    struct guard_finding finding;
    const struct call *blamed; /* whose source is shown; or NULL */
    struct excerpt source, instructions;
    struct strings problems; /* what was missing, and so what the report may lack */
};

/* A zeroed one may be freed too. */
void analysis_free(struct analysis *analysis);

const struct group *analysis_group_of(const struct analysis *analysis, const struct waiter *waiter);
