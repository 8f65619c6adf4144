#include "tools/heap/reference_counts.h"

static void explain_by_certain(const struct counted_references *graph, uint32_t *counts)
{
    for (uint32_t index = 0; index < graph->first_reference[graph->count]; index++)
        if (graph->labels[index] != HEAP_UNNAMED_WORD && counts[graph->targets[index]])
            counts[graph->targets[index]]--;
}

static void drop_disproved(const struct counted_references *graph, const uint32_t *counts)
{
    uint32_t kept = 0;
    for (uint32_t object = 0, index = 0; object < graph->count; object++) {
        for (; index < graph->first_reference[object + 1]; index++) {
            if (graph->labels[index] == HEAP_UNNAMED_WORD && !counts[graph->targets[index]])
                continue;
            graph->targets[kept] = graph->targets[index];
            graph->labels[kept++] = graph->labels[index];
        }
        graph->first_reference[object + 1] = kept;
    }
}

static void explain_by_words(const struct counted_references *graph, uint32_t *counts)
{
    SCOPED(memory_release) bool *is_in_doubt = memory_allocate(graph->count + 1L, sizeof *is_in_doubt);
    uint32_t end = graph->first_reference[graph->count];
    for (uint32_t index = 0; index < end; index++) {
        if (graph->labels[index] != HEAP_UNNAMED_WORD)
            continue;
        if (counts[graph->targets[index]])
            counts[graph->targets[index]]--;
        else
            is_in_doubt[graph->targets[index]] = true;
    }
    for (uint32_t index = 0; index < end; index++)
        if (graph->labels[index] == HEAP_UNNAMED_WORD)
            graph->labels[index] = is_in_doubt[graph->targets[index]] ? HEAP_UNCONFIRMED : HEAP_NO_LABEL;
}

void reference_counts_explain(const struct counted_references *graph, uint32_t *counts)
{
    explain_by_certain(graph, counts);
    drop_disproved(graph, counts);
    explain_by_words(graph, counts);
}
