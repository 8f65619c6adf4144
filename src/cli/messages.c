#include "cli/messages.h"

#include "base/blocking.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "output/escape.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *program = "fathom";

void messages_set_program(const char *path)
{
    if (path && basename(path)[0])
        program = basename(path);
}

const char *messages_program(void)
{
    return program;
}

/* Messages quote scripts, symbols and traced strings, none of which is trusted. */
static void add_lines(struct text *text, const char *lines)
{
    escape_for_terminal(text, lines, strlen(lines));
    if (!string_ends_with(lines, "\n"))
        text_add(text, "\n");
}

/* In one write, so that it is not interleaved with what a traced command says. */
static void say(const char *tag, const char *message, const char *excerpt)
{
    SCOPED(text_free) struct text text = {0};
    text_format(&text, "%s: ", program);
    if (tag)
        text_format(&text, "[%s] ", tag);
    add_lines(&text, message);
    if (excerpt && excerpt[0])
        add_lines(&text, excerpt);
    terminal_clear_status();
    blocking_add_message(text.bytes, text.length);
}

void messages_say(const char *message)
{
    say(NULL, message, NULL);
}

static void warn(void *context, const char *message)
{
    (void)context;
    messages_say(message);
}

const struct warner messages_warner = {.warn = warn};

int messages_fail(struct error *error, bool with_tag)
{
    bool is_failure = error && error->number != EPIPE;
    if (is_failure)
        say(with_tag ? error->tag : NULL, error->message, error->excerpt);
    error_free(error);
    return is_failure ? STATUS_FAILURE : STATUS_SUCCESS;
}

int messages_misuse(struct error *error)
{
    messages_fail(error_advise(error, "see %s --help", program), false);
    return STATUS_USAGE;
}
