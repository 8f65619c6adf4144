#include "tools/leaks/heap_snapshot.h"

#include "consume/address_names.h"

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
    VECTOR_EACH(frame, &site->frames) {
        text_format(key, "/%s/%" PRIx64, frame->module ?: "", frame->offset);
        if (!frame->offset)
            text_format(key, "/%s/%s/%d", frame->function ?: "", frame->file ?: "", frame->line);
    }
}

struct heap_process *heap_snapshot_add_process(struct heap_snapshot *snapshot, const struct heap_process *process)
{
    const int64_t key[] = {process->id, process->heap};
    void **slot = table_slot(&snapshot->by_process, &snapshot->arena, key, sizeof key);
    if (!*slot) {
        *slot = arena_copy(&snapshot->arena,
                           &(struct heap_process){process->id, process->heap, process->name, process->has_ended},
                           sizeof *process);
        VECTOR_PUSH(&snapshot->arena, &snapshot->processes, *slot);
    }
    return *slot;
}

static void add_share(struct heap_snapshot *snapshot, struct heap_site *site, struct heap_process *process,
                      const struct heap_site *amounts)
{
    const void *const key[] = {site, process};
    struct heap_share **share =
        (struct heap_share **)table_slot(&snapshot->by_share, &snapshot->arena, key, sizeof key);
    if (!*share) {
        *share = arena_copy(&snapshot->arena, &(struct heap_share){process}, sizeof **share);
        VECTOR_PUSH(&snapshot->arena, &site->shares, *share);
    }
    (*share)->bytes += amounts->bytes;
    (*share)->blocks += amounts->blocks;
    process->bytes += amounts->bytes;
    process->blocks += amounts->blocks;
}

void heap_snapshot_add(struct heap_snapshot *snapshot, const struct heap_site *site, const struct heap_process *process)
{
    SCOPED(text_free) struct text key = {0};
    make_key(site, &key);
    void **slot = table_slot(&snapshot->by_stack, &snapshot->arena, key.bytes, key.length);
    if (!*slot) {
        *slot = arena_copy(&snapshot->arena, &(struct heap_site){site->frames, site->is_mapping, .rises = site->rises},
                           sizeof *site);
        VECTOR_PUSH(&snapshot->arena, &snapshot->sites, *slot);
    }
    struct heap_site *known = *slot;
    known->bytes += site->bytes;
    known->blocks += site->blocks;
    if (process)
        add_share(snapshot, known, heap_snapshot_add_process(snapshot, process), site);
}

static int compare_sites(const void *left, const void *right)
{
    const struct heap_site *first = *(const struct heap_site *const *)left;
    const struct heap_site *second = *(const struct heap_site *const *)right;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return (first->blocks < second->blocks) - (first->blocks > second->blocks);
}

static int compare_shares(const void *left, const void *right)
{
    const struct heap_share *first = *(const struct heap_share *const *)left;
    const struct heap_share *second = *(const struct heap_share *const *)right;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return first->process->id - second->process->id;
}

static int compare_processes(const void *left, const void *right)
{
    const struct heap_process *first = *(const struct heap_process *const *)left;
    const struct heap_process *second = *(const struct heap_process *const *)right;
    return compare_shares(&(struct heap_share *){&(struct heap_share){first, first->bytes}},
                          &(struct heap_share *){&(struct heap_share){second, second->bytes}});
}

static void finish_shares(struct heap_site *site)
{
    size_t kept = 0;
    VECTOR_EACH(share, &site->shares)
        if ((*share)->bytes || (*share)->blocks)
            site->shares.items[kept++] = *share;
    site->shares.count = kept;
    if (kept)
        qsort(site->shares.items, kept, sizeof(void *), compare_shares);
}

void heap_snapshot_finish(struct heap_snapshot *snapshot)
{
    size_t kept = 0;
    VECTOR_EACH(site, &snapshot->sites) {
        finish_shares(*site);
        if ((*site)->bytes || (*site)->blocks || (*site)->shares.count)
            snapshot->sites.items[kept++] = *site;
    }
    snapshot->sites.count = kept;
    if (kept)
        qsort(snapshot->sites.items, kept, sizeof(void *), compare_sites);
    if (snapshot->processes.count)
        qsort(snapshot->processes.items, snapshot->processes.count, sizeof(void *), compare_processes);
    VECTOR_EACH(process, &snapshot->processes)
        (*process)->position = process - snapshot->processes.items;
}

static bool has_ended_by(const struct heap_snapshot *snapshot, const struct heap_process *process)
{
    const int64_t key[] = {process->id, process->heap};
    const struct heap_process *known = table_find(&snapshot->by_process, key, sizeof key);
    return known && known->has_ended;
}

/* What the site holds in the processes that still run at the time of `snapshot`. */
static int64_t running_bytes(const struct heap_snapshot *snapshot, const struct heap_site *site)
{
    int64_t bytes = site->bytes;
    VECTOR_EACH(share, &site->shares)
        bytes -= has_ended_by(snapshot, (*share)->process) ? (*share)->bytes : 0;
    return bytes;
}

void heap_snapshot_count_rises(struct heap_snapshot *snapshot, const struct heap_snapshot *before, bool ends_interval)
{
    snapshot->intervals = before->intervals + ends_interval;
    VECTOR_EACH(site, &snapshot->sites) {
        SCOPED(text_free) struct text key = {0};
        make_key(*site, &key);
        const struct heap_site *old = table_find(&before->by_stack, key.bytes, key.length);
        bool has_risen = (!old && !snapshot->has_processes) ||
                         running_bytes(snapshot, *site) > (old ? running_bytes(snapshot, old) : 0);
        (*site)->rises = (old ? old->rises : 0) + (ends_interval && has_risen);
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

/* Leaves out the processes that have ended by `latest`. */
static void add_sites(struct heap_snapshot *out, const struct heap_snapshot *from, int64_t sign,
                      const struct heap_snapshot *latest)
{
    VECTOR_EACH(each, &from->sites) {
        const struct heap_site *site = *each;
        int64_t rises = sign > 0 ? site->rises : 0;
        if (!out->has_processes)
            heap_snapshot_add(
                out,
                &(struct heap_site){site->frames, site->is_mapping, sign * site->bytes, sign * site->blocks, rises},
                NULL);
        VECTOR_EACH(share, &site->shares)
            if (out->has_processes && !has_ended_by(latest, (*share)->process))
                heap_snapshot_add(out,
                                  &(struct heap_site){site->frames, site->is_mapping, sign * (*share)->bytes,
                                                      sign * (*share)->blocks, rises},
                                  (*share)->process);
    }
}

/* Two runs of a command that have both ended have no process in common, and are compared whole. */
static bool are_of_ended_runs(const struct heap_snapshot *after, const struct heap_snapshot *before)
{
    VECTOR_EACH(process, &after->processes)
        if (!(*process)->has_ended)
            return false;
    VECTOR_EACH(process, &before->processes)
        if (has_ended_by(after, *process))
            return false;
    return before->processes.count;
}

void heap_snapshot_subtract(const struct heap_snapshot *after, const struct heap_snapshot *before,
                            struct heap_snapshot *out)
{
    /* What either missed makes the difference inexact. */
    *out =
        (struct heap_snapshot){.subject = after->subject,
                               .is_growth = true,
                               .has_processes = after->has_processes && (before->has_processes || !before->sites.count),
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
    const struct heap_snapshot *latest = are_of_ended_runs(after, before) ? &(struct heap_snapshot){0} : after;
    add_sites(out, after, 1, latest);
    add_sites(out, before, -1, latest);
    heap_snapshot_finish(out);
}

/* Two runs of one process each are of the same heap, whatever its id. */
static const struct census *find_heap(const struct censuses *heaps, const struct census *like, size_t peers)
{
    VECTOR_EACH(each, heaps)
        if ((*each)->process == like->process || (heaps->count == 1 && peers == 1))
            return *each;
    return NULL;
}

void heap_snapshot_subtract_managed(const struct heap_snapshot *after, const struct heap_snapshot *before,
                                    struct heap_snapshot *out)
{
    static const struct census absent = {.problem = "only one of the snapshots has it"};
    VECTOR_EACH(each, &after->managed)
        VECTOR_PUSH(
            &out->arena, &out->managed_growth,
            census_subtract(*each, find_heap(&before->managed, *each, after->managed.count) ?: &absent, &out->arena));
    for (size_t index = 0; !after->managed.count && index < before->managed.count; index++)
        VECTOR_PUSH(&out->arena, &out->managed_growth,
                    census_subtract(before->managed.items[index], &absent, &out->arena));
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

static void add_path(const struct heap_site *site, int64_t bytes, struct path *path, struct profile *out)
{
    if (site->frames.is_cut)
        path = profile_step(out, path, routines_intern(&out->routines, ROUTINE_USER, "", CUT_TOO_DEEP));
    for (size_t index = site->frames.count; index--;) {
        const struct heap_frame *frame = &site->frames.items[index];
        const struct routine *routine = routines_intern(&out->routines, ROUTINE_USER, frame->module ?: "",
                                                        frame->function ?: frame->stand_in ?: "[unknown]");
        routines_add_source(&out->routines, routine, frame->file, frame->declared_line);
        path = profile_step(out, path, routine);
    }
    if (site->is_mapping || !site->frames.count)
        path = profile_step(
            out, path, routines_intern(&out->routines, ROUTINE_LABEL, "", site->is_mapping ? "mmap" : "[no stack]"));
    path->self += bytes;
}

static struct path *step(struct profile *profile, struct path *path, enum routine_kind kind, const char *name)
{
    return profile_step(profile, path, routines_intern(&profile->routines, kind, "", name));
}

/* The growth of a type is shared out among its holders, the largest first. */
static void add_managed(const struct census *growth, struct profile *out)
{
    struct path *top =
        step(out, out->has_processes ? profile_process(out, growth->process, growth->runtime) : &out->root,
             ROUTINE_LABEL, "managed heap");
    VECTOR_EACH(type, &growth->types) {
        uint64_t left = type->reachable.bytes > 0 ? type->reachable.bytes : 0;
        VECTOR_EACH(holder, &type->holders) {
            struct path *path = step(out, top, ROUTINE_LABEL, holder->root);
            path = *holder->chain ? step(out, path, ROUTINE_LABEL, holder->chain) : path;
            uint64_t bytes = smaller(holder->amount.bytes, left);
            step(out, path, ROUTINE_USER, type->name)->self += bytes;
            left -= bytes;
        }
        step(out, step(out, top, ROUTINE_LABEL, "other holders"), ROUTINE_USER, type->name)->self += left;
    }
}

void heap_snapshot_profile(const struct heap_snapshot *snapshot, struct profile *out)
{
    out->unit = "bytes";
    out->has_processes = snapshot->has_processes;
    VECTOR_EACH(site, &snapshot->sites) {
        if (!snapshot->has_processes && (*site)->bytes > 0)
            add_path(*site, (*site)->bytes, &out->root, out);
        VECTOR_EACH(share, &(*site)->shares)
            if ((*share)->bytes > 0)
                add_path(*site, (*share)->bytes, profile_process(out, (*share)->process->id, (*share)->process->name),
                         out);
    }
    VECTOR_EACH(growth, &snapshot->managed_growth)
        add_managed(*growth, out);
    profile_finish(out);
}
