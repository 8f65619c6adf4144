/* D libraries cost nothing until they are needed. The files are parsed when a name is first missed, and each
 * declaration is checked when it is first asked for, so that most scripts never read the kernel's types. */
#include "lang/check/checker.h"

#include "base/text.h"

static void note(struct checker *checker, struct table *pending, const char *name, struct item *item)
{
    if (!table_get(pending, name))
        table_put(pending, checker->arena, name, item);
}

static void index_item(struct checker *checker, struct item *item)
{
    struct library *library = &checker->library;
    if (item->kind == ITEM_TRANSLATOR) {
        VECTOR_PUSH(checker->arena, &library->translators, item);
        return;
    }
    VECTOR_EACH(declarator, &item->declarators)
        note(checker, item->kind == ITEM_TYPEDEF ? &library->pending_types : &library->pending_symbols,
             declarator->name, item);

    const struct type_syntax *type = item->type;
    if (!type || !type->has_body)
        return;
    note(checker, &library->pending_types, scope_type_key(checker, type->tag, type->name), item);
    if (type->tag == TYPE_ENUM)
        VECTOR_EACH(enumerator, &type->list)
            note(checker, &library->pending_symbols, enumerator->name, item);
}

const char *library_missing(struct checker *checker, const struct dependency *dependency)
{
    const struct environment *environment = checker->environment;
    bool present = false;
    if (string_equals(dependency->kind, "module")) {
        present = environment->has_module(environment->context, dependency->name);
    } else if (string_equals(dependency->kind, "provider")) {
        struct probe_query query = {.fields = {dependency->name, "", "", ""}};
        struct probe_answer answer = {0};
        error_free(environment->match_probes(environment->context, &query, checker->arena, &answer));
        present = answer.probes.count > 0;
    } else {
        library_parse(checker);
        VECTOR_EACH(file, &checker->library.files)
            present |= string_equals(file->name, dependency->name) ||
                       string_ends_with(file->name, arena_format(checker->arena, "/%s", dependency->name));
    }
    return present ? NULL : arena_format(checker->arena, "the %s %s", dependency->kind, dependency->name);
}

/* As in DTrace, a file whose module or provider is absent is left out. A missing library is a mistake. */
static bool dependencies_hold(struct checker *checker, const struct parsed_file *file)
{
    VECTOR_EACH(dependency, &file->dependencies) {
        const char *missing = library_missing(checker, dependency);
        if (missing && string_equals(dependency->kind, "library"))
            check_fail(checker, dependency->place, "D_PRAGMA_DEPEND", "this library needs %s, which is missing",
                       missing);
        if (missing)
            return false;
    }
    return true;
}

void library_parse(struct checker *checker)
{
    if (checker->library.is_parsed)
        return;
    checker->library.is_parsed = true;
    const struct program_input *input = checker->input;
    check_keep(checker, input->gather_libraries(input->context, &checker->library.files), (struct place){0}, NULL);
    struct parse_context context = checker->parsing;
    context.typedefs = context.values = (struct table){0};
    VECTOR_EACH(file, &checker->library.files) {
        struct parsed_file parsed = {0};
        struct source *source = source_create(checker->arena, file->name, file->text, file->length);
        if (check_keep(checker, parse_file(&context, source, &parsed), (struct place){0}, NULL))
            return;
        if (!dependencies_hold(checker, &parsed))
            continue;
        VECTOR_EACH(item, &parsed.items) {
            if ((*item)->kind == ITEM_CLAUSE)
                check_fail(checker, (*item)->place, "D_SYNTAX", "a library holds declarations only, and no clauses");
            else
                index_item(checker, *item);
        }
    }
}

static void declare(struct checker *checker, const struct item *item)
{
    if (!item || table_find(&checker->library.declared, &item, sizeof(void *)))
        return;
    *table_slot(&checker->library.declared, checker->arena, &item, sizeof(void *)) = checker;

    struct scope *scope = checker->scope;
    const struct binding *bindings = checker->bindings;
    checker->scope = &checker->library.scope;
    checker->bindings = NULL;
    check_declaration(checker, item);
    checker->scope = scope;
    checker->bindings = bindings;
}

void library_declare_symbol(struct checker *checker, const char *name)
{
    library_parse(checker);
    declare(checker, table_get(&checker->library.pending_symbols, name));
}

void library_declare_type(struct checker *checker, const char *key)
{
    library_parse(checker);
    declare(checker, table_get(&checker->library.pending_types, key));
}

void library_declare_translators(struct checker *checker)
{
    library_parse(checker);
    VECTOR_EACH(item, &checker->library.translators)
        declare(checker, *item);
}
