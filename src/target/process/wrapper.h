/* Commands whose job is to start another program, such as env, timeout or a shell script. */
#pragma once

#include "target/process/process.h"

enum wrapper {
    WRAPPER_NONE,
    WRAPPER_EXECS, /* it will run the other in its own place */
    WRAPPER_FORKS, /* it will run it as a child, or that cannot be told */
};

/* Judges a launched command by its name, its arguments and, for a shell, the script's last command. */
enum wrapper wrapper_of(struct process *process);
