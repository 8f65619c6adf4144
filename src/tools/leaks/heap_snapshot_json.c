/* The stored form of a heap snapshot, both ways. docs/heap.md describes it. */
#include "tools/leaks/heap_snapshot.h"

#include "base/path.h"
#include "tools/heap/census_json.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>

enum { VERSION_OF_ONE = 1, VERSION_OF_MANY, VERSION_OF_MANAGED, MOST_HEAPS = 1 << 12, LARGEST_FILE = 1 << 30 };

static const char snapshot_format[] = "fathom-heap-snapshot";

static void write_processes(struct json *json, const struct heap_snapshot *snapshot)
{
    json_open_array(json, "processes");
    VECTOR_EACH(process, &snapshot->processes) {
        json_open_object(json, NULL);
        json_integer(json, "pid", (*process)->id);
        json_integer(json, "heap", (*process)->heap);
        json_string(json, "command", (*process)->name);
        json_boolean(json, "ended", (*process)->has_ended);
        json_integer(json, "bytes", (*process)->bytes);
        json_integer(json, "blocks", (*process)->blocks);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_shares(struct json *json, const struct heap_site *site)
{
    json_open_array(json, "shares");
    VECTOR_EACH(share, &site->shares) {
        json_open_object(json, NULL);
        json_integer(json, "process", (int64_t)(*share)->process->position);
        json_integer(json, "pid", (*share)->process->id);
        json_integer(json, "bytes", (*share)->bytes);
        json_integer(json, "blocks", (*share)->blocks);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_site(struct json *json, const struct heap_site *site)
{
    json_open_object(json, NULL);
    json_string(json, "kind", site->is_mapping ? "mmap" : "heap");
    json_integer(json, "bytes", site->bytes);
    json_integer(json, "blocks", site->blocks);
    json_integer(json, "rises", site->rises);
    if (site->shares.count)
        write_shares(json, site);
    if (site->frames.is_cut)
        json_boolean(json, "cut", true);
    json_open_array(json, "frames");
    VECTOR_EACH(frame, &site->frames) {
        json_open_object(json, NULL);
        json_string(json, "module", frame->module);
        json_address(json, "offset", frame->offset);
        json_string(json, "function", frame->function);
        json_string(json, "file", frame->file);
        json_integer(json, "line", frame->line);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_censuses(struct json *json, const char *key, const struct censuses *censuses)
{
    if (!censuses->count)
        return;
    json_open_array(json, key);
    VECTOR_EACH(census, censuses) {
        json_open_object(json, NULL);
        census_json_write(json, *census);
        json_close_object(json);
    }
    json_close_array(json);
}

/* It has the lowest version that can hold it. */
void heap_snapshot_json(const struct heap_snapshot *snapshot, struct text *out)
{
    struct json *json = &(struct json){.text = out};
    struct heap_site total = heap_snapshot_total(snapshot);
    json_open_object(json, NULL);
    json_string(json, "format", snapshot->is_growth ? "fathom-heap-growth" : snapshot_format);
    json_integer(json, "version",
                 snapshot->managed_growth.count ? VERSION_OF_MANAGED
                 : snapshot->has_processes      ? VERSION_OF_MANY
                                                : VERSION_OF_ONE);
    json_string(json, "subject", snapshot->subject);
    if (snapshot->is_growth)
        json_integer(json, "since_ms", snapshot->since);
    json_integer(json, "time_ms", snapshot->time);
    json_integer(json, "intervals", snapshot->intervals);
    json_integer(json, "bytes", total.bytes);
    json_integer(json, "blocks", total.blocks);
    json_integer(json, "missed_bytes", snapshot->missed_bytes);
    json_integer(json, "missed_blocks", snapshot->missed_blocks);
    json_integer(json, "losses", snapshot->losses);
    json_integer(json, "sample", snapshot->sample);
    json_integer(json, "calls", snapshot->calls);
    json_integer(json, "results", snapshot->results);
    json_integer(json, "unseen_bytes", snapshot->unseen_bytes);
    json_integer(json, "unseen_blocks", snapshot->unseen_blocks);
    census_json_write_strings(json, "gaps", &snapshot->gaps);
    write_censuses(json, "managed", &snapshot->managed);
    write_censuses(json, "managed_growth", &snapshot->managed_growth);
    if (snapshot->has_processes)
        write_processes(json, snapshot);
    json_open_array(json, "stacks");
    VECTOR_EACH(site, &snapshot->sites)
        write_site(json, *site);
    json_close_array(json);
    json_close_object(json);
    text_add(out, "\n");
}

static struct heap_site read_site(struct stored_reader *reader, struct json_object *object)
{
    struct heap_site site = {.is_mapping = string_equals(stored_string(reader, object, "kind") ?: "", "mmap"),
                             .bytes = stored_amount(reader, object, "bytes"),
                             .blocks = stored_amount(reader, object, "blocks"),
                             .rises = stored_amount(reader, object, "rises")};
    site.frames.is_cut = json_object_get_boolean(json_object_object_get(object, "cut"));
    struct json_object *frames = stored_member(reader, object, "frames", json_type_array);
    for (size_t index = 0; frames && index < json_object_array_length(frames); index++) {
        struct json_object *frame = json_object_array_get_idx(frames, index);
        VECTOR_PUSH(reader->arena, &site.frames,
                    (struct heap_frame){stored_string(reader, frame, "module"),
                                        stored_string(reader, frame, "function"), stored_string(reader, frame, "file"),
                                        strtoull(stored_string(reader, frame, "offset") ?: "", NULL, 16),
                                        (int)stored_amount(reader, frame, "line")});
    }
    return site;
}

static void read_processes(struct stored_reader *reader, struct json_object *root, struct heap_snapshot *out)
{
    struct json_object *processes = stored_member(reader, root, "processes", json_type_array);
    for (size_t index = 0; processes && index < json_object_array_length(processes); index++) {
        struct json_object *each = json_object_array_get_idx(processes, index);
        heap_snapshot_add_process(
            out,
            &(struct heap_process){(pid_t)smaller(stored_amount(reader, each, "pid"), INT32_MAX),
                                   stored_amount(reader, each, "heap"), stored_string(reader, each, "command") ?: "",
                                   json_object_get_boolean(stored_member(reader, each, "ended", json_type_boolean))});
        if (out->processes.count != index + 1)
            stored_fail(reader, "processes");
    }
}

/* They must add up to the site's own amounts. */
static void read_shares(struct stored_reader *reader, struct json_object *object, struct heap_site site,
                        struct heap_snapshot *out)
{
    struct json_object *shares = stored_member(reader, object, "shares", json_type_array);
    struct heap_site part = site;
    for (size_t index = 0; shares && index < json_object_array_length(shares); index++) {
        struct json_object *each = json_object_array_get_idx(shares, index);
        size_t position = stored_amount(reader, each, "process");
        site.bytes -= part.bytes = stored_amount(reader, each, "bytes");
        site.blocks -= part.blocks = stored_amount(reader, each, "blocks");
        if (position >= out->processes.count || site.bytes < 0 || site.blocks < 0) {
            stored_fail(reader, "shares");
            return;
        }
        heap_snapshot_add(out, &part, out->processes.items[position]);
    }
    if (site.bytes || site.blocks)
        stored_fail(reader, "shares");
}

/* A snapshot has either all of these keys or none. */
static void read_checks(struct stored_reader *reader, struct json_object *root, struct heap_snapshot *out)
{
    if (!json_object_object_get_ex(root, "calls", NULL))
        return;
    out->sample = stored_amount(reader, root, "sample");
    out->calls = stored_amount(reader, root, "calls");
    out->results = stored_amount(reader, root, "results");
    out->unseen_bytes = stored_amount(reader, root, "unseen_bytes");
    out->unseen_blocks = stored_amount(reader, root, "unseen_blocks");
    out->gaps = stored_strings(reader, root, "gaps");
}

static struct error *read_snapshot(struct json_object *root, struct heap_snapshot *out)
{
    struct stored_reader *reader = &(struct stored_reader){&out->arena};
    if (!string_equals(stored_string(reader, root, "format") ?: "", snapshot_format))
        return error_new("it is not a heap snapshot; make one with fathom leaks --save");
    int64_t version = stored_amount(reader, root, "version");
    if (version < VERSION_OF_ONE || version > VERSION_OF_MANAGED)
        return error_new("it is of version %" PRId64 ", and this program reads versions %d to %d", version,
                         VERSION_OF_ONE, VERSION_OF_MANAGED);
    struct json_object *heaps =
        version == VERSION_OF_MANAGED ? stored_member(reader, root, "managed", json_type_array) : NULL;
    if (heaps && json_object_array_length(heaps) > MOST_HEAPS)
        return error_new("it has more than %d managed heaps", MOST_HEAPS);
    for (size_t index = 0; heaps && index < json_object_array_length(heaps); index++)
        VECTOR_PUSH(&out->arena, &out->managed, census_json_read(reader, json_object_array_get_idx(heaps, index)));
    out->has_processes = version == VERSION_OF_MANY || (heaps && json_object_object_get_ex(root, "processes", NULL));
    if (out->has_processes)
        read_processes(reader, root, out);
    out->subject = stored_string(reader, root, "subject") ?: "";
    out->time = stored_amount(reader, root, "time_ms");
    out->intervals = stored_amount(reader, root, "intervals");
    out->missed_bytes = stored_amount(reader, root, "missed_bytes");
    out->missed_blocks = stored_amount(reader, root, "missed_blocks");
    out->losses = stored_amount(reader, root, "losses");
    read_checks(reader, root, out);
    struct json_object *sites = stored_member(reader, root, "stacks", json_type_array);
    int64_t sum = 0;
    for (size_t index = 0; sites && index < json_object_array_length(sites); index++) {
        struct heap_site site = read_site(reader, json_object_array_get_idx(sites, index));
        sum += site.bytes + site.blocks;
        if (sum > HEAP_LARGEST_AMOUNT)
            return error_new("its stacks hold more than any process can");
        if (out->has_processes)
            read_shares(reader, json_object_array_get_idx(sites, index), site, out);
        else
            heap_snapshot_add(out, &site, NULL);
    }
    heap_snapshot_finish(out);
    return reader->bad_key ? error_new("\"%s\" is missing or wrong", reader->bad_key) : NULL;
}

struct error *heap_snapshot_load(const char *path, struct heap_snapshot *out)
{
    SCOPED(text_free) struct text text = {0};
    TRY(path_read(path, PATH_ANYONES, LARGEST_FILE, &text));
    enum json_tokener_error fault = json_tokener_success;
    struct json_object *root = json_tokener_parse_verbose(text_string(&text), &fault);
    struct error *error =
        fault ? error_new("it is not JSON: %s", json_tokener_error_desc(fault)) : read_snapshot(root, out);
    json_object_put(root);
    return error_prefix(error, "cannot read %s", path);
}
