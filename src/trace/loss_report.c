#include "trace/loss_report.h"

enum { HOLDERS_NAMED = 5 };

static const struct drop_kind {
    const char *tag, *noun, *explanation;
    bool is_per_cpu;
} drop_kinds[RT_DROP_KINDS] = {
    [RT_DROP_RECORD] = {"DTRACEDROP_PRINCIPAL", "drop", "raise bufsize, or record less", true},
    [RT_DROP_AGGREGATION] = {"DTRACEDROP_AGGREGATION", "aggregation drop", "raise aggsize", true},
    [RT_DROP_VARIABLE] = {"DTRACEDROP_DYNAMIC", "dynamic variable drop",
                          "assign 0 to free a value, or raise dynvarsize"},
    [RT_DROP_SPECULATION] = {"DTRACEDROP_SPEC", "speculative drop", "raise specsize"},
    [RT_DROP_NO_SPECULATION] = {"DTRACEDROP_SPECUNAVAIL", "failed speculation",
                                "no speculative buffer was available: raise nspec"},
    [RT_DROP_BUSY_SPECULATION] = {"DTRACEDROP_SPECBUSY", "failed speculation",
                                  "the speculative buffers were busy: raise nspec"},
    [RT_DROP_FIRING] = {"DTRACEDROP_FIRING", "dropped firing",
                        "too many were under way on one CPU at once: enable fewer probes"},
    [RT_DROP_ABANDONED] =
        {"DTRACEDROP_FIRING", "dropped firing",
         "a thread died in a probe, or a signal handler jumped out of one: -x engine=kernel avoids that"},
    [RT_DROP_BARRED] =
        {"DTRACEDROP_FIRING", "dropped firing",
         "the process has forbidden itself what a probe needs, and fathom could not supply it: use -x engine=kernel"},
};

static const char *place_in_words(struct loss_report *loss_report, uint32_t index)
{
    if (!loss_report->places)
        loss_report->places = ARENA_ARRAY(&loss_report->arena, const char *, loss_report->compilation->places.count);
    if (index == 0)
        return "while reading its arguments";
    if (!loss_report->places[index]) {
        struct position position = place_position(loss_report->compilation->places.items[index]);
        loss_report->places[index] =
            arena_format(&loss_report->arena, "at %s:%u:%u", position.file, position.line, position.column);
    }
    return loss_report->places[index];
}

/* A process may have written the number. */
static void add_label(const struct program *program, uint64_t number, struct text *out)
{
    if (number < RT_FUNCTION_ARGUMENTS)
        text_format(out, "arg%u", (unsigned)number);
    else if (number - RT_FUNCTION_ARGUMENTS < program->source_values.count)
        text_add(out, program->source_values.items[number - RT_FUNCTION_ARGUMENTS].label);
}

static void describe_fault(const struct program *program, const struct fault *fault, struct text *out)
{
    switch (fault->kind) {
    case RT_FAULT_BAD_ADDRESS:
        text_format(out, "invalid address (0x%llx)", (unsigned long long)fault->value);
        if (fault->value >> 55 == (RT_POINTER_BASE | RT_POINTER_TO_BLOCK) >> 55)
            text_add(out, " outside this firing's scratch memory");
        break;
    case RT_FAULT_DIVISION:
        text_add(out, "divide-by-zero");
        break;
    case RT_FAULT_NO_ALLOCA_ROOM:
        text_format(out, "out of scratch space (%llu more bytes: raise scratchsize)", (unsigned long long)fault->value);
        break;
    case RT_FAULT_BAD_STACK:
        text_format(out, "bad stack (the code at 0x%llx is new, and has no unwind table yet)",
                    (unsigned long long)fault->value);
        break;
    case RT_FAULT_BAD_INDEX:
        text_format(out, "index out of bounds (%lld)", (long long)fault->value);
        break;
    case RT_FAULT_OPTIMISED_OUT:
        add_label(program, fault->value, out);
        text_add(out, " is optimised out");
        break;
    case RT_FAULT_NO_ADDRESS:
        add_label(program, fault->value, out);
        text_add(out, " is not in memory, and has no address");
        break;
    case RT_FAULT_VECTOR_REGISTER:
        add_label(program, fault->value, out);
        text_add(out, " is in a vector register, which only the process engine can read");
        break;
    case RT_FAULT_OTHER_PROGRAM:
        text_format(out, "the variable at 0x%llx is not in this process's memory", (unsigned long long)fault->value);
        break;
    case RT_FAULT_NO_INTEGER:
        text_add(out, "floating-point number out of range");
        break;
    default:
        text_format(out, "illegal operation (on %lld)", (long long)fault->value);
    }
}

static void count_losses(const struct loss_report *loss_report, const char *tag, uint64_t count)
{
    const struct trace_observer *observer = loss_report->observer;
    *loss_report->losses += count;
    if (count && observer && observer->loss)
        observer->loss(observer->context, tag, count);
}

void loss_report_tell_fault(struct loss_report *loss_report, const struct fault *fault)
{
    SCOPED(text_free) struct text what = {0};
    const struct probe_name *name = &fault->probe->name;
    count_losses(loss_report, NULL, 1);
    describe_fault(loss_report->compilation->program, fault, &what);
    text_format(&what, " %s", place_in_words(loss_report, fault->place));
    report_error(loss_report->report, fault->probe, fault->timestamp, text_string(&what));
    warn_user(&loss_report->warner, "error on enabled probe (ID %u: %s:%s:%s:%s): %s", fault->probe->id, name->provider,
              name->module, name->function, name->name, text_string(&what));
}

static const char *variable_name(const struct compilation *compilation, size_t index)
{
    if (index < compilation->program->variables.count)
        return compilation->program->variables.items[index]->name;
    return index == compilation->storage.virtual_time_variable ? "vtimestamp" : "threads with self-> arrays";
}

static void describe_holders(const struct loss_report *loss_report, struct text *out)
{
    size_t count = loss_report->compilation->storage.virtual_time_variable + 1;
    SCOPED(memory_release) uint64_t *values = memory_allocate(count, sizeof *values);
    VECTOR_EACH(engine, loss_report->engines)
        (*engine)->operations->count_values(*engine, values);
    for (size_t rank = 0; rank < HOLDERS_NAMED; rank++) {
        size_t most = 0;
        for (size_t index = 1; index < count; index++)
            most = values[index] > values[most] ? index : most;
        if (values[most] == 0)
            break;
        text_format(out, "%s %s (%llu value%s)", rank ? "," : "; the space is held by",
                    variable_name(loss_report->compilation, most), (unsigned long long)values[most],
                    values[most] == 1 ? "" : "s");
        values[most] = 0;
    }
}

static void tell(const struct loss_report *loss_report, const struct drop_kind *kind, uint64_t count, unsigned cpu)
{
    SCOPED(text_free) struct text message = {0};
    if (count == 0)
        return;
    count_losses(loss_report, kind->tag, count);
    if (loss_report->compilation->program->options->droptags)
        text_format(&message, "[%s] ", kind->tag);
    text_format(&message, "%llu %s%s", (unsigned long long)count, kind->noun, count == 1 ? "" : "s");
    if (kind->is_per_cpu)
        text_format(&message, " on CPU %u", cpu);
    if (kind == &drop_kinds[RT_DROP_VARIABLE])
        describe_holders(loss_report, &message);
    text_format(&message, "; %s", kind->explanation);
    report_drop(loss_report->report, kind->tag, count, kind->is_per_cpu ? (int)cpu : -1, text_string(&message));
    warn_user(&loss_report->warner, "%s", text_string(&message));
}

static void tell_throttled(struct loss_report *loss_report)
{
    static const struct drop_kind kind = {"DTRACEDROP_THROTTLE", "throttled firing",
                                          "sample less often, or raise kernel.perf_event_max_sample_rate"};
    VECTOR_EACH(engine, loss_report->engines)
        tell(loss_report, &kind, __atomic_exchange_n(&(*engine)->throttled, 0, __ATOMIC_RELAXED), 0);
}

static void tell_overflows(struct loss_report *loss_report)
{
    const struct program *program = loss_report->compilation->program;
    VECTOR_EACH(aggregation, &program->aggregations) {
        uint64_t count = aggregates_take_overflow(report_aggregates(loss_report->report), *aggregation);
        if (!count)
            continue;
        SCOPED(text_free) struct text advice = {0};
        text_format(&advice,
                    "%s has room for %llu keys, and the values of others go to its " OVERFLOW_LABEL
                    " row: raise aggkeys, or free keys with trunc()",
                    (*aggregation)->name, (unsigned long long)(program->options->aggkeys ?: DEFAULT_KEYS));
        tell(loss_report, &(struct drop_kind){"DTRACEDROP_KEY", "key drop", advice.bytes}, count, 0);
    }
}

void loss_report_tell_drops(struct loss_report *loss_report)
{
    uint64_t told = loss_report->missed;
    loss_report->missed = 0;
    VECTOR_EACH(engine, loss_report->engines)
        loss_report->missed += (*engine)->operations->count_missed(*engine);

    for (enum rt_drop kind = 0; kind < RT_DROP_KINDS; kind++) {
        uint64_t total = kind == RT_DROP_FIRING ? loss_report->missed - told : 0;
        for (size_t lane = 0; lane < consumer_lane_count(loss_report->consumer); lane++) {
            uint64_t count = consumer_take_drops(loss_report->consumer, lane, kind);
            if (drop_kinds[kind].is_per_cpu)
                tell(loss_report, &drop_kinds[kind], count, consumer_lane_cpu(loss_report->consumer, lane));
            else
                total += count;
        }
        tell(loss_report, &drop_kinds[kind], total, 0);
    }
    tell_throttled(loss_report);
    tell_overflows(loss_report);
    uint64_t damage = consumer_take_damage(loss_report->consumer);
    count_losses(loss_report, "damage", damage);
    if (damage)
        report_drop(loss_report->report, "damage", damage, -1, "records were lost in damaged parts of a buffer");
    if (damage)
        warn_user(&loss_report->warner,
                  "lost records in %llu damaged part%s of a buffer: the traced process wrote there, or died in a probe",
                  (unsigned long long)damage, damage == 1 ? "" : "s");
}

void loss_report_free(struct loss_report *loss_report)
{
    arena_free(&loss_report->arena);
}
