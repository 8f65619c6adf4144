/* Actions: the calls that record something, or that direct what is recorded. */
#include "lang/check/checker.h"

#include "base/text.h"
#include "lang/format.h"

#include <unistd.h>

enum { TRACEMEM_LIMIT = 1 << 20 };

struct action_rule {
    const char *name;
    struct node *(*check)(struct checker *checker, const struct syntax *call, const struct action_rule *rule);
    size_t least, most;
    enum action_kind kind;
    enum field_kind field;
    const char *tag; /* for an argument that should be an aggregation, or a number of frames */
};

static struct node *new_action(struct checker *checker, enum action_kind kind, struct place place)
{
    if (checker->state.commits)
        check_fail(checker, place, "D_DREC_COMM", "nothing can be recorded after commit(); use a clause of its own");
    checker->state.records = true;
    struct action *action = ARENA_NEW(checker->arena, struct action);
    *action = (struct action){.index = checker->program->actions.count, .kind = kind};
    VECTOR_PUSH(checker->arena, &checker->program->actions, action);
    struct node *node = node_new(checker, NODE_ACTION, &type_void, place);
    node->action = action;
    return node;
}

static struct action *action_of(struct checker *checker, const struct node *node)
{
    return checker->program->actions.items[node->action->index];
}

static struct field *add_field(struct checker *checker, struct node *node, struct node *value)
{
    struct fields *fields = &action_of(checker, node)->fields;
    value = convert_scalar(checker, value, type_shown(value->type));
    VECTOR_PUSH(checker->arena, &node->list, value);
    VECTOR_PUSH(checker->arena, fields, node_field(value));
    return &fields->items[fields->count - 1];
}

struct node *action_trace(struct checker *checker, struct node *value)
{
    struct node *node = new_action(checker, ACTION_TRACE, value->place);
    add_field(checker, node, value);
    return node;
}

static struct node *check_trace(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct node *value = check_expression(checker, call->list.items[0]);
    if (value->type == &type_dynamic)
        return check_fail(checker, value->place, "D_TRACE_DYN", "%s() cannot record %s%s", rule->name,
                          node_type_name(checker, value),
                          value->kind == NODE_AGGREGATION ? "; use printa()" : "; pick one of its members");
    if (type_kind(value->type) == TYPE_VOID || type_kind(value->type) == TYPE_FUNCTION)
        return check_fail(checker, value->place, "D_TRACE_VOID", "this has no value for %s() to record", rule->name);
    return action_trace(checker, value);
}

/* The first `size` bytes at `pointer`. */
static struct node *memory_at(struct checker *checker, struct node *pointer, uint64_t size)
{
    return node_over(checker, NODE_DEREFERENCE, type_array_of(checker->arena, &type_unsigned_char, size), pointer);
}

static struct node *check_tracemem(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct node *address = convert_array(checker, check_expression(checker, call->list.items[0]));
    const struct node *size = check_argument(checker, rule->name, &call->list, 1, VALUE_INT64);
    if (node_is_string(address))
        address = node_over(checker, NODE_CONVERT, &type_char_pointer, address);
    if (!type_is_scalar(address->type))
        return check_fail(checker, address->place, "D_TRACEMEM_ADDR", "tracemem() needs an address, not %s",
                          node_type_name(checker, address));
    if (size->kind != NODE_INTEGER || size->value == 0 || size->value > TRACEMEM_LIMIT)
        return check_fail(checker, size->place, "D_TRACEMEM_SIZE",
                          "this size must be a constant from 1 to %d; a third argument may vary", TRACEMEM_LIMIT);
    struct node *node = new_action(checker, ACTION_TRACEMEM, call->place);
    add_field(checker, node, memory_at(checker, address, size->value));
    if (call->list.count > 2)
        add_field(checker, node, check_argument(checker, rule->name, &call->list, 2, VALUE_INT64));
    return node;
}

/* print(pointer) shows what it points at, and print(record) the record. */
static struct node *check_print(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct node *value = check_expression(checker, call->list.items[0]);
    if (value->kind == NODE_DEREFERENCE && !node_is_string(value))
        value = value->left;
    bool is_pointer = type_kind(value->type) == TYPE_POINTER;
    if (!is_pointer && !type_is_record(value->type) && type_kind(value->type) != TYPE_ARRAY)
        return check_fail(checker, value->place, "D_PROTO_ARG",
                          "print() takes a pointer, a struct, a union or an array, not %s; use trace()",
                          node_type_name(checker, value));
    const struct type *type = is_pointer ? type_resolve(value->type)->target : value->type;
    if (type_size(type) == 0)
        return check_fail(checker, value->place, "D_PRINT_SIZE", "%s has no size, so there is nothing to print",
                          type_name(checker->arena, type));

    struct node *node = new_action(checker, rule->kind, call->place);
    struct node *address = node_integer(checker, &type_void_pointer, 0, call->place);
    struct node *let = node_over(checker, NODE_LET, &type_void, value);
    if (is_pointer) {
        let->value = checker->program->let_count++;
        let->right = node;
        address = node_new(checker, NODE_BOUND, value->type, call->place);
        address->value = let->value;
        /* setopt() may raise a low printsize again, so that limit is applied when the value is shown. */
        uint64_t most = larger(checker->options->printsize, options_default().printsize);
        value = memory_at(checker, address, smaller(type_size(type), most));
    }
    add_field(checker, node, address);
    add_field(checker, node, value)->type = type;
    return is_pointer ? let : node;
}

static const struct format *check_format(struct checker *checker, const struct syntax *call,
                                         const struct action_rule *rule)
{
    const struct node *text = check_argument(checker, rule->name, &call->list, 0, VALUE_STRING);
    struct format *format = NULL;
    if (text->kind != NODE_STRING)
        check_fail(checker, text->place, "D_PRINTF_ARG_FMT", "the format of %s() must be a string constant",
                   rule->name);
    else if (rule->kind == ACTION_FREOPEN && string_equals(text->text, "."))
        check_fail(checker, text->place, "D_FREOPEN_INVALID",
                   "freopen() cannot write to \".\"; \"\" restores the output");
    else
        check_keep(checker, format_parse(checker->arena, rule->name, text->text, &format), text->place, "D_SYNTAX");
    return checker->error ? NULL : format;
}

/* Such a clause fires in no thread that it has chosen, so an address that it prints is one that was saved. */
static bool fires_on_its_own(const struct checker *checker)
{
    for (size_t index = checker->program->requests.count; index-- > 0;) {
        const struct probe_request *request = &checker->program->requests.items[index];
        const char *name = request->query.fields[3] ?: "";
        if (request->clause && request->clause != checker->state.clause)
            break;
        if (string_equals(name, "BEGIN") || string_equals(name, "END") || string_starts_with(name, "tick"))
            return true;
    }
    return false;
}

static struct node *user_symbol_of(struct checker *checker, struct node *address, enum field_kind field)
{
    struct node *value =
        address->kind == NODE_CONVERT && type_size(address->type) == sizeof(uint64_t) ? address->left : address;
    if (value->kind == NODE_CALL && value->subroutine == subroutine_find(&builtin_variables, "ucaller"))
        value->subroutine = &builtin_caller_to_name;
    struct node *node = node_over(checker, NODE_SYMBOL, &type_symbol, address);
    node->field = field;
    checker->program->needs |= NEED_USER_MAPPINGS;
    return node;
}

/* As uaddr(), so that the address is named by the mappings of this moment. */
static struct node *as_user_address(struct checker *checker, struct node *value)
{
    if (!type_is_scalar(value->type) || type_size(value->type) != sizeof(uint64_t) || fires_on_its_own(checker))
        return value;
    return user_symbol_of(checker, value, FIELD_USER_ADDRESS);
}

static struct node *check_printf(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    const struct format *format = check_format(checker, call, rule);
    if (rule->kind != ACTION_PRINTF)
        check_destructive(checker, rule->name, call->place);
    struct nodes values = {0};
    for (size_t index = 1; format && index < call->list.count; index++) {
        struct node *value = check_expression(checker, call->list.items[index]);
        if (format_wants_string(format, index - 1) && type_is_text(value->type))
            value = convert_to_string(checker, value);
        else if (!format_wants_string(format, index - 1))
            value = convert_array(checker, value);
        if (format_wants_user_address(format, index - 1))
            value = as_user_address(checker, value);
        VECTOR_PUSH(checker->arena, &values, value);
    }
    struct node *node = new_action(checker, rule->kind, call->place);
    VECTOR_EACH(value, &values)
        add_field(checker, node, *value);
    if (format) {
        size_t culprit = SIZE_MAX;
        struct error *error = format_check(format, &node->action->fields, 0, &culprit);
        check_keep(checker, error, call->list.items[culprit < values.count ? culprit + 1 : 0]->place, NULL);
    }
    action_of(checker, node)->format = format;
    return node;
}

static void add_aggregation(struct checker *checker, struct node *node, const struct syntax *argument,
                            const struct action_rule *rule)
{
    if (argument->kind != SYNTAX_AGGREGATION)
        check_fail(checker, argument->place, rule->tag, "%s() needs an aggregation here, with no keys", rule->name);
    const struct node *name = check_expression(checker, argument);
    if (!checker->error)
        VECTOR_PUSH(checker->arena, &action_of(checker, node)->aggregations, name->aggregation);
}

static void check_same_keys(struct checker *checker, const struct aggregation *first, const struct aggregation *other,
                            struct place place)
{
    if (first->keys.count != other->keys.count)
        check_fail(checker, place, "D_PRINTA_AGGKEY", "%s and %s have different numbers of keys", first->name,
                   other->name);
    for (size_t index = 0; !checker->error && index < first->keys.count; index++) {
        const struct field *mine = &first->keys.items[index];
        const struct field *theirs = &other->keys.items[index];
        if (mine->kind != theirs->kind || (mine->kind == FIELD_BYTES && mine->size != theirs->size))
            check_fail(checker, place, "D_PRINTA_AGGPROTO", "key %zu of %s is %s, but of %s it is %s", index + 1,
                       first->name, type_name(checker->arena, mine->type), other->name,
                       type_name(checker->arena, theirs->type));
    }
}

static struct node *check_printa(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    const struct syntax *first = call->list.items[0];
    bool has_format = !aggregation_at_root(first) && node_is_string(check_expression(checker, first));
    struct node *node = new_action(checker, rule->kind, call->place);
    struct action *action = action_of(checker, node);
    if (has_format && call->list.count == 1)
        return check_fail(checker, call->place, "D_PRINTA_PROTO", "printa() needs an aggregation after its format");
    action->format = has_format ? check_format(checker, call, rule) : NULL;
    for (size_t index = has_format; index < call->list.count; index++)
        add_aggregation(checker, node, call->list.items[index], rule);
    if (checker->error)
        return node;
    VECTOR_EACH(aggregation, &action->aggregations)
        check_same_keys(checker, action->aggregations.items[0], *aggregation, call->place);
    if (action->format)
        check_keep(checker,
                   format_check(action->format, &action->aggregations.items[0]->keys, action->aggregations.count,
                                &(size_t){0}),
                   first->place, NULL);
    return node;
}

/* clear(), trunc(), normalize() and denormalize() */
static struct node *check_on_aggregation(struct checker *checker, const struct syntax *call,
                                         const struct action_rule *rule)
{
    struct node *node = new_action(checker, rule->kind, call->place);
    add_aggregation(checker, node, call->list.items[0], rule);
    if (call->list.count > 1)
        add_field(checker, node, check_argument(checker, rule->name, &call->list, 1, VALUE_INT64));
    return node;
}

/* setopt() and ftruncate() */
static struct node *check_strings(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct node *node = new_action(checker, rule->kind, call->place);
    for (size_t index = 0; index < call->list.count; index++)
        add_field(checker, node, check_argument(checker, rule->name, &call->list, index, VALUE_STRING));
    return node;
}

static struct node *check_exit(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    if (checker->state.speculates)
        return check_fail(checker, call->place, "D_EXIT_SPEC", "exit() cannot follow speculate()");
    struct node *sequence = node_new(checker, NODE_SEQUENCE, &type_void, call->place);
    VECTOR_PUSH(
        checker->arena, &sequence->list,
        node_over(checker, NODE_EXIT, &type_void, check_argument(checker, rule->name, &call->list, 0, VALUE_INT)));
    VECTOR_PUSH(checker->arena, &sequence->list, new_action(checker, rule->kind, call->place));
    sequence->list.items[0]->value = checker->state.is_under_if;
    checker->program->exits = true;
    return sequence;
}

/* The process is stopped, so that its core shows this moment, and the tracer continues it. The tracer's own process, in
 * which BEGIN fires, is never stopped, since nothing would continue it. */
static struct node *check_dump(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    if (checker->state.speculates)
        return check_fail(checker, call->place, "D_ACT_SPEC", "dump() cannot follow speculate()");
    check_destructive(checker, rule->name, call->place);
    struct syntax pid = {SYNTAX_NAME, .place = call->place, .text = "pid"};
    struct syntax tracer = {SYNTAX_INTEGER, .place = call->place, .value = getpid(), .literal_type = &type_int};
    struct syntax is_other = {SYNTAX_BINARY, OPERATION_NOT_EQUAL, .place = call->place,
                              .text = "!=",  .left = &pid,        .right = &tracer};
    struct node *record = new_action(checker, rule->kind, call->place);
    add_field(checker, record, check_expression(checker, &pid));
    if (call->list.count)
        add_field(checker, record, check_argument(checker, rule->name, &call->list, 0, VALUE_STRING));
    struct node *stop = node_over(
        checker, NODE_CONDITIONAL, &type_void,
        call_subroutine(checker, subroutine_find(&builtin_subroutines, "stop"), &(struct syntax_list){0}, call->place));
    stop->condition = check_expression(checker, &is_other);
    struct node *sequence = node_new(checker, NODE_SEQUENCE, &type_void, call->place);
    VECTOR_PUSH(checker->arena, &sequence->list, record);
    VECTOR_PUSH(checker->arena, &sequence->list, stop);
    return sequence;
}

static struct node *check_stack(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    const struct options *options = checker->options;
    struct node *node = node_new(checker, NODE_STACK, &type_stack, call->place);
    node->field = rule->field;
    node->value = rule->field == FIELD_STACK ? options->stackframes : options->ustackframes;
    for (size_t index = 0; index < call->list.count; index++) {
        const struct node *number = check_argument(checker, rule->name, &call->list, index, VALUE_INT);
        if (number->kind != NODE_INTEGER || (int64_t)number->value < (index == 0))
            check_fail(checker, number->place, index == 0 ? rule->tag : "D_USTACK_STRSIZE",
                       "this must be a positive constant");
        if (index == 0)
            node->value = number->value;
    }
    node->value = smaller(node->value, options->maxframes);
    node->has_managed_frames = string_equals(rule->name, "jstack");
    checker->program->needs |= node->has_managed_frames ? NEED_MANAGED_FRAMES : 0;
    checker->program->needs |=
        rule->field == FIELD_USER_STACK ? NEED_USER_STACK | NEED_USER_MAPPINGS : NEED_KERNEL_STACK;
    return node;
}

static struct node *check_symbol(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct node *address = check_argument(checker, rule->name, &call->list, 0, VALUE_ADDRESS);
    if (rule->field != FIELD_SYMBOL && rule->field != FIELD_MODULE)
        return user_symbol_of(checker, address, rule->field);
    struct node *node = node_over(checker, NODE_SYMBOL, &type_symbol, address);
    node->field = rule->field;
    return node;
}

static struct node *check_speculate(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    struct clause_state *state = &checker->state;
    if (state->speculates)
        check_fail(checker, call->place, "D_SPEC_SPEC", "a clause can call speculate() only once");
    if (state->commits)
        check_fail(checker, call->place, "D_SPEC_COMM", "speculate() cannot follow commit()");
    if (state->records)
        check_fail(checker, call->place, "D_SPEC_DREC", "speculate() must come before all that the clause records");
    state->speculates = true;
    checker->program->needs |= NEED_SPECULATION;
    return node_over(checker, NODE_SPECULATE, &type_void,
                     check_argument(checker, rule->name, &call->list, 0, VALUE_INT));
}

static struct node *check_commit(struct checker *checker, const struct syntax *call, const struct action_rule *rule)
{
    if (checker->state.records || checker->state.speculates)
        check_fail(checker, call->place, "D_COMM_DREC",
                   "commit() cannot follow an action that records; use a clause of its own");
    checker->state.commits = true;
    return check_subroutine_call(checker, subroutine_find(&builtin_subroutines, rule->name), call);
}

static const struct action_rule rules[] = {
    {"trace", check_trace, 1, 1},
    {"tracemem", check_tracemem, 2, 3},
    {"print", check_print, 1, 1, ACTION_PRINT},
    {"printf", check_printf, 1, SIZE_MAX, ACTION_PRINTF},
    {"system", check_printf, 1, SIZE_MAX, ACTION_SYSTEM},
    {"freopen", check_printf, 1, SIZE_MAX, ACTION_FREOPEN},
    {"ftruncate", check_strings, 0, 0, ACTION_FTRUNCATE},
    {"setopt", check_strings, 1, 2, ACTION_SETOPT},
    {"printa", check_printa, 1, SIZE_MAX, ACTION_PRINTA, .tag = "D_PRINTA_AGGARG"},
    {"clear", check_on_aggregation, 1, 1, ACTION_CLEAR, .tag = "D_CLEAR_AGGARG"},
    {"trunc", check_on_aggregation, 1, 2, ACTION_TRUNC, .tag = "D_TRUNC_AGGARG"},
    {"normalize", check_on_aggregation, 2, 2, ACTION_NORMALIZE, .tag = "D_NORMALIZE_AGGARG"},
    {"denormalize", check_on_aggregation, 1, 1, ACTION_DENORMALIZE, .tag = "D_NORMALIZE_AGGARG"},
    {"exit", check_exit, 1, 1, ACTION_EXIT},
    {"dump", check_dump, 0, 1, ACTION_DUMP},
    {"stack", check_stack, 0, 1, .field = FIELD_STACK, .tag = "D_STACK_SIZE"},
    {"ustack", check_stack, 0, 2, .field = FIELD_USER_STACK, .tag = "D_USTACK_FRAMES"},
    {"jstack", check_stack, 0, 2, .field = FIELD_USER_STACK, .tag = "D_USTACK_FRAMES"},
    {"func", check_symbol, 1, 1, .field = FIELD_SYMBOL},
    {"sym", check_symbol, 1, 1, .field = FIELD_SYMBOL},
    {"mod", check_symbol, 1, 1, .field = FIELD_MODULE},
    {"ufunc", check_symbol, 1, 1, .field = FIELD_USER_SYMBOL},
    {"usym", check_symbol, 1, 1, .field = FIELD_USER_SYMBOL},
    {"umod", check_symbol, 1, 1, .field = FIELD_USER_MODULE},
    {"uaddr", check_symbol, 1, 1, .field = FIELD_USER_ADDRESS},
    {"speculate", check_speculate, 1, 1},
    {"commit", check_commit, 1, 1},
};

struct node *check_action(struct checker *checker, const struct syntax *call)
{
    for (const struct action_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (string_equals(rule->name, call->left->text)) {
            if (!check_argument_count(checker, call, rule->least, rule->most))
                return node_integer(checker, &type_int, 1, call->place);
            if (acts_only_on_unmatched(checker, call))
                return node_new(checker, NODE_SEQUENCE, &type_void, call->place);
            return rule->check(checker, call, rule);
        }
    }
    return NULL;
}

void consider_action_names(struct spelling *spelling)
{
    for (size_t index = 0; index < COUNT_OF(rules); index++)
        spelling_consider(spelling, rules[index].name);
}
