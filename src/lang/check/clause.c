/* Clauses: their probe descriptions, predicates and bodies. */
#include "lang/check/checker.h"

#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

/* Whether the text is names with :: between them. */
static bool is_qualified_name(const char *text, size_t length)
{
    const char *end = text + length;
    bool is_qualified = false;
    for (const char *colon = NULL; (colon = memchr(text, ':', end - text)); text = colon + 2) {
        if (colon == text || end - colon < 3 || colon[1] != ':')
            return false;
        is_qualified = true;
    }
    return is_qualified;
}

/* Where the field starts that ends at `end`. A description that has its provider and its module may have a function of
 * C++ or Rust, with colons of its own. */
static const char *field_start(const char *text, size_t end, int field)
{
    const char *module = memchr(text, ':', end);
    const char *function = module ? memchr(module + 1, ':', text + end - module - 1) : NULL;
    if (field == FIELD_OF_FUNCTION && function && is_qualified_name(function + 1, text + end - function - 1))
        return function + 1;
    const char *colon = memrchr(text, ':', end);
    return colon ? colon + 1 : text;
}

/* A shortened description lacks its first fields, and has its last in `last`. */
static bool parse_query(struct checker *checker, const struct description *description, enum description_field last,
                        struct probe_query *query)
{
    *query = (struct probe_query){.fields = {"", "", "", ""},
                                  .with_unnamed = checker->options->unnamed,
                                  .inlined = checker->options->inlined,
                                  .may_wait = checker->options->zdefs};
    uint64_t id = 0;
    if (last >= FIELD_OF_NAME && quantity_count(description->text, &id) && id <= UINT32_MAX) {
        query->by_id = true;
        query->id = id;
        return true;
    }
    if (last == FIELD_OF_ID)
        check_fail(checker, description->place, "D_PDESC_INVAL", "a probe id must be a number; -l lists them");
    char *text = arena_string(checker->arena, description->text);
    for (int field = last; !checker->error; field--) {
        query->fields[field] = field_start(text, strlen(text), field);
        if (query->fields[field] == text)
            break;
        text[query->fields[field] - text - 1] = '\0';
        if (field == 0)
            check_fail(checker, description->place, "D_PDESC_INVAL",
                       "too many fields: a full description is provider:module:function:name");
    }
    return !checker->error;
}

void announce_files(struct checker *checker, const struct item *item, size_t script)
{
    const struct environment *environment = checker->environment;
    if (item->kind != ITEM_CLAUSE || !environment->announce_file)
        return;
    VECTOR_EACH(description, &item->descriptions) {
        struct probe_query query;
        if (strchr(description->text, '/') &&
            parse_query(checker, description, checker->input->scripts->items[script].last_field, &query))
            environment->announce_file(environment->context, query.fields[1]);
    }
}

/* The part of a description, as written, that holds `field`. */
static struct place field_place(struct place place, int field, int last)
{
    const char *text = place.source->text + place.offset;
    uint32_t end = place.length;
    for (int current = last; field >= 0 && field <= current; current--) {
        uint32_t start = field_start(text, end, current) - text;
        if (current == field && end > start)
            return (struct place){place.source, place.offset + start, end - start};
        if (start == 0)
            break;
        end = start - 1;
    }
    return place;
}

static struct probe_handles match_description(struct checker *checker, const struct description *description,
                                              size_t script, struct probe_query *query)
{
    const struct environment *environment = checker->environment;
    enum description_field last = checker->input->scripts->items[script].last_field;
    struct place place = description->place;
    struct probe_answer answer = {.field_at_fault = -1};
    if (!checker->input->target && !checker->input->has_selector &&
        memmem(place.source->text + place.offset, place.length, "$target", strlen("$target")))
        check_fail(checker, place, "D_PROC_BADPID", "$target is the process given with -p or -c, and there is none");
    if (!parse_query(checker, description, last, query) ||
        check_keep(checker, environment->match_probes(environment->context, query, checker->arena, &answer), place,
                   "D_PROC_GRAB"))
        return (struct probe_handles){0};

    if (answer.probes.count == 0 && !checker->options->zdefs && !answer.may_come) {
        const char *const *fields = query->fields;
        struct error *error =
            query->by_id ? error_new("no probe has the id %u", query->id)
                         : error_new("no probe matches %s:%s:%s:%s", fields[0], fields[1], fields[2], fields[3]);
        checker->error = error_locate(
            error, field_place(place, answer.field_at_fault, (int)last), "D_PDESC_ZERO",
            answer.advice ? answer.advice : "-l lists the probes, and -Z allows a description that matches none");
    }
    return answer.probes;
}

static bool mentions_typed_arguments(const struct syntax *syntax, unsigned depth)
{
    if (!syntax || depth > NESTING_LIMIT)
        return false;
    if (syntax->kind == SYNTAX_NAME)
        return syntax->scope == SCOPE_GLOBAL && (string_equals(syntax->text, "args") || strstr(syntax->text, "``"));
    if (syntax->kind == SYNTAX_DOT && is_locals(syntax->left))
        return true;
    VECTOR_EACH(child, &syntax->list)
        if (mentions_typed_arguments(*child, depth + 1))
            return true;
    return mentions_typed_arguments(syntax->condition, depth + 1) ||
           mentions_typed_arguments(syntax->left, depth + 1) || mentions_typed_arguments(syntax->right, depth + 1);
}

static bool failed_on_a_name(const struct checker *checker)
{
    const char *tag = checker->error ? checker->error->tag : NULL;
    return tag && (string_equals(tag, "D_IDENT_UNDEF") || string_equals(tag, "D_VAR_UNDEF"));
}

static void add_clause(struct checker *checker, const struct item *item, size_t script, struct probe_handles probes,
                       size_t first_request)
{
    struct clause *clause = ARENA_NEW(checker->arena, struct clause);
    *clause = (struct clause){.index = checker->program->clauses.count,
                              .ordinal = checker->clauses_written,
                              .script = script,
                              .place = item->place,
                              .probes = probes};
    struct clause_state outside = checker->state;
    checker->state = (struct clause_state){.clause = clause};

    /* A predicate may test a variable that only its own body assigns. */
    if (item->predicate)
        clause->predicate = check_scalar(checker, item->predicate, "D_PRED_SCALAR", "a predicate");
    const struct subroutine *tested = checker->state.yielding_builtin;
    struct error *early = failed_on_a_name(checker) ? checker->error : NULL;
    if (early)
        checker->error = NULL;
    clause->body = check_expression(checker, item->body);
    if (early && failed_on_a_name(checker))
        checker->error = error_first(early, checker->error);
    else if (early)
        error_free(early);
    if (early || (tested && table_get(&checker->scope->symbols[SCOPE_GLOBAL], tested->name)))
        clause->predicate = check_scalar(checker, item->predicate, "D_PRED_SCALAR", "a predicate");

    clause->records_always = item->body->list.count == 0 || (checker->state.speculates && item->body->list.count == 1 &&
                                                             clause->body->list.items[0]->kind == NODE_SPECULATE);
    checker->state = outside;
    VECTOR_PUSH(checker->arena, &checker->program->clauses, clause);
    for (size_t index = first_request; index < checker->program->requests.count; index++)
        checker->program->requests.items[index].clause = clause;
}

/* Whether any of `probes` is in `seen`, to which they are all added. */
static bool overlaps(struct table *seen, struct arena *arena, const struct probe_handles *probes)
{
    bool any = false;
    VECTOR_EACH(probe, probes) {
        void **slot = table_slot(seen, arena, probe, sizeof(void *));
        any |= *slot != NULL;
        *slot = seen;
    }
    return any;
}

/* One clause serves all its descriptions, unless their args[] or variables may differ or a probe is to run it twice. */
void check_clause(struct checker *checker, const struct item *item, size_t script)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table seen = {0};
    bool typed = mentions_typed_arguments(item->predicate, 0) || mentions_typed_arguments(item->body, 0);
    struct probe_handles together = {0};
    size_t first_request = checker->program->requests.count;
    VECTOR_EACH(description, &item->descriptions) {
        struct probe_request request = {.is_typed = typed};
        struct probe_handles probes = match_description(checker, description, script, &request.query);
        if (checker->error)
            return;
        request.is_matched = probes.count;
        bool repeats = item->descriptions.count > 1 && overlaps(&seen, &temporary, &probes);
        if ((repeats || typed) && together.count) {
            add_clause(checker, item, script, together, first_request);
            together = (struct probe_handles){0};
            first_request = checker->program->requests.count;
        }
        VECTOR_PUSH(checker->arena, &checker->program->requests, request);
        VECTOR_EACH(probe, &probes)
            VECTOR_PUSH(checker->arena, &together, *probe);
    }
    if (!checker->error && (together.count || !typed))
        add_clause(checker, item, script, together, first_request);
    else
        note_unmatched(checker, item->body);
    checker->clauses_written++;
}
