#include "tools/analyze/report/goroutines.h"

#include "tools/analyze/report/frames.h"
#include "tools/analyze/report/go_wording.h"

/* These must never change. */
static const char *const wait_keys[] = {
    [GO_WAIT_NONE] = "none",       [GO_WAIT_SYSTEM_CALL] = "system-call", [GO_WAIT_C_CALL] = "c-call",
    [GO_WAIT_SLEEP] = "sleep",     [GO_WAIT_NETWORK] = "network",         [GO_WAIT_OTHER] = "other",
    [GO_WAIT_FOREVER] = "forever", [GO_WAIT_RECEIVE] = "receive",         [GO_WAIT_SEND] = "send",
    [GO_WAIT_SELECT] = "select",   [GO_WAIT_CONDITION] = "condition",     [GO_WAIT_GROUP] = "wait-group",
    [GO_WAIT_MUTEX] = "mutex",     [GO_WAIT_READ_LOCK] = "read-lock",     [GO_WAIT_WRITE_LOCK] = "write-lock",
};

static void add_unless_zero(struct json *json, const char *key, uint64_t value)
{
    if (value)
        json_unsigned(json, key, value);
    else
        json_string(json, key, NULL);
}

static void add_goroutine(struct json *json, const struct go_goroutine *goroutine)
{
    json_open_object(json, NULL);
    json_unsigned(json, "id", goroutine->at.id);
    add_unless_zero(json, "parent", goroutine->parent_id);
    add_unless_zero(json, "thread", goroutine->thread);
    json_boolean(json, "locked", goroutine->is_locked);
    json_boolean(json, "system", goroutine->group->is_system);
    json_string(json, "state", goroutine->group->state);
    json_string(json, "wait", wait_keys[goroutine->group->wait]);
    json_open_array(json, "objects");
    for (size_t index = 0; index < goroutine->object_count; index++)
        json_address(json, NULL, goroutine->objects[index]);
    json_close_array(json);
    add_unless_zero(json, "waited_ns", goroutine->waited);
    add_unless_zero(json, "estimate_ns", goroutine->estimate);
    json_boolean(json, "timed", goroutine->is_timed);
    json_boolean(json, "stuck", goroutine->is_stuck);
    add_unless_zero(json, "waits_on", goroutine->waits_on ? goroutine->waits_on->at.id : 0);
    json_unsigned(json, "stack", goroutine->group->index);
    json_close_object(json);
}

static void add_group(struct json *json, const struct analysis *analysis, const struct go_group *group)
{
    struct backtrace backtrace = backtrace_describe(analysis->snapshot, &group->stack, false);
    json_open_object(json, NULL);
    json_open_array(json, "goroutines");
    VECTOR_EACH(member, &group->members)
        json_unsigned(json, NULL, (*member)->at.id);
    json_close_array(json);
    json_string(json, "place", go_wording_place(analysis, &backtrace));
    json_boolean(json, "complete", group->stack.end == STACK_COMPLETE);
    report_backtrace_json(json, &backtrace);
    struct call creator;
    if (go_wording_creator(analysis, group, &creator))
        report_call_json(json, "created_by", &creator);
    json_close_object(json);
}

void report_goroutines_json(const struct analysis *analysis, struct json *json)
{
    json_open_array(json, "goroutines");
    VECTOR_EACH(goroutine, &analysis->go->goroutines)
        add_goroutine(json, goroutine);
    json_close_array(json);
    json_open_array(json, "goroutine_stacks");
    VECTOR_EACH(group, &analysis->go->groups)
        add_group(json, analysis, *group);
    json_close_array(json);
}

void report_go_death_json(const struct go_death *death, struct json *json)
{
    add_unless_zero(json, "goroutine", death->goroutine);
    json_open_array(json, "panics");
    VECTOR_EACH(panic, &death->panics) {
        json_open_object(json, NULL);
        json_string(json, "value", panic->value);
        json_string(json, "type", panic->type);
        json_boolean(json, "recovered", panic->was_recovered);
        json_close_object(json);
    }
    json_close_array(json);
}
