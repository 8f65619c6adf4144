/* What -x, `#pragma D option` and setopt() can set. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

enum buffer_policy { BUFFER_SWITCH, BUFFER_FILL, BUFFER_RING };
enum engine_choice { ENGINE_AUTOMATIC, ENGINE_KERNEL, ENGINE_PROCESS };

enum { LARGEST_BUFFER = 256 << 20 };

/* Members bear the options' own names. Sizes are in bytes, rates are periods in nanoseconds. */
/* Whose inlined copies a description matches: see enum copies_wanted in providers/pattern.h. */
enum inlined_option { INLINED_ALL, INLINED_CALLED, INLINED_NONE };

struct options {
    /* The compiler's */
    bool argref, cpp, defaultargs, destructive, empty, errtags, verbose, zdefs;
    bool nolibs;
    bool follow;      /* probes in a process go along into its children and the programs that they run */
    bool noidle;      /* timers on every CPU do not fire in the idle thread */
    bool nativecalls; /* no system call fires the probe of another name */
    bool unnamed;     /* wildcards also match the functions that have no symbol */
    int inlined;      /* enum inlined_option */
    struct strings libdir;
    struct strings cpp_arguments; /* from define, undef, incdir and cpphdrs, as cpp takes them */
    const char *cpppath;
    uint64_t strsize;                   /* the most characters in a string, not counting its NUL: 256 */
    uint64_t scratchsize;               /* for alloca() and copyin() in one clause: 64k */
    uint64_t printsize;                 /* the most that print() records: 16k */
    uint64_t stackframes, ustackframes; /* 20 and 100 */
    uint64_t maxframes;                 /* 127 */

    /* The engine's */
    enum engine_choice engine;
    enum buffer_policy bufpolicy;
    bool bufresize;                            /* true for "auto" */
    uint64_t bufsize, aggsize, dynvarsize;     /* 4m, 2m, 4m */
    bool is_bufsize_chosen, is_aggsize_chosen; /* by the user; otherwise they are lowered on a machine with many CPUs */
    uint64_t process_bufsize;                  /* no option: a subcommand's own bufsize for the process engine; or 0 */
    uint64_t unwindsize;                       /* 0 chooses by whether the run has processes of its own */
    uint64_t aggkeys;                          /* 0 leaves it to whoever keeps the keys */
    uint64_t nspec, specsize;                  /* 1 and 32k */
    int64_t cpu;                               /* -1 for all */

    /* Those that setopt() can change while tracing runs */
    uint64_t switchrate; /* 0 adapts to the load */
    uint64_t aggrate;    /* 1 s */
    bool quiet, flowindent, rawbytes, droptags;
    bool aggsortkey, aggsortrev, agghist, aggpack, aggzoom;
    uint64_t aggsortkeypos, aggsortpos;
    uint64_t stackindent;
    bool lines;     /* user addresses are shown with their files, lines and inlined functions */
    bool oneline;   /* traced strings are escaped wherever they go, newlines and tabs included */
    bool noresolve; /* user addresses are shown without their symbols */
    bool utf8;      /* from encoding: packed histograms may use block characters */

    bool json; /* from oformat */

    /* The command line's */
    struct strings environment; /* from setenv and unsetenv: NAME=VALUE, or NAME alone to remove it */
    bool command_line_ended;    /* from then on, options that act before a script is read are refused */
};

struct options options_default(void);

/* `value` is NULL when the option stands alone. Strings are copied into `arena`. With `running`, only what setopt()
 * may change is accepted. The message names the option and what it takes. */
MUST_CHECK struct error *options_set(struct options *options, struct arena *arena, const char *name, const char *value,
                                     bool running);

struct option_summary {
    const char *name;
    const char *value; /* a word for what it takes, or its choices with | between them; NULL for a flag */
    bool has_effect;
};

/* Each option in turn, and then false. */
bool options_summarize(size_t index, struct option_summary *out);
