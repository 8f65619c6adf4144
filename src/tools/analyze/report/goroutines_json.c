#include "tools/analyze/report/goroutines.h"

#include "tools/analyze/report/frames.h"
#include "tools/analyze/report/go_wording.h"

/* These must never change. */
static const char *const wait_keys[] = {
    [TASK_WAIT_NONE] = "none",       [TASK_WAIT_SYSTEM_CALL] = "system-call", [TASK_WAIT_C_CALL] = "c-call",
    [TASK_WAIT_SLEEP] = "sleep",     [TASK_WAIT_NETWORK] = "network",         [TASK_WAIT_OTHER] = "other",
    [TASK_WAIT_FOREVER] = "forever", [TASK_WAIT_RECEIVE] = "receive",         [TASK_WAIT_SEND] = "send",
    [TASK_WAIT_SELECT] = "select",   [TASK_WAIT_CONDITION] = "condition",     [TASK_WAIT_GROUP] = "wait-group",
    [TASK_WAIT_MUTEX] = "mutex",     [TASK_WAIT_READ_LOCK] = "read-lock",     [TASK_WAIT_WRITE_LOCK] = "write-lock",
};

static void add_unless_zero(struct json *json, const char *key, uint64_t value)
{
    if (value)
        json_unsigned(json, key, value);
    else
        json_string(json, key, NULL);
}

static void add_goroutine(struct json *json, const struct managed_task *goroutine)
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

static void add_group(struct json *json, const struct analysis *analysis, const struct task_group *group)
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
    VECTOR_EACH(goroutine, &analysis->tasks->tasks)
        add_goroutine(json, goroutine);
    json_close_array(json);
    json_open_array(json, "goroutine_stacks");
    VECTOR_EACH(group, &analysis->tasks->groups)
        add_group(json, analysis, *group);
    json_close_array(json);
}

void report_go_death_json(const struct managed_death *death, struct json *json)
{
    add_unless_zero(json, "goroutine", death->task);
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
