/* A heap snapshot as a report for people. */
#include "tools/leaks/heap_snapshot.h"

#include "output/escape.h"
#include "output/pictures/labels.h"
#include "tools/heap/census_text.h"
#include "tools/heap/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SUBJECT = 48, MOST_SHARES = 4 };

static void add_number(int64_t number, bool has_sign, struct text *out)
{
    text_add(out, heap_number(number, has_sign).text);
}

static void add_amount(const struct heap_site *site, bool has_sign, struct text *out)
{
    add_number(site->bytes, has_sign, out);
    text_add(out, " bytes in ");
    add_number(site->blocks, has_sign, out);
    text_format(out, " %s%s", site->is_mapping ? "mapping" : "block", llabs(site->blocks) == 1 ? "" : "s");
}

static void add_frame(const struct heap_frame *frame, struct text *out)
{
    if (frame->function)
        text_format(out, "    %s", frame->function);
    else if (frame->module)
        text_format(out, "    %s+0x%" PRIx64, frame->module, frame->offset);
    else
        text_format(out, "    0x%" PRIx64, frame->offset);
    if (frame->file)
        text_format(out, " at %s:%d", basename(frame->file), frame->line);
    if (frame->function && frame->module && (frame->offset || !frame->file))
        text_format(out, " in %s", frame->module);
    text_add(out, "\n");
}

static void add_holder(const struct heap_process *process, const struct heap_site *amount, bool has_sign,
                       struct text *out)
{
    text_add(out, "  ");
    label_add_name(out, process->name, "");
    text_format(out, " (pid %d%s): ", process->id, process->has_ended ? ", ended" : "");
    add_amount(amount, has_sign, out);
    text_add(out, "\n");
}

static void add_other_holders(size_t count, const struct heap_site *amount, bool has_sign, struct text *out)
{
    if (!count)
        return;
    text_format(out, "  %zu more process%s: ", count, count == 1 ? "" : "es");
    add_amount(amount, has_sign, out);
    text_add(out, "\n");
}

static void add_shares(const struct heap_site *site, size_t most, bool has_sign, struct text *out)
{
    struct heap_site rest = *site;
    size_t shown = smaller(most ?: SIZE_MAX, site->shares.count);
    for (size_t index = 0; index < shown; index++) {
        const struct heap_share *share = site->shares.items[index];
        add_holder(share->process, &(struct heap_site){{0}, site->is_mapping, share->bytes, share->blocks}, has_sign,
                   out);
        rest.bytes -= share->bytes;
        rest.blocks -= share->blocks;
    }
    add_other_holders(site->shares.count - shown, &rest, has_sign, out);
}

static void add_processes(const struct heap_snapshot *snapshot, size_t most, struct text *out)
{
    struct heap_site rest = {0};
    struct heap_site ended = {0};
    size_t count = 0;
    VECTOR_EACH(each, &snapshot->processes) {
        const struct heap_site amount = {.bytes = (*each)->bytes, .blocks = (*each)->blocks};
        ended.bytes += (*each)->has_ended ? amount.bytes : 0;
        ended.blocks += (*each)->has_ended ? amount.blocks : 0;
        if (!amount.bytes && !amount.blocks)
            continue;
        if (count++ < most || !most) {
            add_holder(*each, &amount, snapshot->is_growth, out);
        } else {
            rest.bytes += amount.bytes;
            rest.blocks += amount.blocks;
        }
    }
    add_other_holders(most && count > most ? count - most : 0, &rest, snapshot->is_growth, out);
    if (ended.blocks && !snapshot->is_growth) {
        text_add(out, "Of that, processes that have ended left ");
        add_amount(&ended, false, out);
        text_add(out, "\n");
    }
}

static void add_site(const struct heap_snapshot *snapshot, const struct heap_site *site, size_t most_shares,
                     struct text *out)
{
    text_add(out, "\n");
    add_amount(site, snapshot->is_growth, out);
    if (snapshot->intervals > 1 && site->rises)
        text_format(out, "; grew in %" PRId64 " of %" PRId64 " intervals", site->rises, snapshot->intervals);
    text_add(out, "\n");
    add_shares(site, most_shares, snapshot->is_growth, out);
    text_add(out, site->frames.count ? "" : "    [the stack was lost]\n");
    VECTOR_EACH(frame, &site->frames)
        add_frame(frame, out);
    text_add(out, site->frames.is_cut ? "    ...\n" : "");
}

static const char *short_subject(const struct heap_snapshot *snapshot, struct arena *arena)
{
    int shown = (int)smaller(strcspn(snapshot->subject, "\n"), LONGEST_SUBJECT);
    return arena_format(arena, "%.*s%s", shown, snapshot->subject, snapshot->subject[shown] ? "..." : "");
}

static void add_heading(const struct heap_snapshot *snapshot, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    text_format(out, "%s %s%s", snapshot->is_growth ? "Growth of" : "Outstanding in",
                snapshot->managed_growth.count ? "the native heap of " : "", short_subject(snapshot, &arena));
    if (snapshot->is_growth)
        text_format(out, " from %.1f s to", (double)snapshot->since / 1000);
    else
        text_add(out, " after");
    text_format(out, " %.1f s: ", (double)snapshot->time / 1000);
    struct heap_site total = heap_snapshot_total(snapshot);
    add_amount(&total, snapshot->is_growth, out);
    text_format(out, ", from %zu stack%s\n", snapshot->sites.count, snapshot->sites.count == 1 ? "" : "s");
}

static void add_native_limits(const struct heap_snapshot *snapshot, struct text *out)
{
    if (snapshot->sample) {
        text_add(out, "Estimated: one block was followed in about every ");
        add_number(snapshot->sample, false, out);
        text_add(out, " bytes\n");
    }
    struct heap_site no_room = {.bytes = snapshot->missed_bytes - snapshot->unseen_bytes,
                                .blocks = snapshot->missed_blocks - snapshot->unseen_blocks};
    if (no_room.blocks > 0) {
        text_add(out, "Incomplete: the table was full, and missed ");
        add_amount(&no_room, false, out);
        text_add(out, "; raise --blocks\n");
    }
    if (snapshot->unseen_blocks) {
        text_add(out, "Incomplete: missed ");
        add_amount(&(struct heap_site){.bytes = snapshot->unseen_bytes, .blocks = snapshot->unseen_blocks}, false, out);
        text_add(out, ", whose calls were seen but not their results\n");
    }
    VECTOR_EACH(gap, &snapshot->gaps)
        text_format(out, "Incomplete: %.*s\n", (int)strcspn(*gap, "\n"), *gap);
}

void heap_snapshot_limits(const struct heap_snapshot *snapshot, struct text *out)
{
    VECTOR_EACH(growth, &snapshot->managed_growth) {
        if ((*growth)->problem)
            heap_add_line(out, "The %s heap was not read: %s", (*growth)->runtime, (*growth)->problem);
        heap_add_gaps(out, &(*growth)->gaps);
    }
    add_native_limits(snapshot, out);
}

void heap_snapshot_text(const struct heap_snapshot *snapshot, size_t most_sites, struct text *out)
{
    VECTOR_EACH(growth, &snapshot->managed_growth) {
        SCOPED(arena_free) struct arena arena = {0};
        census_growth_text(*growth,
                           snapshot->has_processes ? arena_format(&arena, "pid %d", (*growth)->process)
                                                   : short_subject(snapshot, &arena),
                           most_sites, out);
        text_add(out, "\n");
    }
    SCOPED(text_free) struct text raw = {0};
    add_heading(snapshot, &raw);
    add_processes(snapshot, most_sites, &raw);
    add_native_limits(snapshot, &raw);
    if (snapshot->losses > snapshot->missed_blocks - snapshot->unseen_blocks)
        text_format(&raw, "Incomplete: there were %" PRId64 " drops and faults\n", snapshot->losses);
    struct heap_site rest = {0};
    size_t shown = 0;
    VECTOR_EACH(site, &snapshot->sites) {
        if ((*site)->bytes >= 0 && (!most_sites || shown < most_sites)) {
            add_site(snapshot, *site, most_sites ? MOST_SHARES : 0, &raw);
            shown++;
        } else {
            rest.bytes += (*site)->bytes;
            rest.blocks += (*site)->blocks;
        }
    }
    if (shown < snapshot->sites.count) {
        text_add(&raw, "\n");
        add_amount(&rest, snapshot->is_growth, &raw);
        text_format(&raw, " from the other stacks (%zu)\n", snapshot->sites.count - shown);
    }
    escape_for_terminal(out, raw.bytes, raw.length);
}
