/* Plain kprobes, defined through a tracefs that is mounted nowhere.
 *
 * perf_event_open() can make a kprobe by itself, but not one that waits for its module, that follows more than a few
 * calls at once to their returns, or that tells how many firings it missed. The price is that a definition outlives a
 * tracer that is killed. It is then disabled, and costs nothing; the next tracer removes it. */
#pragma once

#include "base/error.h"
#include "providers/probe.h"

struct kprobes;

MUST_CHECK struct error *kprobes_open(struct kprobes **out);
/* Removes the definitions, so their events must be closed first. */
void kprobes_close(struct kprobes **kprobes);

/* Defines a kprobe, and gives a perf event for it or -errno. */
int kprobes_add(struct kprobes *kprobes, const struct probe *probe, const struct function_site *site);
uint64_t kprobes_count_missed(const struct kprobes *kprobes);
