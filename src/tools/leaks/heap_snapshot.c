#include "tools/leaks/heap_snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void heap_snapshot_free(struct heap_snapshot *snapshot)
{
    arena_free(&snapshot->arena);
    *snapshot = (struct heap_snapshot){0};
}

/* It does not depend on where modules were loaded, so two runs of one build can be compared. */
static void make_key(const struct heap_site *site, struct text *key)
{
    text_format(key, "%d", site->is_mapping);
    VECTOR_EACH(frame, &site->frames)
        text_format(key, "/%s/%" PRIx64, frame->module ?: "", frame->offset);
}

void heap_snapshot_add(struct heap_snapshot *snapshot, const struct heap_site *site)
{
    SCOPED(text_free) struct text key = {0};
    make_key(site, &key);
    void **slot = table_slot(&snapshot->by_stack, &snapshot->arena, key.bytes, key.length);
    struct heap_site *known = *slot;
    if (known) {
        known->bytes += site->bytes;
        known->blocks += site->blocks;
    } else {
        *slot = arena_copy(&snapshot->arena, site, sizeof *site);
        VECTOR_PUSH(&snapshot->arena, &snapshot->sites, *slot);
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct heap_site *first = *(const struct heap_site *const *)left;
    const struct heap_site *second = *(const struct heap_site *const *)right;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return (first->blocks < second->blocks) - (first->blocks > second->blocks);
}

void heap_snapshot_finish(struct heap_snapshot *snapshot)
{
    size_t kept = 0;
    VECTOR_EACH(site, &snapshot->sites)
        if ((*site)->bytes || (*site)->blocks)
            snapshot->sites.items[kept++] = *site;
    snapshot->sites.count = kept;
    if (kept)
        qsort(snapshot->sites.items, kept, sizeof(void *), compare_sites);
}

void heap_snapshot_count_rises(struct heap_snapshot *snapshot, const struct heap_snapshot *before, bool ends_interval)
{
    snapshot->intervals = before->intervals + ends_interval;
    VECTOR_EACH(site, &snapshot->sites) {
        SCOPED(text_free) struct text key = {0};
        make_key(*site, &key);
        const struct heap_site *old = table_find(&before->by_stack, key.bytes, key.length);
        (*site)->rises = (old ? old->rises : 0) + (ends_interval && (!old || (*site)->bytes > old->bytes));
    }
}

/* A subject starts with its program's name. */
static bool start_alike(const char *first, const char *second)
{
    size_t length = strcspn(first, " ");
    return strcspn(second, " ") == length && memcmp(first, second, length) == 0;
}

static bool runs_program_of(const struct heap_snapshot *snapshot, const char *subject)
{
    VECTOR_EACH(site, &snapshot->sites)
        VECTOR_EACH(frame, &(*site)->frames)
            if (frame->module && start_alike(frame->module, subject))
                return true;
    return false;
}

/* A program that was started through a link or a wrapper has its own name only in its frames. */
bool heap_snapshot_is_of_same_program(const struct heap_snapshot *first, const struct heap_snapshot *second)
{
    return start_alike(first->subject, second->subject) || runs_program_of(first, second->subject) ||
           runs_program_of(second, first->subject);
}

void heap_snapshot_subtract(const struct heap_snapshot *after, const struct heap_snapshot *before,
                            struct heap_snapshot *out)
{
    /* What either missed makes the difference inexact. */
    *out = (struct heap_snapshot){.subject = after->subject,
                                  .is_growth = true,
                                  .since = before->time,
                                  .time = after->time,
                                  .intervals = after->intervals,
                                  .sample = (int64_t)larger(after->sample, before->sample),
                                  .calls = after->calls,
                                  .results = after->results,
                                  .unseen_bytes = (int64_t)larger(after->unseen_bytes, before->unseen_bytes),
                                  .unseen_blocks = (int64_t)larger(after->unseen_blocks, before->unseen_blocks),
                                  .gaps = after->gaps.count || !before->calls ? after->gaps : before->gaps,
                                  .missed_bytes = (int64_t)larger(after->missed_bytes, before->missed_bytes),
                                  .missed_blocks = (int64_t)larger(after->missed_blocks, before->missed_blocks),
                                  .losses = (int64_t)larger(after->losses, before->losses)};
    VECTOR_EACH(site, &after->sites)
        heap_snapshot_add(out, *site);
    VECTOR_EACH(site, &before->sites)
        heap_snapshot_add(out,
                          &(struct heap_site){(*site)->frames, (*site)->is_mapping, -(*site)->bytes, -(*site)->blocks});
    heap_snapshot_finish(out);
}

struct heap_site heap_snapshot_total(const struct heap_snapshot *snapshot)
{
    struct heap_site total = {0};
    VECTOR_EACH(site, &snapshot->sites) {
        total.bytes += (*site)->bytes;
        total.blocks += (*site)->blocks;
    }
    return total;
}

void heap_snapshot_profile(const struct heap_snapshot *snapshot, struct profile *out)
{
    out->unit = "bytes";
    VECTOR_EACH(each, &snapshot->sites) {
        const struct heap_site *site = *each;
        if (site->bytes <= 0)
            continue;
        struct path *path = &out->root;
        for (size_t index = site->frames.count; index--;) {
            const struct heap_frame *frame = &site->frames.items[index];
            path = profile_step(
                out, path,
                routines_intern(&out->routines, ROUTINE_USER, frame->module ?: "", frame->function ?: "[unknown]"));
        }
        if (site->is_mapping || !site->frames.count)
            path = profile_step(
                out, path,
                routines_intern(&out->routines, ROUTINE_LABEL, "", site->is_mapping ? "mmap" : "[no stack]"));
        path->self += site->bytes;
    }
    profile_finish(out);
}
