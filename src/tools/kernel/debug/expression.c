#include "tools/kernel/debug/expression.h"

#include "tools/kernel/debug/evaluate.h"
#include "trace/libraries.h"

#include <stdio.h>
#include <string.h>

struct scope_of_stop {
    struct kernel_view *view;
    const struct signature *signature;
    struct options options;
    struct arena *arena;
};

static struct error *match_probes(void *context, const struct probe_query *query, struct arena *arena,
                                  struct probe_answer *out)
{
    (void)query;
    VECTOR_PUSH(arena, &out->probes, (const struct probe *)context);
    return NULL;
}

static bool describe_argument(void *context, const struct probe *probe, size_t index, struct argument_types *out)
{
    const struct scope_of_stop *scope = context;
    const struct signature *signature = scope->signature;
    (void)probe;
    if (!signature)
        out->problem = "a function's arguments are known only if it was stopped at its entry";
    else if (index >= signature->count)
        out->problem =
            arena_format(scope->arena, "BTF gives this function %zu typed argument%s; arg0 to arg9 are untyped",
                         signature->count, signature->count == 1 ? "" : "s");
    else
        *out = (struct argument_types){signature->arguments[index], .slot = index};
    return !out->problem;
}

static bool describe_local(void *context, const struct probe *probe, const char *name, struct argument_types *out)
{
    (void)context;
    (void)probe;
    (void)name;
    out->problem = "the kernel's local variables are not known";
    return false;
}

static struct program_global find_global(void *context, const struct probe_handles *probes, const char *module,
                                         const char *name)
{
    (void)context;
    (void)probes;
    (void)module;
    (void)name;
    return (struct program_global){.problem = "a kernel's variable is written with one backquote"};
}

static struct error *find_type(void *context, const char *module, enum type_kind kind, const char *name,
                               const struct type **out)
{
    return btf_types_find(&((struct scope_of_stop *)context)->view->types, module, kind, name, out);
}

static struct error *find_symbol(void *context, const char *module, const char *name, uint64_t *address,
                                 const struct type **type)
{
    struct kernel_view *view = ((struct scope_of_stop *)context)->view;
    return kallsyms_find(view->stopped->modules.symbols, module, name, address)
               ? kernel_symbol_type(view, name, *address, type)
               : NULL;
}

static bool has_module(void *context, const char *name)
{
    const struct kernel_view *view = ((struct scope_of_stop *)context)->view;
    return string_equals(name, KERNEL_ITSELF) || loaded_module_named(&view->stopped->modules, name);
}

static struct error *gather_libraries(void *context, struct library_files *out)
{
    struct scope_of_stop *scope = context;
    return libraries_gather(&scope->options, scope->arena, out);
}

/* The user has written only a part of the script, and a place in the whole would say little. Nor would a parenthesis
 * that is not in their `text`. */
static struct error *without_place(struct error *error, const char *text)
{
    static const char closing[] = "before ')'";
    if (!error)
        return NULL;
    const char *tag = error->tag;
    error = error_unlocate(error);
    if (string_ends_with(error->message, closing) && !strchr(text, ')'))
        snprintf(strstr(error->message, closing), sizeof closing, "at the end");
    error->tag = tag;
    return error;
}

struct error *expression_check(struct kernel_view *view, const char *text, const struct signature *signature,
                               struct arena *arena, const struct node **out)
{
    struct scope_of_stop *scope = ARENA_NEW(arena, struct scope_of_stop);
    *scope = (struct scope_of_stop){view, signature, options_default(), arena};
    const char *clause = arena_format(arena, "stop { trace((%s\n)); }", text);
    const struct scripts scripts = {&(struct script){NULL, clause, strlen(clause), FIELD_OF_NAME}, 1};
    const struct program_input input = {&scripts,
                                        gather_libraries,
                                        scope,
                                        "fathom",
                                        .options = &scope->options,
                                        .environment = {scope, match_probes, describe_argument, find_type, find_symbol,
                                                        has_module, view->warner, NULL, describe_local, find_global}};
    struct program *program = NULL;
    TRY(without_place(program_check(arena, &input, &program, &(struct checker *){NULL}), text));
    const struct nodes *statements = &program->clauses.items[0]->body->list;
    if (program->clauses.count != 1 || statements->count != 1 || statements->items[0]->kind != NODE_ACTION)
        return error_new("give one expression");
    *out = statements->items[0]->list.items[0];
    return evaluate_check(*out, signature != NULL);
}

struct error *expression_check_condition(struct kernel_view *view, const char *text, const struct signature *signature,
                                         struct arena *arena, const struct node **out)
{
    const struct node *node = NULL;
    TRY(expression_check(view, text, signature, arena, &node));
    if (node && !type_is_scalar(node->type))
        return error_new("a condition must be an integer or a pointer, not %s", type_name(arena, node->type));
    *out = node;
    return NULL;
}
