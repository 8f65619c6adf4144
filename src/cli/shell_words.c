#include "cli/shell_words.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool is_escape(const char *next, char quote)
{
    return next[0] == '\\' && next[1] && (!quote || (quote == '"' && strchr("\"\\$`", next[1])));
}

/* Returns the quote that is still open at the end, or 0. */
static char read_word(const char **next, struct text *word)
{
    char quote = 0;
    for (; **next && (quote || !isspace((unsigned char)**next)); ++*next) {
        if (is_escape(*next, quote))
            text_append(word, ++*next, 1);
        else if (**next == quote)
            quote = 0;
        else if (!quote && (**next == '"' || **next == '\''))
            quote = **next;
        else
            text_append(word, *next, 1);
    }
    return quote;
}

struct error *shell_words_split(const char *command, struct arena *arena, struct strings *out)
{
    for (const char *next = command;;) {
        while (isspace((unsigned char)*next))
            next++;
        if (!*next)
            return NULL;
        SCOPED(text_free) struct text word = {0};
        char quote = read_word(&next, &word);
        if (quote)
            return error_new("a %c is never closed in: %s", quote, command);
        VECTOR_PUSH(arena, out, arena_string(arena, text_string(&word)));
    }
}

const char *shell_words_quote(const struct strings *words, struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    VECTOR_EACH(word, words) {
        text_format(&text, "%s%s", word > words->items ? " " : "", **word ? "" : "\"\"");
        for (const char *next = *word; *next; next++) {
            if (*next == '\'')
                text_add(&text, "\\'\\''");
            else
                text_format(&text, "%s%c", isspace((unsigned char)*next) || strchr("\"\\", *next) ? "\\" : "", *next);
        }
    }
    return arena_format(arena, "'%s'", text_string(&text));
}
