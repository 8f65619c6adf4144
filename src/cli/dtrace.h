/* The command line of dtrace(1): runs, lists or compiles D programs. */
#pragma once

/* Returns the status to exit with. */
int dtrace_command(int count, char **words);
