#include "tools/heap/analysis.h"

#include "base/blocking.h"
#include "base/clock.h"
#include "managed/runtimes.h"
#include "tools/heap/memory_copy.h"

#include <errno.h>
#include <stdlib.h>

#define PATIENCE (5 * SECOND)

enum { MOST_COPIES = 4 };

struct error *heap_reader_of(const struct space *space, const struct heap_reader **out)
{
    const struct managed_runtime *runtime = managed_runtime_of(space);
    if (!runtime)
        return error_new("it has no managed runtime; for the heap of malloc(), use fathom leaks");
    *out = runtime->heap;
    return *out ? NULL : error_new("Fathom does not know how %s lays out its heap", runtime->language);
}

void heap_analysis_free(struct heap_analysis *analysis)
{
    if (analysis->reader && analysis->reader->close)
        analysis->reader->close(&analysis->heap);
    dominators_free(&analysis->dominators);
    free(analysis->chain_of);
    chains_free(&analysis->chains);
    graph_free(&analysis->graph);
    heap_free(&analysis->heap);
    snapshot_destroy(analysis->snapshot);
    *analysis = (struct heap_analysis){0};
}

struct error *heap_analyze_snapshot(struct snapshot *snapshot, const struct heap_reader *reader,
                                    struct heap_analysis *out)
{
    *out = (struct heap_analysis){snapshot};
    struct managed_heap *heap = &out->heap;
    heap_begin(snapshot, heap);
    VECTOR_EACH(problem, &snapshot->problems)
        heap_add_gap(heap, *problem);
    heap->unsettled = reader->why_unsettled ? reader->why_unsettled(snapshot) : NULL;
    if (!heap->unsettled) {
        out->reader = reader;
        struct error *error = reader->open(heap);
        if (error && snapshot->problems.count)
            return error_advise(error, "%s", snapshot->problems.items[0]);
        TRY(error);
    }
    if (!heap->unsettled)
        TRY(graph_build(reader, heap, &out->graph));
    if (heap->unsettled)
        return error_numbered(EAGAIN, error_new("%s, so any count would be wrong", heap->unsettled));
    if (heap->memory.lacks_memory && !snapshot->problems.count)
        heap_add_gap(heap, "some of the process's memory is missing, as it is from a core taken with --small");
    chains_begin(heap, &out->chains);
    out->chain_of = chains_find_shortest(&out->chains, &out->graph);
    dominators_find(&out->graph, &out->dominators);
    return NULL;
}

struct job {
    struct snapshot *snapshot;
    const struct heap_reader *reader;
    struct heap_analysis *out;
    struct error *error;
};

static void do_job(void *context)
{
    struct job *job = context;
    job->error = heap_analyze_snapshot(job->snapshot, job->reader, job->out);
}

/* A process that is being traced may call the tracer meanwhile, and must not wait for this. */
struct error *heap_analyze_process(struct process *process, const struct heap_reader *reader, struct heap_analysis *out)
{
    uint64_t deadline = clock_now() + PATIENCE;
    uint64_t pause = 0;
    for (int copies = 1;; copies++) {
        struct job job = {NULL, reader, out};
        TRY(memory_copy_take(process, reader, deadline, &job.snapshot, &pause));
        blocking_run(do_job, &job);
        struct error *error = job.error;
        out->pause = pause;
        if (!error || error->number != EAGAIN || copies == MOST_COPIES)
            return error;
        error_free(error);
        heap_analysis_free(out);
    }
}
