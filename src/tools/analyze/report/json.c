/* An analysis as JSON. */
#include "tools/analyze/report/report.h"

#include "arch/dwarf_registers.h"
#include "output/json/json.h"
#include "tools/analyze/report/frames.h"
#include "tools/analyze/report/goroutines.h"
#include "tools/analyze/report/wording.h"

enum { FORMAT_VERSION = 1 };

static void add_excerpt(struct json *json, const char *key, const struct excerpt *excerpt, bool has_addresses)
{
    json_open_array(json, key);
    VECTOR_EACH(line, excerpt) {
        json_open_object(json, NULL);
        if (has_addresses)
            json_address(json, "address", line->position);
        else
            json_integer(json, "line", (int64_t)line->position);
        json_string(json, "text", line->text);
        json_boolean(json, "current", line->is_current);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_exceptions(struct json *json, const struct analysis *analysis)
{
    json_open_array(json, "exceptions");
    VECTOR_EACH(each, &analysis->exceptions) {
        json_open_object(json, NULL);
        json_string(json, "type", each->exception->type);
        json_string(json, "message", each->exception->message);
        report_backtrace_json(json, &each->backtrace);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_crash(struct json *json, const struct analysis *analysis)
{
    const struct crash *crash = &analysis->crash;
    const struct waiter *waiter = analysis->graph.waiters.items[0];
    json_open_object(json, "crash");
    json_integer(json, "thread", waiter->thread->id);
    json_string(json, "signal",
                crash->signal.si_signo ? crash_signal_name(&analysis->snapshot->arena, crash->signal.si_signo) : NULL);
    json_integer(json, "code", crash->signal.si_code);
    json_boolean(json, "handled", crash->was_handled);
    if (crash->has_address)
        json_address(json, "address", crash->address);
    json_string(json, "message", crash->message ? crash->message : crash->exception.what);
    json_string(json, "location", crash->panic.location);
    json_string(json, "exception", crash->managed.exception ? crash->managed.exception->type : crash->exception.type);
    if (analysis->exceptions.count)
        add_exceptions(json, analysis);
    if (crash->has_death)
        report_go_death_json(&crash->death, json);
    if (analysis->blamed)
        json_integer(json, "frame", (int64_t)analysis->blamed->number);
    add_excerpt(json, "source", &analysis->source, false);
    add_excerpt(json, "instructions", &analysis->instructions, true);
    json_open_object(json, "registers");
    const struct registers *registers = &waiter->stack.items[crash->frame].registers;
    for (size_t number = 0; number < DWARF_REGISTERS; number++)
        if (registers_have(registers, number))
            json_address(json, dwarf_register_name(number), registers->values[number]);
        else
            json_string(json, dwarf_register_name(number), NULL);
    json_close_object(json);
    json_close_object(json);
}

static void add_event(struct json *json, const char *key, const struct block_event *event)
{
    json_open_object(json, key);
    json_integer(json, "thread", event->thread);
    report_backtrace_json(json, &event->backtrace);
    json_close_object(json);
}

static void add_block(struct json *json, const struct guard_finding *finding)
{
    json_open_object(json, "block");
    json_address(json, "address", finding->start);
    json_integer(json, "size", (int64_t)finding->size);
    json_integer(json, "offset", finding->offset);
    json_boolean(json, "found_later", finding->is_deferred);
    add_event(json, "allocated", &finding->allocation);
    if (finding->release.thread)
        add_event(json, "freed", &finding->release);
    json_close_object(json);
}

static void add_ids(struct json *json, const char *key, const struct waiters *waiters)
{
    json_open_array(json, key);
    VECTOR_EACH(waiter, waiters)
        json_integer(json, NULL, (*waiter)->thread->id);
    json_close_array(json);
}

static void add_group(struct json *json, const struct group *group)
{
    json_open_object(json, NULL);
    add_ids(json, "threads", &group->members);
    json_boolean(json, "complete", group->members.items[0]->stack.end == STACK_COMPLETE);
    report_backtrace_json(json, &group->backtrace);
    json_close_object(json);
}

static void add_thread(struct json *json, const struct analysis *analysis, const struct waiter *waiter)
{
    json_open_object(json, NULL);
    json_integer(json, "id", waiter->thread->id);
    json_integer(json, "process", waiter->snapshot->id);
    const char *name = waiter->managed && waiter->managed->name ? waiter->managed->name : waiter->thread->name;
    json_string(json, "name", *name ? name : NULL);
    json_string(json, "place", analysis_group_of(analysis, waiter)->place);
    json_string(json, "wait", wait_key(waiter->wait.kind));
    json_string(json, "object", waiter->wait.object);
    json_boolean(json, "timed", waiter->wait.is_timed);
    add_ids(json, "owners", &waiter->owners);
    if (waiter->owner_is_dead)
        json_integer(json, "dead_owner", waiter->wait.owner == MANAGED_OWNER_ENDED ? 0 : waiter->wait.owner);
    json_boolean(json, "understood", judge_understands(waiter));
    json_boolean(json, "stuck", waiter->is_stuck);
    json_close_object(json);
}

static void add_module(struct json *json, const struct module_identity *identity)
{
    json_open_object(json, NULL);
    json_string(json, "name", identity->module->name);
    json_string(json, "path", identity->module->path);
    json_address(json, "start", identity->module->start);
    json_address(json, "end", identity->module->end);
    json_string(json, "build_id", identity->build_id);
    json_string(json, "file", wording_file_state(identity));
    json_string(json, "debug", wording_debug_state(identity));
    json_close_object(json);
}

void analysis_report_json(const struct analysis *analysis, struct text *out)
{
    struct json *json = &(struct json){.text = out};
    json_open_object(json, NULL);
    json_integer(json, "version", FORMAT_VERSION);
    json_string(json, "verdict", verdict_key(analysis->verdict));
    json_string(json, "summary", analysis->sentence);
    json_string(json, "signature", analysis->signature);
    json_integer(json, "process", analysis->snapshot->id);
    json_string(json, "command", analysis->snapshot->command);
    if (analysis->has_crashed)
        add_crash(json, analysis);
    if (analysis->finding.has_block)
        add_block(json, &analysis->finding);
    add_ids(json, "chain", &analysis->graph.judgement.chain);
    json_open_array(json, "threads");
    VECTOR_EACH(waiter, &analysis->graph.waiters)
        add_thread(json, analysis, *waiter);
    json_close_array(json);
    json_open_array(json, "stacks");
    VECTOR_EACH(group, &analysis->groups)
        add_group(json, *group);
    json_close_array(json);
    if (analysis->tasks)
        report_goroutines_json(analysis, json);
    json_open_array(json, "modules");
    VECTOR_EACH(identity, &analysis->snapshot->identities)
        add_module(json, identity);
    json_close_array(json);
    json_open_array(json, "missing");
    VECTOR_EACH(problem, &analysis->problems)
        json_string(json, NULL, *problem);
    json_close_array(json);
    json_close_object(json);
    text_add(out, "\n");
}
