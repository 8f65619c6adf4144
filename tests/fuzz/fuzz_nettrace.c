/* A stream of .NET's events, to Fathom's events and their lines of JSON.
 * With --seed, this writes a stream that has one of each kind. */
#include "fuzz.h"

#include "base/file.h"
#include "managed/dotnet/event_decoder.h"
#include "tools/events/log.h"

#include <json.h>
#include <unistd.h>

enum { ALL_KINDS = (1 << EVENT_KINDS) - 1, PIECE = 100 };

static size_t taken;

static void take(__attribute__((unused)) void *context, const struct managed_event *event)
{
    struct event_log log = {.is_json = true};
    taken++;
    if (event->kind == EVENT_ALLOCATION)
        return;
    event_log_add(&log, event);
    struct json_object *parsed = json_tokener_parse(log.text.bytes);
    MUST_HOLD(parsed);
    json_object_put(parsed);
    text_free(&log.text);
}

static void lose(__attribute__((unused)) void *context, __attribute__((unused)) pid_t process,
                 __attribute__((unused)) uint64_t count)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct event_decoder decoder = {{take, lose}, ALL_KINDS, 1};
    struct nettrace trace = {event_decoder_take, &decoder};
    struct error *error = NULL;
    for (size_t at = 0; at < size && !error; at += PIECE)
        error = nettrace_feed(&trace, bytes + at, smaller(size - at, PIECE));
    error_free(error);
    nettrace_flush(&trace);
    nettrace_free(&trace);
    event_decoder_finish(&decoder);
    return 0;
}

static void add_object(struct text *out, const char *name, uint32_t version, struct text *contents)
{
    text_append(out, "\5\5\1", 3);
    text_append(out, (uint32_t[]){version, version, strlen(name)}, 3 * sizeof(uint32_t));
    text_format(out, "%s\6", name);
    if (!string_equals(name, "Trace")) {
        text_append(out, &(uint32_t){contents->length}, sizeof(uint32_t));
        text_repeat(out, '\0', -out->length % 4);
    }
    text_append(out, contents->bytes, contents->length);
    text_add(out, "\6");
    text_free(contents);
}

/* Each header has a type, a stack, a step of time and a size. */
static void add_events(struct text *out, bool are_types)
{
    static const char provider[] = "Microsoft-Windows-DotNETRuntime";
    static const uint32_t ids[] = {143, 9, 1, 204, 4, 2, 3, 13, 80, 292, 296, 291, 10};
    struct text block = {0};
    text_append(&block, (uint16_t[]){4, 1}, 4);
    for (uint32_t type = 1; type <= COUNT_OF(ids); type++) {
        SCOPED(text_free) struct text payload = {0};
        text_append(&payload, are_types ? &type : &(uint32_t){1}, sizeof type);
        for (size_t index = 0; are_types && index < sizeof provider; index++)
            text_append(&payload, &(uint16_t){(uint8_t)provider[index]}, 2);
        if (are_types)
            text_append(&payload, &ids[type - 1], sizeof *ids);
        else
            text_repeat(&payload, '\0', 116);
        text_append(&block, (uint8_t[]){0x89, are_types ? 0 : type, 1, 1, payload.length}, 5);
        text_append(&block, payload.bytes, payload.length);
    }
    add_object(out, are_types ? "MetadataBlock" : "EventBlock", 2, &block);
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    if (*count != 2 || !string_equals((*words)[1], "--seed"))
        return 0;
    static const char magic[] = "Nettrace\x14\0\0\0!FastSerialization.1";
    SCOPED(text_free) struct text seed = {0};
    struct text part = {0};
    text_append(&seed, magic, sizeof magic - 1);
    text_append(&part, (uint64_t[]){0, 0, 0, 1000000000, 8, 0}, 48);
    add_object(&seed, "Trace", 4, &part);
    add_events(&seed, true);
    text_append(&part, (uint32_t[]){1, 1, 8, 1, 0}, 20);
    add_object(&seed, "StackBlock", 2, &part);
    add_events(&seed, false);
    text_append(&part, (uint32_t[]){0, 0, 1, 0, 0, 20}, 24);
    add_object(&seed, "SPBlock", 2, &part);
    LLVMFuzzerTestOneInput((const uint8_t *)seed.bytes, seed.length);
    MUST_HOLD(taken >= 4);
    MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", seed.bytes, seed.length));
    exit(0);
}
