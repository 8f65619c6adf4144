#include "cli/debug_prompt.h"

#include "base/file.h"
#include "base/path.h"
#include "cli/line_editor.h"
#include "cli/messages.h"
#include "lang/source.h"
#include "output/escape.h"
#include "tools/kernel/debug/commands.h"
#include "tools/kernel/debug/completion.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_FILE = 16 << 20, LONGEST_LINE = 1 << 16, MOST_COMPLETIONS_SHOWN = 100 };

static const char prompt_text[] = "(fathom) ";
static const char byte_order_mark[] = "\xef\xbb\xbf";

struct prompt {
    struct debug_session session;
    struct runner runner;
    bool is_at_terminal;
    bool was_interrupted;  /* while a line was typed */
    struct error *failure; /* of the stub, meanwhile */
};

struct error *debug_prompt_read_files(const struct strings *paths, struct arena *arena, struct scripts *out)
{
    VECTOR_EACH(path, paths) {
        SCOPED(text_free) struct text text = {0};
        TRY(path_read(*path, PATH_UNPLANTED, LARGEST_FILE, &text));
        if (strlen(text_string(&text)) != text.length)
            return error_new("%s has NUL bytes; commands are text, in UTF-8", *path);
        const struct source *source = source_create(arena, *path, text_string(&text), text.length);
        VECTOR_PUSH(arena, out, (struct script){*path, source->text, source->length});
    }
    return NULL;
}

static struct error *ended(void)
{
    return error_bare(EINTR);
}

/* A reader that has stalled must not keep the guest stopped once a signal has come. */
static struct error *flush(struct prompt *prompt)
{
    struct text *text = &prompt->session.view.printer.text;
    struct error *error = NULL;
    for (size_t done = 0; done < text->length && !error; done += PIPE_BUF) {
        struct pollfd watched[] = {{STDOUT_FILENO, POLLOUT}, {prompt->session.target->endings, POLLIN}};
        TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
        error = watched[1].revents ? ended()
                                   : file_write(STDOUT_FILENO, "standard output", text->bytes + done,
                                                smaller(PIPE_BUF, text->length - done));
    }
    text_truncate(text, 0);
    return error;
}

/* Gives EOF at the end of the input, and also if `was_interrupted` or `failure` has been set. */
static int read_byte(void *context)
{
    struct prompt *prompt = context;
    struct debug_session *session = &prompt->session;
    for (;;) {
        struct pollfd watched[] = {{session->target->endings, POLLIN},
                                   {session->interrupts, POLLIN},
                                   {STDIN_FILENO, POLLIN},
                                   {session->target->stub ? qemu_stub_descriptor(session->target->stub) : -1, POLLIN}};
        unsigned char byte = 0;
        TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
        prompt->was_interrupted = signals_take(session->interrupts) && prompt->is_at_terminal;
        if (watched[0].revents)
            prompt->failure = ended();
        else if (watched[3].revents)
            prompt->failure = run_catch_up(&prompt->runner);
        if (prompt->failure || prompt->was_interrupted)
            return EOF;
        if (watched[2].revents)
            return read(STDIN_FILENO, &byte, 1) == 1 ? byte : EOF;
    }
}

static bool is_final(const struct prompt *prompt, const struct error *error)
{
    const struct qemu_stub *stub = prompt->session.target->stub;
    return error->number == EINTR || error->number == ESTALE || error->number == EPIPE ||
           (stub && qemu_stub_is_lost(stub));
}

/* What a command has shown before it failed comes first. */
static struct error *perform(struct prompt *prompt, const char *line)
{
    struct error *error = debug_command_run(&prompt->runner, line);
    return error_first(error, flush(prompt));
}

static struct error *tolerate(const struct prompt *prompt, struct error *error)
{
    if (!error || !prompt->is_at_terminal || is_final(prompt, error))
        return error;
    messages_fail(error, false);
    return NULL;
}

static struct error *show_prompt(struct prompt *prompt)
{
    text_add(&prompt->session.view.printer.text, prompt_text);
    return flush(prompt);
}

/* So that the output reads as a terminal would have shown it. */
static struct error *echo(struct prompt *prompt, const char *line)
{
    escape_for_terminal(&prompt->session.view.printer.text, line, strlen(line));
    text_add(&prompt->session.view.printer.text, "\n");
    return flush(prompt);
}

static struct error *run_file(struct prompt *prompt, const struct script *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    char *rest = arena_string(&arena, file->text);
    for (unsigned number = 1; rest && !prompt->session.is_over; number++) {
        const char *line = strsep(&rest, "\n");
        if (!line[strspn(line, " \t")] || line[strspn(line, " \t")] == '#')
            continue;
        TRY(show_prompt(prompt));
        TRY(echo(prompt, line));
        TRY(error_prefix(perform(prompt, line), "%s:%u", file->path, number));
    }
    return NULL;
}

/* Adds what all the choices share. If that is nothing, it lists them. */
static const char *complete(void *context, const char *line, struct arena *arena)
{
    struct prompt *prompt = context;
    struct completions found = completions_of(&prompt->session, line, arena);
    if (!found.names.count)
        return "";
    const char *first = found.names.items[0];
    size_t shared = found.typed;
    while (first[shared] && first[shared] == found.names.items[found.names.count - 1][shared])
        shared++;
    if (shared > found.typed || found.names.count == 1)
        return arena_format(arena, "%.*s%s", (int)(shared - found.typed), first + found.typed,
                            found.names.count == 1 && strlen(line) == found.typed ? " " : "");
    struct text *text = &prompt->session.view.printer.text;
    for (size_t index = 0; index < smaller(found.names.count, MOST_COMPLETIONS_SHOWN); index++)
        text_format(text, "%s%s", index ? "  " : "\n", found.names.items[index]);
    if (found.names.count > MOST_COMPLETIONS_SHOWN)
        text_format(text, "  ... and %zu more", found.names.count - MOST_COMPLETIONS_SHOWN);
    text_add(text, "\n");
    error_free(flush(prompt));
    return NULL;
}

/* Gives NULL if the line was abandoned, or there is none. The last line of a file may lack its newline. */
static struct error *read_plain_line(struct prompt *prompt, struct text *line, const char **out)
{
    TRY(show_prompt(prompt));
    text_truncate(line, 0);
    int byte = 0;
    while ((byte = read_byte(prompt)) != '\n' && byte != EOF) {
        if (!byte || line->length == LONGEST_LINE)
            return error_new("a command is a line of text, of at most %d bytes", LONGEST_LINE);
        text_repeat(line, (char)byte, byte != '\r');
    }
    if (byte == EOF && (!line->length || prompt->failure || prompt->was_interrupted))
        return NULL;
    *out = text_string(line) + (string_starts_with(text_string(line), byte_order_mark) ? strlen(byte_order_mark) : 0);
    return prompt->is_at_terminal ? NULL : echo(prompt, *out);
}

static struct error *run_input(struct prompt *prompt, struct line_editor *editor)
{
    SCOPED(text_free) struct text plain = {0};
    SCOPED(text_free) struct text last = {0};
    while (!prompt->session.is_over) {
        const char *line = editor ? line_editor_read(editor) : NULL;
        if (!editor)
            TRY(read_plain_line(prompt, &plain, &line));
        text_add(&prompt->session.view.printer.text, line ? "" : "\n");
        TRY(error_first(prompt->failure, flush(prompt)));
        if (!line && !prompt->was_interrupted)
            break;
        if (!line || *line || !prompt->is_at_terminal || !debug_command_repeats(text_string(&last))) {
            text_truncate(&last, 0);
            text_add(&last, line ?: "");
        }
        TRY(tolerate(prompt, perform(prompt, text_string(&last))));
    }
    return NULL;
}

static struct error *converse(struct prompt *prompt, const struct scripts *files)
{
    struct error *error = flush(prompt);
    VECTOR_EACH(file, files)
        error = error ?: run_file(prompt, file);
    TRY(tolerate(prompt, error));
    struct line_editor *editor = NULL;
    if (prompt->is_at_terminal)
        messages_fail(
            error_prefix(line_editor_open((struct line_source){prompt_text, prompt, read_byte, complete}, &editor),
                         "there is no history or completion"),
            false);
    error = run_input(prompt, editor);
    line_editor_close(editor);
    return error;
}

struct error *debug_prompt_run(struct stopped_target *target, const struct strings *module_folders,
                               const struct scripts *files)
{
    struct prompt prompt = {.runner = {&prompt.session},
                            .is_at_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)};
    struct error *error = session_open(&prompt.session, target, module_folders, messages_warner);
    prompt.session.breakpoints = breakpoints_create();
    error = error ?: converse(&prompt, files);
    breakpoints_destroy(prompt.session.breakpoints);
    arena_free(&prompt.runner.arena);
    session_close(&prompt.session);
    if (!error || error->number != EINTR)
        return error;
    error_free(error);
    return NULL;
}
