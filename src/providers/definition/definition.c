/* A definition names the program's own C types, which D need not know, so this reads no more of a type than its size.
 */
#include "providers/definition/definition.h"

#include "base/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each takes a register at the probe. */
enum { MOST_ARGUMENTS = 12 };

struct reader {
    const char *path;
    const char *next;
    long line;
    const char *token; /* "" at the end */
    struct table typedefs;
    struct arena *arena;
};

static const struct defined_argument pointer = {"unsigned long", 8};

/* The first row that a type has a word of decides. */
static const struct {
    const char *words;
    struct defined_argument argument;
} basic_types[] = {
    {" double ", {"double", 8}},
    {" float ", {"float", 4}},
    {" char int8_t ", {"signed char", -1}},
    {" uint8_t uchar_t bool _Bool ", {"unsigned char", 1}},
    {" short int16_t ", {"short", -2}},
    {" uint16_t ushort_t ", {"unsigned short", 2}},
    {" long ", {"long", -8}},
    {" uint64_t ulong_t size_t uintptr_t string ", {"unsigned long", 8}},
    {" int signed unsigned enum int32_t pid_t ", {"int", -4}},
    {" uint32_t uint_t uid_t gid_t ", {"unsigned int", 4}},
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static void skip_to(struct reader *reader, const char *place)
{
    for (; reader->next < place; reader->next++)
        reader->line += *reader->next == '\n';
}

/* The preprocessor's `# 12 "file"` gives the number of the line after it. */
static void skip_directive(struct reader *reader)
{
    const char *end = strchrnul(reader->next, '\n');
    while (*end && end[-1] == '\\')
        end = strchrnul(end + 1, '\n');
    const char *word = reader->next + 1 + strspn(reader->next + 1, " ");
    skip_to(reader, end);
    if (isdigit((unsigned char)*word))
        reader->line = strtol(word, NULL, 10) % INT32_MAX - 1;
}

static void skip_blanks(struct reader *reader)
{
    for (;;) {
        const char *next = reader->next;
        if (isspace((unsigned char)*next)) {
            skip_to(reader, next + 1);
        } else if (*next == '#') {
            skip_directive(reader);
        } else if (string_starts_with(next, "//")) {
            skip_to(reader, strchrnul(next, '\n'));
        } else if (string_starts_with(next, "/*")) {
            const char *end = strstr(next + 2, "*/");
            skip_to(reader, end ? end + 2 : next + strlen(next));
        } else {
            return;
        }
    }
}

static void advance(struct reader *reader)
{
    skip_blanks(reader);
    const char *start = reader->next;
    const char *end = start + (*start != '\0');
    if (is_word_character(*start)) {
        while (is_word_character(*end))
            end++;
    } else if (*start == '"' || *start == '\'') {
        while (*end && *end != *start && *end != '\n')
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == *start;
    }
    reader->token = arena_copy(reader->arena, start, end - start);
    skip_to(reader, end);
}

static bool accept(struct reader *reader, const char *token)
{
    bool is_there = string_equals(reader->token, token);
    if (is_there)
        advance(reader);
    return is_there;
}

static struct error *expected(const struct reader *reader, const char *what)
{
    struct error *error = error_new("%s:%ld: expected %s before %s", reader->path, reader->line, what,
                                    *reader->token ? reader->token : "the end of the file");
    error->tag = "D_SYNTAX";
    return error;
}

static bool is_name(const char *token)
{
    return is_word_character(*token) && !isdigit((unsigned char)*token);
}

/* Gathers a declaration's tokens up to one of `stops`. Of what is in brackets, only the opening one is kept. */
static struct strings read_declaration(struct reader *reader, const char *stops)
{
    struct strings tokens = {0};
    for (size_t depth = 0; *reader->token && (depth || !strchr(stops, *reader->token)); advance(reader)) {
        if (!depth)
            VECTOR_PUSH(reader->arena, &tokens, reader->token);
        if (strchr("([{", *reader->token))
            depth++;
        else if (depth && strchr(")]}", *reader->token))
            depth--;
    }
    return tokens;
}

static bool has_any(struct reader *reader, const struct strings *tokens, const char *words)
{
    VECTOR_EACH(token, tokens)
        if (strstr(words, arena_format(reader->arena, " %s ", *token)))
            return true;
    return false;
}

/* A type that is not known is passed as a long, which holds any integer or pointer. */
static struct defined_argument classify(struct reader *reader, struct strings tokens)
{
    if (has_any(reader, &tokens, " * [ ( "))
        return pointer;
    VECTOR_EACH(token, &tokens) {
        const struct defined_argument *named = table_get(&reader->typedefs, *token);
        if (named)
            return *named;
    }
    for (size_t index = 0; index < COUNT_OF(basic_types); index++) {
        struct defined_argument argument = basic_types[index].argument;
        if (!has_any(reader, &tokens, basic_types[index].words))
            continue;
        if (argument.size > 0 || !has_any(reader, &tokens, " unsigned "))
            return argument;
        return (struct defined_argument){
            argument.size == -1 ? "unsigned char" : arena_format(reader->arena, "unsigned %s", argument.c_type),
            -argument.size};
    }
    return (struct defined_argument){"long", -8};
}

static void read_typedef(struct reader *reader)
{
    struct strings tokens = read_declaration(reader, ";");
    if (tokens.count < 2)
        return;
    const char *name = tokens.items[--tokens.count];
    struct defined_argument argument = classify(reader, tokens);
    if (is_name(name))
        table_put(&reader->typedefs, reader->arena, name, arena_copy(reader->arena, &argument, sizeof argument));
}

static struct error *read_arguments(struct reader *reader, struct defined_probe *probe)
{
    if (!accept(reader, "("))
        return expected(reader, "(");
    if (accept(reader, ")"))
        return NULL;
    do {
        struct strings tokens = read_declaration(reader, ",);}");
        if (!tokens.count)
            return expected(reader, "a type");
        if (tokens.count > 1 || !string_equals(tokens.items[0], "void"))
            VECTOR_PUSH(reader->arena, &probe->arguments, classify(reader, tokens));
    } while (accept(reader, ","));
    return accept(reader, ")") ? NULL : expected(reader, ")");
}

static struct error *read_probe(struct reader *reader, const char *provider, struct defined_probes *out)
{
    if (!is_name(reader->token))
        return expected(reader, "the probe's name");
    struct defined_probe probe = {provider, reader->token,
                                  arena_format(reader->arena, "%s_%s_semaphore", provider, reader->token)};
    long line = reader->line;
    VECTOR_EACH(earlier, out)
        if (string_equals(earlier->semaphore, probe.semaphore))
            return error_new("%s:%ld: the probe %s is declared twice", reader->path, line, probe.name);
    advance(reader);
    TRY(read_arguments(reader, &probe));
    if (probe.arguments.count > MOST_ARGUMENTS)
        return error_new("%s:%ld: the probe %s has over %d arguments; pass a pointer to a structure instead",
                         reader->path, line, probe.name, MOST_ARGUMENTS);
    if (accept(reader, ":"))
        TRY(read_arguments(reader, &(struct defined_probe){0}));
    VECTOR_PUSH(reader->arena, out, probe);
    return accept(reader, ";") || string_equals(reader->token, "}") ? NULL : expected(reader, ";");
}

static struct error *read_provider(struct reader *reader, struct defined_probes *out)
{
    const char *name = reader->token;
    if (!is_name(name))
        return expected(reader, "the provider's name");
    advance(reader);
    if (!accept(reader, "{"))
        return expected(reader, "{");
    while (!accept(reader, "}")) {
        if (!accept(reader, "probe"))
            return expected(reader, "probe or }");
        TRY(read_probe(reader, name, out));
    }
    return NULL;
}

struct error *definition_parse(const char *path, const char *text, struct arena *arena, struct defined_probes *out)
{
    struct reader reader = {.path = path, .next = text, .line = 1, .arena = arena};
    bool has_provider = false;
    for (advance(&reader); *reader.token;) {
        if (accept(&reader, "provider")) {
            TRY(read_provider(&reader, out));
            has_provider = true;
        } else if (accept(&reader, "typedef")) {
            read_typedef(&reader);
        } else if (accept(&reader, "{")) {
            read_declaration(&reader, "}");
        } else if (accept(&reader, "(")) {
            read_declaration(&reader, ")");
        } else {
            advance(&reader);
        }
    }
    if (!has_provider)
        return error_new("%s defines no provider; write one as: provider NAME { probe NAME(TYPE, ...); };", path);
    return NULL;
}
