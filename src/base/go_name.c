#include "base/go_name.h"

#include "base/text.h"

#include <string.h>

enum { LONGEST_ARGUMENTS = 4096 };

size_t go_type_arguments_length(const char *text)
{
    if (*text != '[' || (!string_starts_with(text, "[...]") && !string_starts_with(text, "[go.shape.")))
        return 0;
    int depth = 0;
    for (size_t length = 0; length < LONGEST_ARGUMENTS && text[length] && text[length] != '\n';) {
        depth += (text[length] == '[') - (text[length] == ']');
        length++;
        if (!depth)
            return length;
    }
    return 0;
}

size_t go_literal_length(const char *text)
{
    if (text[0] == '.' && text[1] == '(' && text[2] == '*' && text[3] != ')')
        return strlen(".(*");
    return go_type_arguments_length(text);
}
