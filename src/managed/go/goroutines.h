/* Lists the goroutines of a process. */
#pragma once

#include "managed/go/process.h"

/* NULL if the process has no Go in it. */
struct managed_tasks *go_process_read(struct snapshot *snapshot, const struct task_request *request);
enum task_frame_kind go_frame_kind(const struct frame *frame);
