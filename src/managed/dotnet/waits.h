/* What a thread of .NET waits for. */
#pragma once

#include "managed/dotnet/threads.h"

struct dotnet_monitors {
    struct table by_address; /* a dac_sync_block for each that has been asked about */
};

/* All threads have been described. */
struct managed_wait dotnet_wait_of(struct dotnet *dotnet, const struct dotnet_threads *threads,
                                   struct dotnet_monitors *monitors, const struct dotnet_thread *thread,
                                   struct native_wait native);
