/* The verdict on a panic or a fatal error of Go's. */
#pragma once

#include "tools/analyze/crash/facts.h"

/* Completes a crash whose member `go` has been read, and tells of one of those. */
void go_crash_conclude(struct arena *arena, struct crash *crash);
