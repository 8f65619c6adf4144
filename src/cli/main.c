/* Sets the process up, and chooses between a subcommand and the command line of dtrace(1). */
#include "base/utf8.h"
#include "cli/command_table.h"
#include "cli/dtrace.h"
#include "cli/messages.h"

#include <ctype.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Several threads may run out together, and only the first says so. */
static void leave_for_lack_of_memory(void)
{
    static atomic_flag is_leaving = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_leaving))
        pause();
    fputs(messages_program(), stderr);
    fputs(": out of memory\n", stderr);
    _exit(STATUS_FAILURE);
}

/* Otherwise the next file to be opened would take a closed stream's number, and get its output. Reading and writing
 * the stand-in fail just as they would have. */
static void reserve_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/", O_PATH) < 0)
            _exit(STATUS_FAILURE);
}

/* Web pages turn the hyphen of a flag into a dash, and the flag would then be taken for an operand. */
static struct error *find_pasted_dash(int count, char **words)
{
    for (int index = 1; index < count && !string_equals(words[index], "--"); index++) {
        const uint8_t *word = (const uint8_t *)words[index];
        uint32_t first = 0;
        size_t size = word[0] ? utf8_decode(word, strlen(words[index]), &first) : 0;
        bool is_dash = (first >= 0x2010 && first <= 0x2015) || first == 0x2212;
        if (size && is_dash && isalpha(word[size]))
            return error_new("\"%s\" starts with a dash (U+%04X), but a flag starts with a plain -", words[index],
                             first);
    }
    return NULL;
}

int main(int count, char **words)
{
    messages_set_program(words[0]);
    memory_on_exhaustion(leave_for_lack_of_memory);
    /* Large tables are mostly left untouched, and fresh pages need no clearing. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    reserve_standard_streams();
    signal(SIGPIPE, SIG_IGN); /* these two become errors, after which the probes are taken out in good order */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if it were inherited as ignored, no child could be waited for */
    struct error *error = find_pasted_dash(count, words);
    if (error)
        return messages_misuse(error);
    if (count < 2 || words[1][0] == '-' || string_equals(messages_program(), "dtrace"))
        return dtrace_command(count, words);
    return run_command(count - 1, words + 1);
}
