#include "managed/go/go.h"

#include "managed/go/death.h"

const struct managed_runtime go_language = {"Go", .dying_thread = go_dying_thread};
