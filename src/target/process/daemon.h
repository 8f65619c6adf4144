/* What a launched command leaves running when it ends, as one that starts a daemon does. */
#pragma once

#include "target/process/process.h"

/* One such process, or 0. The kernel keeps no record of an orphan's first parent. So this takes one that is younger
 * than the command, has gone to the process that adopts our orphans, and runs the command's program or is in our
 * process group. */
pid_t daemon_find(struct process *launched);
