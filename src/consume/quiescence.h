/* Waiting for the firings that are under way. Probes take no lock that the tracer shares and never wait for it; this
 * wait is the only synchronisation between the two. */
#pragma once

#include "engine/engine.h"

/* Returns once every firing that had a scratch area at the call has ended, or false after `patience` nanoseconds: a
 * firing can sleep on a page fault, or be stopped with its process. */
bool await_firings(const struct engines *engines, uint64_t patience);
