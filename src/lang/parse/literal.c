#include "lang/parse/literal.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static unsigned digit_value(char character)
{
    if (isdigit((unsigned char)character))
        return character - '0';
    return isxdigit((unsigned char)character) ? tolower((unsigned char)character) - 'a' + 10 : 16;
}

/* As in C: the first type that holds the value, and a decimal constant is unsigned only when it has to be. */
static const struct type *integer_type(uint64_t value, bool decimal, bool is_unsigned, unsigned longs)
{
    static const struct type *const types[] = {&type_int,           &type_unsigned_int, &type_long,
                                               &type_unsigned_long, &type_long_long,    &type_unsigned_long_long};
    for (size_t index = 2 * (size_t)longs; index < COUNT_OF(types); index++) {
        const struct type *type = types[index];
        uint64_t largest = UINT64_MAX >> (64 - 8 * type->size + type->is_signed);
        if (value <= largest && (type->is_signed ? !is_unsigned : is_unsigned || !decimal))
            return type;
    }
    return &type_unsigned_long_long;
}

struct error *literal_integer(const char *text, size_t length, struct token *token)
{
    bool hexadecimal = length > 2 && text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    unsigned base = hexadecimal ? 16 : text[0] == '0' ? 8 : 10;
    size_t index = hexadecimal ? 2 : 0;
    uint64_t value = 0;
    for (; index < length && digit_value(text[index]) < larger(base, 10); index++) {
        unsigned digit = digit_value(text[index]);
        if (digit >= base)
            return error_locate(error_new("%c is not an octal digit", text[index]), token->place, "D_INT_DIGIT",
                                "a leading 0 makes a constant octal");
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
            return error_locate(error_new("this constant does not fit in 64 bits"), token->place, "D_INT_OFLOW", NULL);
    }

    unsigned unsigneds = 0;
    unsigned longs = 0;
    for (size_t suffix = index; suffix < length; suffix++) {
        unsigneds += tolower((unsigned char)text[suffix]) == 'u';
        longs += tolower((unsigned char)text[suffix]) == 'l';
    }
    if (unsigneds > 1 || longs > 2 || index + unsigneds + longs != length)
        return error_locate(error_new("'%.*s' is neither a number nor a name", (int)smaller(length, 64), text),
                            token->place, "D_SYNTAX", NULL);
    token->kind = TOKEN_INTEGER;
    token->text = "";
    token->value = value;
    token->type = integer_type(value, base == 10, unsigneds, longs);
    return NULL;
}

/* `text` follows a backslash. Returns what follows the escape. One that C does not know keeps its backslash. */
static const char *read_escape(const char *text, struct text *out)
{
    static const char written[] = "abfnrtv\\'\"?";
    static const char meant[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *known = *text ? strchr(written, *text) : NULL;
    if (known) {
        text_append(out, &meant[known - written], 1);
        return text + 1;
    }
    if (*text == '\n')
        return text + 1;

    bool hexadecimal = text[0] == 'x' && isxdigit((unsigned char)text[1]);
    unsigned base = hexadecimal ? 16 : 8;
    const char *digits = text + hexadecimal;
    unsigned value = 0;
    size_t count = 0;
    for (; count < (hexadecimal ? 2U : 3U) && digit_value(digits[count]) < base; count++)
        value = value * base + digit_value(digits[count]);
    text_repeat(out, (char)(count ? value : '\\'), 1);
    return digits + count;
}

static struct error *character_value(const struct text *characters, struct token *token)
{
    if (characters->length == 0)
        return error_locate(error_new("empty character constant"), token->place, "D_CHR_NULL", NULL);
    if (characters->length > sizeof token->value)
        return error_locate(error_new("a character constant holds at most 8 characters"), token->place, "D_CHR_OFLOW",
                            "a string takes double quotes");
    token->kind = TOKEN_INTEGER;
    token->value = 0;
    for (size_t index = 0; index < characters->length; index++)
        token->value = token->value << 8 | (unsigned char)characters->bytes[index];
    token->type = integer_type(token->value, false, false, 0);
    if (characters->length == 1)
        token->value = type_wrap(&type_char, token->value);
    return NULL;
}

struct error *literal_quoted(struct arena *arena, const char *text, struct token *token, uint32_t *length)
{
    SCOPED(text_free) struct text characters = {0};
    bool is_string = text[0] == '"';
    const char *next = text + 1;
    while (*next != text[0]) {
        if (*next == '\n' || *next == '\0') {
            bool curly = strstr(text_string(&characters), is_string ? "\u201d" : "\u2019");
            return error_locate(
                error_new("this %s does not end on its line", is_string ? "string" : "character constant"),
                token->place, is_string ? "D_STR_NL" : "D_CHR_NL",
                curly ? "a curly quote does not close it: use a straight one" : NULL);
        }
        if (*next == '\\')
            next = read_escape(next + 1, &characters);
        else
            text_append(&characters, next++, 1);
    }
    *length = next + 1 - text;
    if (!is_string)
        return character_value(&characters, token);
    token->kind = TOKEN_STRING;
    token->text = arena_copy(arena, characters.bytes, characters.length);
    token->value = characters.length;
    return NULL;
}
