#include "output/json/json.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <string.h>

static void add_quoted(struct text *text, const char *string, size_t left)
{
    text_add(text, "\"");
    while (left) {
        size_t plain = 0;
        while (plain < left && string[plain] >= ' ' && string[plain] <= '~' && string[plain] != '"' &&
               string[plain] != '\\')
            plain++;
        text_append(text, string, plain);
        string += plain;
        left -= plain;
        if (!left)
            break;
        uint32_t character = 0;
        size_t size = utf8_decode((const uint8_t *)string, left, &character);
        if (!size)
            text_add(text, "\\ufffd");
        else if (character == '"' || character == '\\')
            text_format(text, "\\%c", *string);
        else if (character < ' ' || (character >= 0x7f && character < 0xa0))
            text_format(text, "\\u%04" PRIx32, character);
        else
            text_append(text, string, size);
        string += larger(size, 1);
        left -= larger(size, 1);
    }
    text_add(text, "\"");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        text_add(json->text, ",");
    json->needs_comma = true;
    if (key) {
        add_quoted(json->text, key, strlen(key));
        text_add(json->text, ":");
    }
}

static void add_bracket(struct json *json, const char *bracket, bool closes)
{
    text_add(json->text, bracket);
    json->needs_comma = closes;
}

void json_open_object(struct json *json, const char *key)
{
    begin_value(json, key);
    add_bracket(json, "{", false);
}

void json_close_object(struct json *json)
{
    add_bracket(json, "}", true);
}

void json_open_array(struct json *json, const char *key)
{
    begin_value(json, key);
    add_bracket(json, "[", false);
}

void json_close_array(struct json *json)
{
    add_bracket(json, "]", true);
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        add_quoted(json->text, value, strlen(value));
    else
        text_add(json->text, "null");
}

void json_bytes(struct json *json, const char *key, const char *bytes, size_t length)
{
    begin_value(json, key);
    add_quoted(json->text, bytes, length);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    char digits[24];
    char *first = digits + sizeof digits;
    for (uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value; rest || first == digits + sizeof digits;
         rest /= 10)
        *--first = (char)('0' + rest % 10);
    if (value < 0)
        *--first = '-';
    text_append(json->text, first, digits + sizeof digits - first);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    text_format(json->text, "%" PRIu64, value);
}

void json_number(struct json *json, const char *key, const char *number)
{
    begin_value(json, key);
    text_add(json->text, number);
}

void json_boolean(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    text_add(json->text, value ? "true" : "false");
}

void json_address(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    text_format(json->text, "\"0x%" PRIx64 "\"", value);
}
