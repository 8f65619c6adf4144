#include "cli/terminal.h"

#include "base/blocking.h"
#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static struct {
    bool is_shown;
    uint64_t time;
    char initial; /* a change marks a new stage, shown at once since the next update may be far off */
} status;

static bool is_capable(int descriptor)
{
    return isatty(descriptor) && !string_equals(getenv("TERM") ?: "", "dumb");
}

bool terminal_wants_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable(descriptor) && !(refusal && refusal[0]);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void terminal_show_status(const char *words)
{
    uint64_t now = clock_now();
    if (now - status.time < SECOND / 10 && words[0] == status.initial)
        return;
    status.time = now;
    status.initial = words[0];
    if (!is_capable(STDERR_FILENO) || is_in_background())
        return;
    /* A line that wrapped could not be erased. */
    struct winsize size = {0};
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    SCOPED(text_free) struct text line = {0};
    text_format(&line, ERASE_LINE "%.*s\r", width - 1, words);
    blocking_add_message(line.bytes, line.length);
    status.is_shown = true;
}

void terminal_clear_status(void)
{
    if (status.is_shown)
        blocking_add_message(ERASE_LINE, strlen(ERASE_LINE));
    status.is_shown = false;
}
