/* Exceptions, and the ways in which the runtime ends a process. */
#pragma once

#include "managed/dotnet/threads.h"

/* NULL if the object is no exception. */
const struct managed_exception *dotnet_exception_at(struct dotnet *dotnet, uint64_t object);
/* As managed_runtime.dying_thread. */
const struct thread *dotnet_dying_thread(struct snapshot *snapshot);
/* For the thread that has the fatal signal or is dying, which has been described. */
struct managed_crash dotnet_crash_of(struct dotnet *dotnet, const struct dotnet_thread *thread);
