/* Lists the goroutines of a process. */
#pragma once

#include "managed/go/process.h"

/* NULL if the process has no Go in it. */
struct go_process *go_process_read(struct snapshot *snapshot, const struct go_request *request);
/* For SCOPED. */
void go_process_release(struct go_process **process);
