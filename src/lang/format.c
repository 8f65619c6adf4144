#include "lang/format.h"

#include "base/text.h"
#include "lang/parsed_format.h"

#include <ctype.h>
#include <string.h>

static bool is_scalar(const struct field *field)
{
    return field->kind == FIELD_INTEGER && type_is_scalar(field->type);
}

static bool is_integer(const struct field *field)
{
    return field->kind == FIELD_INTEGER && type_is_integer(field->type);
}

static bool is_symbol(const struct field *field)
{
    return type_kind(field->type) == TYPE_SYMBOL;
}

static bool is_text(const struct field *field)
{
    return field->kind == FIELD_STRING || (field->kind == FIELD_BYTES && type_is_text(field->type)) || is_symbol(field);
}

static bool is_wide_text(const struct field *field)
{
    const struct type *type = type_resolve(field->type);
    return field->kind == FIELD_BYTES && type->kind == TYPE_ARRAY && type_is_integer(type->target) &&
           type_size(type->target) == sizeof(uint32_t);
}

static bool is_float(const struct field *field)
{
    return type_kind(field->type) == TYPE_FLOAT;
}

static bool is_address(const struct field *field)
{
    return is_scalar(field) || is_symbol(field);
}

static bool is_stack(const struct field *field)
{
    return type_kind(field->type) == TYPE_STACK;
}

static const struct {
    const char *letters;
    const char *wanted;
    bool (*accepts)(const struct field *field);
} kinds[] = {
    [CONVERSION_NONE] = {""},
    [CONVERSION_INTEGER] = {"diouxXp", "an integer or a pointer", is_scalar},
    [CONVERSION_CHARACTER] = {"cC", "an integer", is_integer},
    [CONVERSION_STRING] = {"sSI", "a string", is_text},
    [CONVERSION_WIDE_STRING] = {"", "an array of wchar_t", is_wide_text},
    [CONVERSION_FLOAT] = {"eEfgG", "a floating-point number", is_float},
    [CONVERSION_TIME] = {"TY", "an integer of nanoseconds", is_integer},
    [CONVERSION_PORT] = {"P", "a port number", is_integer},
    [CONVERSION_ADDRESS] = {"aA", "an address or a symbol", is_address},
    [CONVERSION_STACK] = {"k", "a stack", is_stack},
};

static struct error *tagged(const char *tag, struct error *error)
{
    error->tag = tag;
    return error;
}

static void read_flags(const char **next, struct conversion *conversion)
{
    static const char letters[] = "-0+ #'@";
    bool *const flags[] = {&conversion->left,           &conversion->zeroes,    &conversion->plus,
                           &conversion->space,          &conversion->alternate, &conversion->grouped,
                           &conversion->takes_aggregate};
    for (; **next && strchr(letters, **next); ++*next)
        *flags[strchr(letters, **next) - letters] = true;
}

/* A width or a precision. One that is too large comes back as just over the limit. */
static int read_amount(const char **next, bool *is_argument)
{
    enum { ADDRESS_DIGITS = 16 };
    if (**next == '*' || **next == '?') {
        *is_argument = *(*next)++ == '*';
        return *is_argument ? 0 : ADDRESS_DIGITS;
    }
    int amount = 0;
    for (; isdigit((unsigned char)**next); ++*next)
        amount = (int)smaller(amount * 10 + (**next - '0'), CONVERSION_WIDTH_LIMIT + 1);
    return amount;
}

static unsigned read_size(const char **next)
{
    static const struct {
        const char *prefix;
        unsigned size;
    } sizes[] = {{"hh", 1}, {"h", 2}, {"w", 4}, {"ll", 8}, {"l", 8}, {"L", 8}, {"j", 8}, {"z", 8}, {"t", 8}};
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        if (string_starts_with(*next, sizes[index].prefix)) {
            *next += strlen(sizes[index].prefix);
            return sizes[index].size;
        }
    }
    return 0;
}

static enum conversion_kind kind_of(const struct conversion *conversion)
{
    if (conversion->letter == 's' && conversion->size >= sizeof(uint32_t))
        return CONVERSION_WIDE_STRING;
    for (size_t kind = 0; conversion->letter && kind < COUNT_OF(kinds); kind++)
        if (strchr(kinds[kind].letters, conversion->letter))
            return kind;
    return CONVERSION_NONE;
}

/* Reads from a % to its letter. Scripts put flags after the width too, as in %8@d. */
static void read_conversion(struct arena *arena, const char **next, struct conversion *conversion)
{
    const char *start = (*next)++;
    read_flags(next, conversion);
    conversion->width = read_amount(next, &conversion->takes_width);
    read_flags(next, conversion);
    conversion->precision = -1;
    if (**next == '.') {
        ++*next;
        conversion->precision = read_amount(next, &conversion->takes_precision);
        read_flags(next, conversion);
    }
    conversion->size = read_size(next);
    conversion->letter = **next;
    conversion->kind = kind_of(conversion);
    *next += **next != '\0';
    conversion->spelling = arena_copy(arena, start, *next - start);
}

/* Why the conversion cannot be printed, or NULL. */
static const char *find_flaw(const struct conversion *conversion)
{
    if (conversion->width > CONVERSION_WIDTH_LIMIT || conversion->precision > CONVERSION_WIDTH_LIMIT)
        return "is wider than the limit of 65536";
    if (conversion->kind != CONVERSION_NONE)
        return NULL;
    if (!conversion->letter)
        return "lacks its letter; write %% for a percent sign";
    if (conversion->letter == '%')
        return "has flags or a width, which %% does not take";
    if (conversion->letter == '$' || isdigit((unsigned char)conversion->letter))
        return "picks an argument by number, which D does not allow";
    if (strchr("*.?", conversion->letter))
        return "has more than one width or precision";
    return "is not one that D has";
}

/* Reads up to the next conversion, and undoubles percent signs. */
static void read_text(struct arena *arena, const char **next, struct conversion *conversion)
{
    SCOPED(text_free) struct text text = {0};
    for (;;) {
        size_t length = strcspn(*next, "%");
        text_append(&text, *next, length);
        *next += length;
        if (!string_starts_with(*next, "%%"))
            break;
        text_add(&text, "%");
        *next += 2;
    }
    conversion->text = arena_copy(arena, text.bytes, text.length);
    conversion->text_length = text.length;
}

struct error *format_parse(struct arena *arena, const char *function, const char *text, struct format **out)
{
    if (!text[0] && !string_equals(function, "freopen"))
        return tagged("D_PRINTF_FMT_EMPTY", error_new("the format of %s() is empty", function));

    struct format *format = ARENA_NEW(arena, struct format);
    format->function = arena_string(arena, function);
    format->text = arena_string(arena, text);
    while (*text) {
        struct conversion conversion = {0};
        read_text(arena, &text, &conversion);
        if (*text) {
            read_conversion(arena, &text, &conversion);
            const char *flaw = find_flaw(&conversion);
            if (flaw)
                return tagged("D_SYNTAX",
                              error_new("the conversion %s in %s() %s", conversion.spelling, function, flaw));
        }
        VECTOR_PUSH(arena, format, conversion);
    }
    *out = format;
    return NULL;
}

static const struct conversion *conversion_of(const struct format *format, size_t index)
{
    size_t argument = 0;
    VECTOR_EACH(conversion, format) {
        argument += conversion->takes_width + conversion->takes_precision;
        if (!conversion->takes_aggregate && argument++ == index)
            return conversion;
    }
    return NULL;
}

bool format_wants_string(const struct format *format, size_t index)
{
    const struct conversion *conversion = conversion_of(format, index);
    return conversion && (conversion->kind == CONVERSION_STRING || conversion->kind == CONVERSION_WIDE_STRING);
}

bool format_wants_user_address(const struct format *format, size_t index)
{
    const struct conversion *conversion = conversion_of(format, index);
    return conversion && conversion->letter == 'A';
}

struct checker {
    const struct format *format;
    const struct fields *fields;
    bool has_aggregations;
    size_t next;
    size_t *culprit;
};

static struct error *lacks_argument(const struct checker *checker, const struct conversion *conversion,
                                    const char *role)
{
    return error_new("%s() has no %s left for the %s of %s", checker->format->function,
                     checker->has_aggregations ? "key" : "argument", role, conversion->spelling);
}

static struct error *wrong_argument(const struct checker *checker, const struct conversion *conversion,
                                    const char *wanted)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct field *field = &checker->fields->items[checker->next];
    bool needs_cast = conversion->kind == CONVERSION_STRING && is_scalar(field);
    struct error *error =
        error_new("%s in %s() takes %s, but this %s is of type %s", conversion->spelling, checker->format->function,
                  wanted, checker->has_aggregations ? "key" : "argument", type_name(&arena, field->type));
    *checker->culprit = checker->next;
    return needs_cast ? error_advise(error, "copyinstr() reads a process's string, and stringof() the kernel's")
                      : error;
}

static struct error *check_amount(struct checker *checker, const struct conversion *conversion, const char *role)
{
    if (checker->next == checker->fields->count)
        return tagged("D_PRINTF_DYN_PROTO", lacks_argument(checker, conversion, role));
    if (!is_integer(&checker->fields->items[checker->next]))
        return tagged("D_PRINTF_DYN_TYPE", wrong_argument(checker, conversion, "an integer for each *"));
    checker->next++;
    return NULL;
}

static struct error *check_aggregate(const struct checker *checker, const struct conversion *conversion)
{
    if (!checker->has_aggregations)
        return tagged("D_PRINTF_AGG_CONV",
                      error_new("%s prints an aggregation, which only printa() can do", conversion->spelling));
    if (!kinds[conversion->kind].accepts(&(struct field){.kind = FIELD_INTEGER, .type = &type_long}))
        return tagged("D_PRINTF_ARG_TYPE", error_new("%s in printa() takes %s, but an aggregation holds integers",
                                                     conversion->spelling, kinds[conversion->kind].wanted));
    return NULL;
}

static struct error *check_conversion(struct checker *checker, const struct conversion *conversion)
{
    if (conversion->takes_width)
        TRY(check_amount(checker, conversion, "width"));
    if (conversion->takes_precision)
        TRY(check_amount(checker, conversion, "precision"));
    if (conversion->takes_aggregate)
        return check_aggregate(checker, conversion);
    if (checker->next == checker->fields->count)
        return tagged("D_PRINTF_ARG_PROTO", lacks_argument(checker, conversion, "value"));
    if (!kinds[conversion->kind].accepts(&checker->fields->items[checker->next]))
        return tagged("D_PRINTF_ARG_TYPE", wrong_argument(checker, conversion, kinds[conversion->kind].wanted));
    checker->next++;
    return NULL;
}

struct error *format_check(const struct format *format, const struct fields *fields, size_t aggregation_count,
                           size_t *culprit)
{
    struct checker checker = {format, fields, aggregation_count > 0, .culprit = culprit};
    *culprit = SIZE_MAX;
    VECTOR_EACH(conversion, format)
        if (conversion->kind != CONVERSION_NONE)
            TRY(check_conversion(&checker, conversion));
    if (checker.has_aggregations || checker.next == fields->count)
        return NULL;
    *culprit = checker.next;
    return tagged("D_PRINTF_ARG_EXTRA", error_new("%s() has too many arguments: its format takes %zu, not %zu",
                                                  format->function, checker.next, fields->count));
}
