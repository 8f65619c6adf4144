/* All that is worked out about one heap, from which each report is made. A zeroed one is empty. */
#pragma once

#include "managed/runtime.h"
#include "tools/heap/chains.h"
#include "tools/heap/dominators.h"

struct heap_analysis {
    struct snapshot *snapshot;
    const struct heap_reader *reader;
    struct managed_heap heap; /* its gaps say why the figures are partial */
    struct graph graph;
    struct chains chains;
    uint32_t *chain_of; /* each object's shortest */
    struct dominators dominators;
    uint64_t pause; /* nanoseconds for which a live process was stopped */
};

/* Takes over the snapshot, even on failure. The error's number is EAGAIN if the heap is in the middle of a change. */
MUST_CHECK struct error *heap_analyze_snapshot(struct snapshot *snapshot, const struct heap_reader *reader,
                                               struct heap_analysis *out);
/* The process is stopped only while its memory is copied, and must outlive `out`. */
MUST_CHECK struct error *heap_analyze_process(struct process *process, const struct heap_reader *reader,
                                              struct heap_analysis *out);
void heap_analysis_free(struct heap_analysis *analysis);

/* Fails if the space has no runtime whose heap can be read. */
MUST_CHECK struct error *heap_reader_of(const struct space *space, const struct heap_reader **out);
