/* The flags that subcommands share, and their TARGET. */
#pragma once

#include "base/arena.h"
#include "target/process/processes.h"
#include "tools/script_run.h"

/* One of a subcommand's own. A value is the next word, or follows `=`. */
struct flag {
    const char *name; /* with its dashes */
    bool *is_given;   /* for a flag without a value */
    struct strings *values;
    bool names_input; /* a file, which -o must not replace */
};

struct subcommand {
    const char *help;
    const struct flag *flags; /* ends with a zeroed one */
    bool watches;             /* takes --duration and a command */
    bool runs_nothing;        /* watches, but refuses a command */
    bool script_runs;         /* watches by running a D program, and takes -x */
    bool takes_many;          /* several -p, a selector, and -x follow */
    bool takes_operand;
    bool takes_words;   /* any number, none of which is a target */
    bool checks_output; /* the subcommand itself checks that -o can be written */
};

/* The help for -x, in a subcommand that runs a D program. */
#define HELP_FOR_OVERRIDES "set engine, bufsize, aggsize, aggkeys, dynvarsize or unwindsize, as for a script\n"

/* The help for TARGET, in a subcommand that takes many processes. */
#define HELP_FOR_TARGETS                                                                                               \
    "TARGET:\n"                                                                                                        \
    "  -p PID            a running process; may be repeated\n"                                                         \
    "  --name NAME       the processes of this name, present and future\n"                                             \
    "  --cgroup PATH     the processes in this cgroup or below it, present and future\n"
#define HELP_FOR_ALL "  --all             every process\n"
#define HELP_FOR_FOLLOW "  -x follow         with these or a command: their descendants too, present and future\n"

struct invocation {
    bool wants_json;
    bool is_verbose;
    const char *output_path; /* or NULL */
    uint64_t duration;       /* nanoseconds, or 0 */
    pid_t process;           /* the first of -p, or 0 */
    char **command;          /* the words after --, or NULL */
    struct targets targets;  /* all of them */
    const char *operand;     /* or NULL */
    struct strings words;
    struct overrides overrides;
    struct arena arena;
};

/* False if there is nothing more to do: help, a misuse or why -o cannot be written was printed, and `*status` is what
 * to exit with. The file of -o is not changed: leave it so until there is something to write. */
bool subcommand_parse(const struct subcommand *subcommand, int count, char **words, struct invocation *out,
                      int *status);
void invocation_free(struct invocation *invocation);
/* As messages_misuse(), but points at the subcommand's own help. */
int subcommand_misuse(const char *name, struct error *error);

/* Each reads the last of a flag's values. If it has none, `*out` stays. */
MUST_CHECK struct error *subcommand_read_number(const char *flag, const struct strings *values, uint64_t least,
                                                uint64_t most, uint64_t *out);
const char *subcommand_last_value(const struct strings *values);

/* A span of time, which must have a unit. `what` is for the message. */
MUST_CHECK struct error *subcommand_read_time(const char *what, const char *text, uint64_t *nanoseconds);
/* For a report: --json was given, or the name of the output ends in .json. */
bool invocation_reports_json(const struct invocation *invocation);

/* Fails if there is none. `why_not_all` is NULL if --all is allowed. */
MUST_CHECK struct error *invocation_check_targets(const struct invocation *invocation, const char *name,
                                                  const char *why_not_all);

/* A run with the invocation's targets and duration, which shows its progress on the terminal. */
struct script_run invocation_script_run(const struct invocation *invocation);

/* Opens the process of -p, or starts the command and holds it. */
MUST_CHECK struct error *invocation_open_target(const struct invocation *invocation, struct processes *processes,
                                                struct process **out);
struct snapshot;

/* Opens the core that the operand names, as core_file_open() does. */
MUST_CHECK struct error *invocation_open_core(const struct invocation *invocation, const char *root,
                                              struct snapshot **out);
/* Replaces the file at `path`, or with NULL writes to standard output. */
MUST_CHECK struct error *subcommand_write(const char *path, const char *bytes, size_t length);
