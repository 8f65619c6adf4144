/* Values whose types come with the probes: args[], and the traced program's own variables. */
#include "lang/check/checker.h"

#include "base/text.h"

#include <string.h>

static bool same_text(const char *first, const char *second)
{
    return first && second ? string_equals(first, second) : first == second;
}

/* Two programs, or two of one's source files, may mean different structs by one name. */
static uint64_t size_behind(const struct type *type)
{
    return !type ? 0 : type_size(type_is_pointer(type) ? type_resolve(type)->target : type);
}

static bool same_type(const struct argument_types *first, const struct argument_types *second)
{
    return same_text(first->native, second->native) && same_text(first->translated, second->translated) &&
           size_behind(first->type) == size_behind(second->type);
}

static const struct type *parse_argument_type(struct checker *checker, const char *text, struct place place)
{
    struct type_syntax *syntax = NULL;
    struct source *source = source_create(checker->arena, "the type of an argument", text, strlen(text));
    if (check_keep(checker, parse_lone_type(&checker->parsing, source, &syntax), place, NULL))
        return &type_int;
    struct scope *scope = checker->scope;
    struct place use = checker->use;
    checker->scope = &checker->library.scope;
    checker->use = use.source ? use : place;
    const struct type *type = check_type(checker, syntax);
    checker->scope = scope;
    checker->use = use;
    return type;
}

static struct node *source_value_node(struct checker *checker, const char *label, const struct type *type,
                                      struct place place)
{
    struct program *program = checker->program;
    struct clause *clause = checker->state.clause;
    struct node *node = node_new(checker, NODE_SOURCE_VALUE, type, place);
    node->is_read_only = true;
    VECTOR_EACH(index, &clause->source_values) {
        node->value = *index;
        if (string_equals(program->source_values.items[*index].label, label))
            return node;
    }
    node->value = program->source_values.count;
    VECTOR_PUSH(checker->arena, &clause->source_values, node->value);
    VECTOR_PUSH(checker->arena, &program->source_values, (struct source_value){label, type});
    return node;
}

/* With `name`, of a local variable; otherwise of args[`index`]. */
struct wanted {
    const char *label, *name;
    uint64_t index;
    struct place place;
};

static bool describe(struct checker *checker, const struct probe *probe, const struct wanted *wanted,
                     struct argument_types *out)
{
    const struct environment *environment = checker->environment;
    return wanted->name ? environment->describe_local(environment->context, probe, wanted->name, out)
                        : environment->describe_argument(environment->context, probe, wanted->index, out);
}

/* What the clause's probes agree on. A value that only some of them have lost is a fault when one of those fires. */
static struct argument_types agree(struct checker *checker, const struct wanted *wanted)
{
    const struct probe_handles *probes = &checker->state.clause->probes;
    struct argument_types all = {0};
    const char *loss = NULL;
    bool is_anywhere = false;
    bool has_first = false;
    VECTOR_EACH(probe, probes) {
        struct argument_types types = {0};
        bool exists = describe(checker, *probe, wanted, &types);
        loss = loss ?: types.loss;
        is_anywhere |= exists && !types.loss;
        if (!exists && types.loss)
            continue;
        if (!has_first)
            all = types;
        has_first = true;
        if (all.common && types.common && !same_type(&all, &types))
            all.native = types.native = all.common;
        all.is_located |= types.is_located || types.slot != all.slot;
        if (types.problem)
            check_fail(checker, wanted->place, "D_ARGS_IDX", "cannot read %s: %s", wanted->label, types.problem);
        else if (!same_type(&all, &types))
            check_fail(checker, wanted->place, "D_ARGS_MULTI",
                       "%s differs between the probes that the description matches",
                       wanted->name ? wanted->label : "this argument");
        if (!exists || checker->error)
            return all;
    }
    all.is_located |= loss != NULL;
    if (loss && !is_anywhere)
        check_fail(checker, wanted->place, "D_ARGS_IDX", "cannot read %s: %s", wanted->label, loss);
    return all;
}

struct node *check_typed_argument(struct checker *checker, uint64_t index, struct place place)
{
    const struct wanted wanted = {arena_format(checker->arena, "args[%lld]", (long long)index), NULL, index, place};
    struct argument_types types = agree(checker, &wanted);
    if (!types.native || checker->error || (!types.is_located && types.slot >= PROBE_ARGUMENT_LIMIT))
        return check_fail(checker, place, "D_ARGS_IDX",
                          "the probe has no typed argument %lld; -lv lists those it has, and arg0 to arg9 are untyped",
                          (long long)index);
    if (types.is_located)
        return source_value_node(checker, wanted.label, types.type, place);

    const struct type *native = types.type ?: parse_argument_type(checker, types.native, place);
    struct node *node = argument_node(checker, types.slot, place);
    if (type_is_scalar(native))
        node = convert_scalar(checker, node, native);
    else if (type_kind(native) == TYPE_STRING)
        node = convert_to_string(checker, node);
    return types.translated ? translate(checker, parse_argument_type(checker, types.translated, place), node, place)
                            : node;
}

bool is_locals(const struct syntax *syntax)
{
    return syntax->kind == SYNTAX_NAME && syntax->scope == SCOPE_GLOBAL && string_equals(syntax->text, "locals");
}

static struct node *check_local(struct checker *checker, const struct syntax *syntax)
{
    const struct wanted wanted = {arena_format(checker->arena, "locals.%s", syntax->text), syntax->text, 0,
                                  syntax->place};
    struct argument_types types = agree(checker, &wanted);
    if (!types.type || checker->error)
        return check_fail(checker, syntax->place, "D_IDENT_UNDEF", "only the probes of the pid provider have locals");
    return source_value_node(checker, wanted.label, types.type, syntax->place);
}

static struct program_global find_global(struct checker *checker, const char *written)
{
    const struct environment *environment = checker->environment;
    const char *quotes = strstr(written, "``");
    const char *module = quotes > written ? arena_copy(checker->arena, written, quotes - written) : NULL;
    return environment->find_global(environment->context, &checker->state.clause->probes, module, quotes + 2);
}

static struct node *global_node(struct checker *checker, const char *written, const struct program_global *global,
                                struct place place)
{
    if (!global->type || global->problem)
        return check_fail(checker, place, "D_IDENT_UNDEF", "cannot read %s: %s", written, global->problem);
    if (global->is_located)
        return source_value_node(checker, strstr(written, "``"), global->type, place);
    struct node *address = call_subroutine(checker, &builtin_program_address, &(struct syntax_list){0}, place);
    const uint64_t values[] = {global->address, global->mark_address, global->mark};
    for (size_t index = 0; index < COUNT_OF(values); index++)
        address->list.items[index]->value = values[index];
    struct type *pointer = (struct type *)type_pointer_to(checker->arena, global->type);
    pointer->is_userland = true;
    return node_over(checker, NODE_DEREFERENCE, global->type, convert_scalar(checker, address, pointer));
}

struct node *check_program_global(struct checker *checker, const struct syntax *syntax)
{
    struct program_global global = find_global(checker, syntax->text);
    return global_node(checker, syntax->text, &global, syntax->place);
}

/* A variable of Go's has its package's name and a dot before its own. */
struct node *check_dotted_name(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *left = syntax->left;
    if (syntax->kind != SYNTAX_DOT || left->kind != SYNTAX_NAME || left->scope != SCOPE_GLOBAL)
        return NULL;
    if (is_locals(left) && !scope_find_symbol(checker, SCOPE_GLOBAL, left->text) && !find_binding(checker, left))
        return check_local(checker, syntax);
    if (!strstr(left->text, "``") || find_global(checker, left->text).type)
        return NULL;
    const char *written = arena_format(checker->arena, "%s.%s", left->text, syntax->text);
    struct program_global global = find_global(checker, written);
    return global.type ? global_node(checker, written, &global, syntax->place) : NULL;
}
