#include "cli/line_editor.h"

#include "base/text.h"

#include <dlfcn.h>
#include <histedit.h>
#include <stdlib.h>
#include <string.h>

#define LIBEDIT(name) ((__typeof__(&(name)))dlsym(library, #name))

enum { HISTORY_LINES = 1000 };

static void *library;

struct line_editor {
    struct line_source source;
    EditLine *line;
    History *past;
    struct text typed;
};

static const struct line_source *source_of(EditLine *line)
{
    void *source = NULL;
    LIBEDIT(el_get)(line, EL_CLIENTDATA, &source);
    return source;
}

static const char *give_prompt(EditLine *line)
{
    return source_of(line)->prompt;
}

static int give_character(EditLine *line, wchar_t *out)
{
    int byte = source_of(line)->read_byte(source_of(line)->context);
    *out = byte == EOF ? 0 : byte;
    return byte != EOF;
}

static unsigned char complete(EditLine *line, int key)
{
    (void)key;
    SCOPED(arena_free) struct arena arena = {0};
    const struct line_source *source = source_of(line);
    const LineInfo *now = LIBEDIT(el_line)(line);
    const char *more =
        source->complete(source->context, arena_copy(&arena, now->buffer, now->cursor - now->buffer), &arena);
    return !more ? CC_REDISPLAY : LIBEDIT(el_insertstr)(line, more) == 0 ? CC_REFRESH : CC_ERROR;
}

struct error *line_editor_open(struct line_source source, struct line_editor **out)
{
    library = dlopen("libedit.so.2", RTLD_NOW);
    if (!library)
        return error_new("libedit is missing; install libedit2");
    struct line_editor *editor = memory_allocate(1, sizeof *editor);
    *editor = (struct line_editor){source, LIBEDIT(el_init)("fathom", stdin, stdout, stderr), LIBEDIT(history_init)()};
    if (!editor->line || !editor->past)
        memory_exhausted();
    LIBEDIT(history)(editor->past, &(HistEvent){0}, H_SETSIZE, HISTORY_LINES);
    LIBEDIT(history)(editor->past, &(HistEvent){0}, H_SETUNIQUE, 1);
    __auto_type set = LIBEDIT(el_set);
    set(editor->line, EL_CLIENTDATA, &editor->source);
    set(editor->line, EL_EDITOR, "emacs");
    set(editor->line, EL_PROMPT, give_prompt);
    set(editor->line, EL_HIST, LIBEDIT(history), editor->past);
    set(editor->line, EL_GETCFN, give_character);
    /* el_set() would leak its wide copies of these strings. */
    LIBEDIT(el_wset)(editor->line, EL_ADDFN, L"complete", L"Complete the word before the cursor", complete);
    set(editor->line, EL_BIND, "^I", "complete", NULL);
    set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    *out = editor;
    return NULL;
}

void line_editor_close(struct line_editor *editor)
{
    if (!editor)
        return;
    LIBEDIT(el_end)(editor->line);
    LIBEDIT(history_end)(editor->past);
    text_free(&editor->typed);
    free(editor);
}

const char *line_editor_read(struct line_editor *editor)
{
    const char *typed = LIBEDIT(el_gets)(editor->line, &(int){0});
    if (!typed || !string_ends_with(typed, "\n"))
        return NULL;
    text_truncate(&editor->typed, 0);
    text_append(&editor->typed, typed, strlen(typed) - 1);
    if (typed[strspn(typed, " \t\n")])
        LIBEDIT(history)(editor->past, &(HistEvent){0}, H_ENTER, editor->typed.bytes);
    return text_string(&editor->typed);
}
