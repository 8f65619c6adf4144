#include "lang/check/checker.h"

#include "base/text.h"

/* Inlines that use other inlines can grow a short script exponentially. */
enum { NODE_LIMIT = 2 * 1000 * 1000 };

const struct type type_dynamic = {.kind = TYPE_VOID, .name = "translated value", .is_incomplete = true};

/* Library code is reported, and faults, at the place where the script uses it. */
static struct place visible(const struct checker *checker, struct place place)
{
    return checker->use.source ? checker->use : place;
}

static void keep(struct checker *checker, struct error *error, struct place place, const char *tag, const char *hint)
{
    if (checker->use.source && place.source != checker->use.source) {
        struct position inner = place_position(place);
        error = error_advise(error, "this comes from %s:%u", inner.file, inner.line);
    }
    checker->error = error_locate(error, visible(checker, place), tag, hint);
}

static struct node *stand_in(struct checker *checker, struct place place)
{
    return node_integer(checker, &type_int, 1, place);
}

struct node *check_fail(struct checker *checker, struct place place, const char *tag, const char *format, ...)
{
    if (!checker->error) {
        va_list arguments;
        va_start(arguments, format);
        keep(checker, error_from_list(format, arguments), place, tag, NULL);
        va_end(arguments);
    }
    return stand_in(checker, place);
}

struct node *check_fail_spelling(struct checker *checker, struct place place, const char *tag,
                                 const struct spelling *spelling, const char *format, ...)
{
    if (!checker->error) {
        va_list arguments;
        va_start(arguments, format);
        keep(checker, error_from_list(format, arguments), place, tag,
             spelling->best ? arena_format(checker->arena, "did you mean %s?", spelling->best) : NULL);
        va_end(arguments);
    }
    return stand_in(checker, place);
}

bool check_keep(struct checker *checker, struct error *error, struct place place, const char *tag)
{
    if (error && checker->error)
        error_free(error);
    else if (error && (error->excerpt || !place.source))
        checker->error = error;
    else if (error)
        keep(checker, error, place, tag, NULL);
    return error != NULL;
}

bool check_descend(struct checker *checker, struct place place)
{
    if (checker->depth >= NESTING_LIMIT)
        check_fail(checker, place, "D_SYNTAX", "this nests deeper than the limit of %d levels", NESTING_LIMIT);
    if (checker->node_count > NODE_LIMIT)
        check_fail(checker, place, "D_SYNTAX", "the script expands to more than the limit of %d operations",
                   NODE_LIMIT);
    if (checker->error)
        return false;
    checker->depth++;
    return true;
}

struct node *node_new(struct checker *checker, enum node_kind kind, const struct type *type, struct place place)
{
    struct node *node = ARENA_NEW(checker->arena, struct node);
    *node = (struct node){.kind = kind, .type = type, .place = visible(checker, place)};
    if (type_kind(type) == TYPE_STRING)
        node->string_size = checker->options->strsize + 1;
    checker->node_count++;
    return node;
}

struct node *node_over(struct checker *checker, enum node_kind kind, const struct type *type, struct node *left)
{
    struct node *node = node_new(checker, kind, type, left->place);
    node->left = left;
    return node;
}

struct node *node_integer(struct checker *checker, const struct type *type, uint64_t value, struct place place)
{
    struct node *node = node_new(checker, NODE_INTEGER, type, place);
    node->value = type_wrap(type, value);
    return node;
}

const char *node_type_name(struct checker *checker, const struct node *node)
{
    return node->kind == NODE_AGGREGATION ? "an aggregation" : type_name(checker->arena, node->type);
}

bool node_is_zero(const struct node *node)
{
    return node->kind == NODE_INTEGER && node->value == 0;
}

bool node_is_string(const struct node *node)
{
    return type_kind(node->type) == TYPE_STRING;
}
