#include "managed/go/go.h"

#include "managed/go/death.h"
#include "managed/go/events.h"
#include "managed/go/goroutines.h"
#include "managed/go/heap.h"

static const struct managed_scheduler scheduler = {go_process_read, go_death_read, go_frame_kind};

const struct managed_runtime go_language = {"Go",
                                            .dying_thread = go_dying_thread,
                                            .find_sites = go_find_sites,
                                            .events = &go_events,
                                            .heap = &go_heap_reader,
                                            .scheduler = &scheduler};
