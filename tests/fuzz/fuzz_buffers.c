/* A lane's records, aggregations and counters as a hostile process could leave them, through the consumer to text,
 * JSON and pictures. An input is a series of rounds. With --seed=FILE, this writes the round that buffers.d makes. */
#include "fuzz.h"

#include "base/embedded.h"
#include "consume/calls/stack_keys.h"
#include "output/pictures/formats.h"
#include "output/stack_export.h"
#include "target/symbols/symbolizer.h"
#include "trace/engine_choice.h"
#include "trace/loss_report.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <unistd.h>

extern const struct embedded_file fuzz_files[];

/* The bytes of the records, the entries and the slots follow it. */
struct round {
    uint16_t records, entries, slots;
    uint16_t choices;            /* those of the first round hold for all */
    uint64_t head_lie, used_lie; /* added to the true sizes */
    uint64_t drops[RT_DROP_KINDS];
};

enum { BUFFER_SIZE = 2048, TABLE_SIZE = 4096 };

static struct trace_request request;
static struct trace *trace;

/* The linker puts these in the place of the symbolizer's, since a forged record can name any process. */
__typeof__(symbolizer_find) __wrap_symbolizer_find, __wrap_symbolizer_find_source;

struct symbolic_address __wrap_symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    struct symbolic_address name = hostile_name(symbolizer, process, address);
    name.place_count = 0;
    return name;
}

struct symbolic_address __wrap_symbolizer_find_source(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    return hostile_name(symbolizer, process, address);
}

static void add_script(struct arena *arena, const char *text)
{
    VECTOR_PUSH(arena, &request.scripts, (struct script){NULL, text, strlen(text), FIELD_OF_NAME});
}

static uint8_t *table_of(const struct engine *engine, uint64_t lane)
{
    return engine->tables + (2 * lane + engine->control->generation) * engine->layout.table_stride;
}

static uint8_t *slots_of(const struct engine *engine, uint64_t lane)
{
    const struct layout *layout = &engine->layout;
    return engine->memory + layout_scratch(layout, lane, 0) + layout->slots_offset +
           engine->control->generation * layout->slots_size;
}

static void write_seed(const char *path)
{
    MUST_SUCCEED(trace_create_engines(trace, NULL));
    struct engine *engine = trace_first_engine(trace);
    const struct layout *layout = &engine->layout;
    MUST_SUCCEED(engine->operations->fire(engine, trace->plan.begin));
    FILE *file = fopen(path, "we");
    MUST_HOLD(file);
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        const struct round round = {((struct rt_lane *)(engine->memory + layout_lane(layout, lane)))->head,
                                    ((struct rt_table *)table_of(engine, lane))->used, layout->slots_size};
        if (!round.records)
            continue;
        MUST_HOLD(round.records <= BUFFER_SIZE);
        fwrite(&round, sizeof round, 1, file);
        fwrite(engine->buffers + lane * layout->buffer_stride, round.records, 1, file);
        fwrite(table_of(engine, lane) + layout_entries(layout), round.entries, 1, file);
        fwrite(slots_of(engine, lane), round.slots, 1, file);
    }
    MUST_HOLD(ftell(file) > 0 && fclose(file) == 0);
    trace_close(trace);
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    static struct arena arena;
    const char *seed = *count == 2 && string_starts_with((*words)[1], "--seed=") ? strchr((*words)[1], '=') + 1 : NULL;
    request = (struct trace_request){options_default(), .program_name = "fuzz", .warner = {ignore_warning}};
    request.options.engine = ENGINE_PROCESS;
    request.options.specsize = 256;
    add_script(&arena, embedded_text(fuzz_files, "buffers.d"));
    if (!seed) /* for flowindent; they are never attached */
        add_script(&arena, "syscall::read:entry, syscall::read:return { stack(3); @kernel[stack(2)] = count(); }");
    MUST_SUCCEED(trace_open(&request, &trace));
    MUST_SUCCEED(trace_compile(trace, NULL));
    if (!seed)
        return 0;
    write_seed(seed);
    exit(0);
}

static uint64_t count_missed(struct engine *engine)
{
    (void)engine;
    return 0;
}

static void count_values(struct engine *engine, uint64_t *counts)
{
    (void)engine;
    counts[0]++;
}

/* One lane, with each part a block of its own, so that the sanitizer knows their bounds. */
static struct engine make_engine(enum buffer_policy policy, struct arena *arena)
{
    static const struct engine_operations operations = {.count_missed = count_missed, .count_values = count_values};
    struct engine engine = {&operations};
    struct layout *layout = &engine.layout;
    MUST_SUCCEED(layout_plan(&trace->plan, &trace->plan.probes, &(struct layout_request){.lane_count = 1}, layout));
    layout->levels = 1;
    layout->lane_size = sizeof(struct rt_lane) + layout->scratch_size;
    layout->has_commands = false;
    layout_set_buffers(layout, BUFFER_SIZE);
    layout_set_tables(layout, TABLE_SIZE);
    layout->buffer_policy = policy;
    engine.memory = arena_allocate(arena, layout_lane(layout, 1), 1);
    engine.buffers = arena_allocate(arena, layout->buffer_stride, 1);
    engine.tables = arena_allocate(arena, layout->table_stride, 2);
    engine.control = (struct rt_control *)(engine.memory + RT_CONTROL);
    /* An odd number would only make the consumer wait out its patience. */
    ((struct rt_scratch *)(engine.memory + layout_scratch(layout, 0, 0)))->sequence = 2;
    return engine;
}

static void scribble(uint8_t *place, size_t room, struct cursor *input, size_t length)
{
    length = smaller(length, input->left);
    memcpy(place, cursor_take(input, length), smaller(length, room));
}

/* No mutation would find the stamps and trailers. One record without a stamp leaves the rest as they are. */
static void restamp(const struct engine *engine, uint64_t position, uint64_t length)
{
    uint64_t trailer = engine->layout.buffer_policy == BUFFER_RING ? sizeof(union rt_label) : 0;
    for (uint64_t end = position + length; position < end;) {
        union rt_label label;
        memcpy(&label, engine->buffers + position % BUFFER_SIZE, sizeof label);
        if (!label.stamp || !label.size)
            return;
        label.stamp = rt_stamp(position);
        memcpy(engine->buffers + position % BUFFER_SIZE, &label, sizeof label);
        memcpy(engine->buffers + (position + label.size) % BUFFER_SIZE, &label, trailer);
        position += smaller(label.size + trailer, end - position);
    }
}

static void play_round(const struct engine *engine, const struct round *round, struct cursor *input)
{
    const struct layout *layout = &engine->layout;
    struct rt_lane *lane = (struct rt_lane *)(engine->memory + layout_lane(layout, 0));
    uint64_t offset = lane->head % layout->buffer_size;
    scribble(engine->buffers + offset, layout->buffer_stride - offset, input, round->records);
    restamp(engine, lane->head, round->records);
    scribble(table_of(engine, 0) + layout_entries(layout), layout->table_stride - layout_entries(layout), input,
             round->entries);
    scribble(slots_of(engine, 0), layout->slots_size, input, round->slots);
    lane->head += round->records + round->head_lie;
    ((struct rt_table *)table_of(engine, 0))->used = round->entries + round->used_lie;
    memcpy(lane->drops, round->drops, sizeof lane->drops);
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    return report_firing(((struct loss_report *)context)->report, firing);
}

static struct error *on_fault(void *context, const struct fault *fault)
{
    TRY(report_flush(((struct loss_report *)context)->report));
    loss_report_tell_fault(context, fault);
    return NULL;
}

static void on_aggregate(void *context, const struct aggregate_delta *delta)
{
    report_aggregate(((struct loss_report *)context)->report, delta);
}

/* Takes a bit of `choices` for each, and leaves the rest. */
static struct options choose_options(unsigned *choices)
{
    struct options options = request.options;
    bool *const switches[] = {&options.json,    &options.quiet,   &options.flowindent, &options.rawbytes,
                              &options.agghist, &options.aggpack, &options.aggsortkey, &options.aggsortrev,
                              &options.utf8,    &options.lines,   &options.noresolve};
    for (size_t index = 0; index < COUNT_OF(switches); index++, *choices >>= 1)
        *switches[index] = *choices & 1;
    options.bufpolicy = *choices & 1 ? BUFFER_RING : BUFFER_SWITCH;
    *choices >>= 1;
    return options;
}

static void export_stacks(const struct report *report, const struct options *options, unsigned choice,
                          struct arena *arena)
{
    static const char *const paths[] = {".folded", ".dot", ".pprof", ".html"};
    const struct aggregations *aggregations = &trace->program->aggregations;
    const char *path = paths[choice % COUNT_OF(paths)];
    SCOPED(descriptor_close) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct stack_export export = {path, stack_format_of(path), nowhere, ARENA_ARRAY(arena, bool, aggregations->count)};
    VECTOR_EACH(aggregation, aggregations)
        export.takes[(*aggregation)->index] = aggregation_has_stack(*aggregation);
    MUST_SUCCEED(stack_export_write(&export, &(struct stack_source){aggregations, report_aggregates(report), options,
                                                                    report_namer(report), 1, request.warner}));
}

static void check_json_lines(int descriptor)
{
    SCOPED(text_free) struct text output = {0};
    MUST_SUCCEED(file_read_descriptor(descriptor, "the output", SIZE_MAX, &output));
    for (const char *line = output.bytes, *end = NULL; line < output.bytes + output.length; line = end + 1) {
        end = strchr(line, '\n');
        MUST_HOLD(end && is_json(line, end - line));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct round round;
    if (size < sizeof round)
        return 0;
    unsigned choices = ((const struct round *)memcpy(&round, bytes, sizeof round))->choices;
    struct options options = choose_options(&choices);
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int output = input_file(NULL, 0);
    struct engine engine = make_engine(options.bufpolicy, &arena);
    const struct engines engines = {&(struct engine *){&engine}, 1};
    uint64_t losses = 0;
    SCOPED(loss_report_free)
    struct loss_report loss_report = {&trace->compilation, &engines, NULL, request.warner, &losses};
    MUST_SUCCEED(report_create(&(struct report_setup){&options, &trace->program->aggregations, &trace->program->actions,
                                                      trace->host.processes, trace->host.symbolizer, trace->host.kernel,
                                                      arena_format(&arena, "/proc/self/fd/%d", output), request.warner},
                               &loss_report.report));
    loss_report.consumer = consumer_create(&trace->plan, &engines,
                                           (struct consumer_sink){on_firing, on_fault, on_aggregate, &loss_report});

    for (struct cursor input = cursor_over(bytes, size); input.left >= sizeof round;) {
        memcpy(&round, cursor_take(&input, sizeof round), sizeof round);
        play_round(&engine, &round, &input);
        MUST_SUCCEED(consumer_drain(loss_report.consumer, input.left < sizeof round, &(unsigned){0}));
        consumer_snapshot(loss_report.consumer, input.left < sizeof round);
        loss_report_tell_drops(&loss_report);
    }
    MUST_SUCCEED(report_finish(loss_report.report, losses));
    if (options.json)
        check_json_lines(output);
    else
        export_stacks(loss_report.report, &options, choices, &arena);
    consumer_destroy(loss_report.consumer);
    report_destroy(loss_report.report);
    return 0;
}
