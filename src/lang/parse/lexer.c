#include "lang/parse/lexer.h"

#include "base/text.h"
#include "base/utf8.h"
#include "lang/parse/description.h"
#include "lang/parse/literal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Longer spellings come before their prefixes. */
static const char *const punctuation[] = {
    "(",  ")",  ";",  ",",  "{",  "}",  "[",  "]",  "...", "<<=", ">>=", "->", "++", "--", "<<", ">>",
    "<=", ">=", "==", "!=", "&&", "||", "^^", "+=", "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "+",
    "-",  "*",  "/",  "%",  "&",  "|",  "^",  "~",  "!",   "<",   ">",   "=",  "?",  ":",  ".",
};

/* What word processors and web pages put in place of ASCII. */
static const struct {
    const char *bytes, *name, *instead;
} impostors[] = {
    {"\u201c", "a curly quote (U+201C)", "a straight \""},
    {"\u201d", "a curly quote (U+201D)", "a straight \""},
    {"\u201e", "a curly quote (U+201E)", "a straight \""},
    {"\u2018", "a curly quote (U+2018)", "a straight '"},
    {"\u2019", "a curly quote (U+2019)", "a straight '"},
    {"\u2010", "a typographic hyphen (U+2010)", "a plain -"},
    {"\u2011", "a no-break hyphen (U+2011)", "a plain -"},
    {"\u2013", "an en dash (U+2013)", "a plain -"},
    {"\u2014", "an em dash (U+2014)", "a plain - or --"},
    {"\u2212", "a minus sign (U+2212)", "a plain -"},
    {"\u2192", "an arrow (U+2192)", "->"},
    {"\u2026", "an ellipsis (U+2026)", "three full stops"},
    {"\u00a0", "a no-break space (U+00A0)", "a plain space"},
    {"\u202f", "a narrow no-break space (U+202F)", "a plain space"},
    {"\u200b", "a zero-width space (U+200B)", "nothing"},
    {"\ufeff", "a byte-order mark (U+FEFF)", "nothing"},
    {"\xff\xfe", "a UTF-16 byte-order mark", "UTF-8 for the whole file"},
    {"\xfe\xff", "a UTF-16 byte-order mark", "UTF-8 for the whole file"},
};

static const char *here(const struct lexer *lexer)
{
    return lexer->source->text + lexer->offset;
}

static struct place ahead(const struct lexer *lexer, size_t length)
{
    return (struct place){lexer->source, lexer->offset, length};
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '`';
}

/* The name of a process's module may have dots, as in a.out``total. */
static size_t name_length(const char *text)
{
    enum { LONGEST_MODULE = 255 };
    size_t length = 0;
    while (length < LONGEST_MODULE && text[length] != '`' && (is_name_character(text[length]) || text[length] == '.'))
        length++;
    length = text[length] == '`' && text[length + 1] == '`' ? length : 0;
    while (is_name_character(text[length]))
        length++;
    return length;
}

static struct error *stray_character(const struct lexer *lexer)
{
    const char *text = here(lexer);
    for (size_t index = 0; index < COUNT_OF(impostors); index++) {
        if (string_starts_with(text, impostors[index].bytes)) {
            return error_locate(error_new("%s is not part of D", impostors[index].name), ahead(lexer, 1), "D_SYNTAX",
                                arena_format(lexer->arena, "use %s instead", impostors[index].instead));
        }
    }
    unsigned char byte = *text;
    uint32_t code = 0;
    size_t length = utf8_decode((const uint8_t *)text, lexer->source->length - lexer->offset, &code);
    struct error *error = length > 1 ? error_new("the character U+%04X may stand only in strings and comments", code)
                          : isgraph(byte)
                              ? error_new("stray '%c' in the script", byte)
                              : error_new("stray byte 0x%02x in the script, which must be UTF-8 text", byte);
    return error_locate(error, ahead(lexer, 1), "D_SYNTAX", NULL);
}

static bool at_line_start(const struct lexer *lexer)
{
    uint32_t offset = lexer->offset;
    while (offset > 0 && isblank((unsigned char)lexer->source->text[offset - 1]))
        offset--;
    return offset == 0 || lexer->source->text[offset - 1] == '\n';
}

/* Steps over `word` and the blanks after it, if that is what `*text` starts with. */
static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    if (name_length(*text) != length || !string_starts_with(*text, word))
        return false;
    *text += length + strspn(*text + length, " \t");
    return true;
}

static void mark_line(struct lexer *lexer, const char *text, uint32_t next_line)
{
    struct source *source = lexer->source;
    char *rest = NULL;
    struct line_marker marker = {.offset = next_line, .line = strtoul(text, &rest, 10)};
    marker.file = source->markers.count ? source->markers.items[source->markers.count - 1].file : source->name;
    rest += strspn(rest, " \t");
    if (rest[0] == '"' && rest[1] != '<' && !string_starts_with(rest, "\"/dev/"))
        marker.file = arena_copy(lexer->arena, rest + 1, strcspn(rest + 1, "\"\n"));
    else if (rest[0] == '"')
        marker.file = source->name;
    VECTOR_PUSH(lexer->arena, &source->markers, marker);
}

/* pack(), pack(N), pack(push), pack(push, N) or pack(pop) */
static void obey_packing(struct lexer *lexer, const char *text)
{
    uint8_t *packings = lexer->packings;
    text += strspn(text, "( \t");
    if (take_word(&text, "pop")) {
        memmove(packings, packings + 1, sizeof lexer->packings - 1);
        return;
    }
    bool pushes = take_word(&text, "push");
    if (pushes)
        memmove(packings + 1, packings, sizeof lexer->packings - 1);
    text += strspn(text, ", \t");
    unsigned long packing = isdigit((unsigned char)*text) ? strtoul(text, NULL, 10) : 0;
    if ((packing || !pushes) && packing <= 16 && !(packing & (packing - 1)))
        packings[0] = packing;
}

static struct error *obey_directive(struct lexer *lexer, struct place line)
{
    const char *start = lexer->source->text;
    const char *text = here(lexer) + 1;
    uint32_t end = line.offset + line.length;
    text += strspn(text, " \t");

    if (take_word(&text, "line") || isdigit((unsigned char)*text)) {
        mark_line(lexer, text, end + 1);
    } else if (take_word(&text, "pragma")) {
        if (take_word(&text, "D"))
            return lexer->on_pragma(lexer->context, (struct place){line.source, text - start, end - (text - start)});
        if (take_word(&text, "pack"))
            obey_packing(lexer, text);
        if (end == lexer->source->length && text == start + end)
            return error_locate(error_new("the script ends inside a pragma"), line, "D_PRAGMA_MALFORM", NULL);
    } else if (take_word(&text, "error")) {
        return error_locate(error_new("#error %.*s", (int)(start + end - text), text), line, "D_PRAGERR", NULL);
    } else if (*text != '!' && text != start + end && !take_word(&text, "ident")) {
        return error_locate(error_new("this directive is for the C preprocessor"), line, "D_PRAGCTL_INVAL",
                            "run the script with -C");
    }
    return NULL;
}

static struct error *skip_directive(struct lexer *lexer)
{
    struct place line = ahead(lexer, strcspn(here(lexer), "\n"));
    if (line.offset >= lexer->directives_to) {
        lexer->directives_to = line.offset + 1;
        TRY(obey_directive(lexer, line));
    }
    lexer->offset += line.length;
    return NULL;
}

struct error *lexer_skip(struct lexer *lexer)
{
    for (;;) {
        const char *text = here(lexer);
        if (isspace((unsigned char)text[0]) || (text[0] == '\\' && text[1] == '\n')) {
            lexer->offset++;
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = memmem(text + 2, lexer->source->length - lexer->offset - 2, "*/", 2);
            if (!end)
                return error_locate(error_new("this comment never ends"), ahead(lexer, 2), "D_SYNTAX",
                                    "close it with */");
            lexer->offset += end + 2 - text;
        } else if (text[0] == '/' && text[1] == '/') {
            lexer->offset += strcspn(text, "\n");
        } else if (text[0] == '#' && at_line_start(lexer)) {
            TRY(skip_directive(lexer));
        } else {
            return NULL;
        }
    }
}

/* $1 is a number if it reads as one, and otherwise a name. $$1 is always a string. */
static struct error *read_macro(struct lexer *lexer, struct token *token)
{
    const char *written = here(lexer);
    token->place.length = macro_length(written);
    TRY(macro_value(lexer->macros, token->place, &token->text));

    const char *digits = token->text + (token->text[0] == '-' || token->text[0] == '+');
    if (written[1] == '$' || (written[1] == '0' && token->place.length == 2)) {
        token->kind = TOKEN_STRING;
        token->value = strlen(token->text);
    } else if (isdigit((unsigned char)digits[0])) {
        bool negative = token->text[0] == '-';
        TRY(literal_integer(digits, strlen(digits), token));
        token->value = negative ? type_wrap(token->type, -token->value) : token->value;
    } else if (token->text[0] == '"') {
        TRY(literal_quoted(lexer->arena, token->text, token, &(uint32_t){0}));
    } else {
        token->kind = token->text[0] == '@' ? TOKEN_AGGREGATION : TOKEN_NAME;
    }
    return NULL;
}

static struct error *read_token(struct lexer *lexer, struct token *token)
{
    const char *text = here(lexer);
    /* A module's name may start with a digit, as in 9pnet`p9_client. */
    if (isdigit((unsigned char)text[0]) && !memchr(text, '`', name_length(text))) {
        token->place.length = name_length(text);
        if (text[token->place.length] == '.')
            return error_locate(error_new("D has no floating-point constants"), token->place, "D_SYNTAX", NULL);
        return literal_integer(text, token->place.length, token);
    }
    if (is_name_character(text[0]) || text[0] == '@') {
        token->kind = text[0] == '@' ? TOKEN_AGGREGATION : TOKEN_NAME;
        token->place.length = 1 + name_length(text + 1);
        token->text = arena_copy(lexer->arena, text, token->place.length);
        return NULL;
    }
    if (text[0] == '"' || text[0] == '\'')
        return literal_quoted(lexer->arena, text, token, &token->place.length);
    if (text[0] == '$')
        return read_macro(lexer, token);
    for (size_t index = 0; index < COUNT_OF(punctuation); index++) {
        if (punctuation[index][0] == text[0] && string_starts_with(text, punctuation[index])) {
            token->kind = TOKEN_PUNCTUATION;
            token->text = punctuation[index];
            token->place.length = strlen(token->text);
            return NULL;
        }
    }
    return stray_character(lexer);
}

struct error *lexer_next(struct lexer *lexer, struct token *out)
{
    TRY(lexer_skip(lexer));
    *out = (struct token){.kind = TOKEN_END, .place = ahead(lexer, 0), .text = ""};
    if (lexer->offset < lexer->source->length)
        TRY(read_token(lexer, out));
    lexer->offset += out->place.length;
    return NULL;
}

struct place lexer_description(const struct lexer *lexer)
{
    return ahead(lexer, description_length(here(lexer)));
}

struct place lexer_name(const struct lexer *lexer)
{
    return ahead(lexer, isdigit((unsigned char)*here(lexer)) ? 0 : name_length(here(lexer)));
}
