/* The lines that start with `#pragma D`. */
#include "lang/parse/parser_state.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_WORDS = 64 };

struct pragma {
    struct parser *parser;
    struct place line;
    const char *words[MOST_WORDS]; /* after its name */
    size_t count;
};

static struct error *malformed(const struct pragma *pragma, const char *form)
{
    return error_locate(error_new("malformed pragma: write #pragma D %s", form), pragma->line, "D_PRAGMA_MALFORM",
                        NULL);
}

static struct error *set_option(const struct pragma *pragma)
{
    if (pragma->count != 1)
        return malformed(pragma, "option NAME or #pragma D option NAME=VALUE");
    struct arena *arena = pragma->parser->arena;
    const char *word = pragma->words[0];
    const char *equals = strchr(word, '=');
    const char *name = equals ? arena_copy(arena, word, equals - word) : word;
    struct error *error = options_set(pragma->parser->context->options, arena, name, equals ? equals + 1 : NULL, false);
    return error ? error_locate(error, pragma->line, "D_PRAGMA_OPTSET", NULL) : NULL;
}

static struct error *depend(const struct pragma *pragma)
{
    const char *kind = pragma->count == 2 ? pragma->words[0] : "";
    if (!string_equals(kind, "library") && !string_equals(kind, "module") && !string_equals(kind, "provider"))
        return malformed(pragma, "depends_on library|module|provider NAME");
    VECTOR_PUSH(pragma->parser->arena, &pragma->parser->file->dependencies,
                (struct dependency){kind, pragma->words[1], pragma->line});
    return NULL;
}

static bool is_identifier(const char *word)
{
    for (const char *letter = word; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            return false;
    return !isdigit((unsigned char)*word);
}

/* Commas may stand between the names, as they do between keys. */
static struct error *name_keys(const struct pragma *pragma)
{
    static const char form[] = "labels @AGGREGATION NAME..., with names of letters, digits and _";
    if (pragma->count < 2 || pragma->words[0][0] != '@')
        return malformed(pragma, form);
    struct arena *arena = pragma->parser->arena;
    struct label_pragma labels = {pragma->words[0], .place = pragma->line};
    for (size_t index = 1; index < pragma->count; index++) {
        char *rest = arena_string(arena, pragma->words[index]);
        for (const char *name; (name = strsep(&rest, ","));) {
            if (!is_identifier(name))
                return malformed(pragma, form);
            if (*name)
                VECTOR_PUSH(arena, &labels.names, name);
        }
    }
    VECTOR_PUSH(arena, &pragma->parser->file->labels, labels);
    return NULL;
}

/* Stability and version bindings constrain nothing here, so these two are only checked for form. */
static struct error *note_attributes(const struct pragma *pragma)
{
    if (pragma->count < 2)
        return malformed(pragma, "attributes NAME/DATA/CLASS IDENTIFIER");
    static const char *const levels[] = {"Internal", "Private",  "Obsolete", "External",
                                         "Unstable", "Evolving", "Stable",   "Standard"};
    for (size_t index = 0; index < COUNT_OF(levels); index++)
        if (strncasecmp(pragma->words[0], levels[index], strlen(levels[index])) == 0)
            return NULL;
    return error_locate(error_new("'%s' is not a stability attribute", pragma->words[0]), pragma->line,
                        "D_PRAGMA_INVAL", "write, for example, Evolving/Evolving/Common");
}

static struct error *note_binding(const struct pragma *pragma)
{
    return pragma->count == 2 ? NULL : malformed(pragma, "binding \"VERSION\" IDENTIFIER");
}

static struct error *ignore(const struct pragma *pragma)
{
    (void)pragma;
    return NULL;
}

static const struct {
    const char *name;
    struct error *(*obey)(const struct pragma *pragma);
} pragmas[] = {
    {"option", set_option},    {"depends_on", depend}, {"attributes", note_attributes},
    {"binding", note_binding}, {"ident", ignore},      {"labels", name_keys},
};

/* The line without a comment at its end. */
static struct place strip_comment(struct place line)
{
    const char *text = line.source->text + line.offset;
    for (uint32_t index = 1; index + 1 < line.length; index++)
        if (text[index] == '/' && (text[index + 1] == '*' || text[index + 1] == '/') && strchr(" \t", text[index - 1]))
            line.length = index;
    return line;
}

struct error *parse_pragma(void *context, struct place line)
{
    struct pragma pragma = {.parser = context, .line = line};
    const char *expanded = NULL;
    TRY(macro_expand(pragma.parser->context->macros, strip_comment(line), &expanded));
    if (string_starts_with(expanded, "error"))
        return error_locate(error_new("#pragma D %s", expanded), line, "D_PRAGERR", NULL);

    char *rest = NULL;
    const char *name = strtok_r(arena_string(pragma.parser->arena, expanded), " \t", &rest);
    while (name && pragma.count < MOST_WORDS && (pragma.words[pragma.count] = strtok_r(NULL, " \t", &rest)))
        pragma.count++;
    for (size_t index = 0; name && index < COUNT_OF(pragmas); index++)
        if (string_equals(name, pragmas[index].name))
            return pragmas[index].obey(&pragma);
    return error_locate(error_new("unknown pragma '%s'", name ? name : ""), line, "D_PRAGMA_INVAL",
                        "D has option, depends_on, attributes, binding, labels and error");
}
