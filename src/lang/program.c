#include "lang/program.h"

#include "lang/check/checker.h"
#include "lang/check/key_names.h"

#include <string.h>

static struct error *take_error(struct checker *checker)
{
    struct error *error = checker->error;
    checker->error = NULL;
    return error;
}

static struct checker *checker_create(struct arena *arena, const struct program_input *input)
{
    struct checker *checker = ARENA_NEW(arena, struct checker);
    *checker = (struct checker){
        .arena = arena,
        .input = input,
        .options = input->options,
        .environment = &input->environment,
        .program = ARENA_NEW(arena, struct program),
        .macros = {.arena = arena,
                   .options = input->options,
                   .arguments = input->arguments,
                   .referenced = ARENA_ARRAY(arena, bool, input->arguments.count),
                   .target = input->target,
                   .has_selector = input->has_selector},
        .parsing = {.arena = arena,
                    .macros = &checker->macros,
                    .options = input->options,
                    .names_type = scope_names_type,
                    .context = checker},
        .scope = &checker->script,
        .state = {.clause = ARENA_NEW(arena, struct clause)}, /* for expressions outside any clause */
    };
    checker->program->options = input->options;
    return checker;
}

static struct error *parse_script(struct checker *checker, const struct script *script, struct parsed_file *out)
{
    struct source *source =
        source_create(checker->arena, script->path ? script->path : "(command line)", script->text, script->length);
    checker->macros.script_name = script->path ? script->path : checker->input->program_name;
    TRY(error_first(take_error(checker), parse_file(&checker->parsing, source, out)));
    TRY(take_error(checker));
    if (out->items.count == 0 && !checker->options->empty) {
        struct error *error = error_new("%s: the script is empty", source->name);
        error->tag = "D_EMPTY";
        return error;
    }
    return NULL;
}

static void check_script(struct checker *checker, const struct parsed_file *file, size_t script)
{
    VECTOR_EACH(dependency, &file->dependencies) {
        const char *missing = library_missing(checker, dependency);
        if (missing)
            check_fail(checker, dependency->place, "D_PRAGMA_DEPEND", "the script needs %s, which is missing", missing);
    }
    VECTOR_EACH(item, &file->items) {
        if (checker->error)
            return;
        if ((*item)->kind == ITEM_CLAUSE)
            check_clause(checker, *item, script);
        else
            check_declaration(checker, *item);
    }
}

/* All the scripts are parsed before any is checked, so that an option holds throughout, wherever its pragma stands. */
struct error *program_check(struct arena *arena, const struct program_input *input, struct program **program,
                            struct checker **out)
{
    struct checker *checker = checker_create(arena, input);
    struct parsed_file *files = ARENA_ARRAY(arena, struct parsed_file, input->scripts->count);
    for (size_t index = 0; index < input->scripts->count; index++)
        TRY(parse_script(checker, &input->scripts->items[index], &files[index]));

    struct type *string = ARENA_NEW(arena, struct type);
    *string = (struct type){.kind = TYPE_STRING, .name = "string", .size = input->options->strsize};
    checker->program->string_type = string;
    for (size_t index = 0; index < input->scripts->count; index++)
        VECTOR_EACH(item, &files[index].items)
            announce_files(checker, *item, index);
    for (size_t index = 0; index < input->scripts->count; index++)
        check_script(checker, &files[index], index);
    for (size_t index = 0; index < input->scripts->count; index++)
        name_keys_by_pragmas(checker, &files[index]);
    TRY(take_error(checker));
    TRY(macros_check_used(&checker->macros));
    if (checker->macros.missed_target)
        warn_user(&input->environment.warner, "$target is 0, because no process was given with -p or -c");
    *program = checker->program;
    *out = checker;
    return NULL;
}

static struct node *check_provider_expression(struct checker *checker, const char *probe_name, const char *text)
{
    if (!text || checker->error)
        return NULL;
    struct syntax *syntax = NULL;
    struct source *source = source_create(checker->arena, probe_name, text, strlen(text));
    if (check_keep(checker, parse_lone_expression(&checker->parsing, source, &syntax), (struct place){0}, NULL))
        return NULL;
    struct node *node = convert_array(checker, check_expression(checker, syntax));
    if (!type_is_scalar(node->type) && !node_is_string(node))
        check_fail(checker, syntax->place, "D_UNKNOWN", "a probe's argument must be an integer, a pointer or a string");
    return node;
}

struct error *program_add_prologue(struct checker *checker, const struct prologue_text *text, struct prologue *out)
{
    checker->scope = &checker->library.scope;
    out->guard = check_provider_expression(checker, text->probe_name, text->guard);
    out->thread = check_provider_expression(checker, text->probe_name, text->thread);
    out->thread_guard = check_provider_expression(checker, text->probe_name, text->thread_guard);
    for (size_t index = 0; index < PROBE_ARGUMENT_LIMIT; index++)
        out->arguments[index] = check_provider_expression(checker, text->probe_name, text->arguments[index]);
    return take_error(checker);
}
