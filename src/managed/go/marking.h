/* Marks the objects of Go's heap that can be reached, and wakes the goroutines that wait for them. For the files of
 * this folder: managed/go/reachability.c has the method. */
#pragma once

#include "image/go/pointer_maps.h"
#include "managed/go/process.h"
#include "managed/go/spans.h"

/* Only this pass wakes goroutines. A later one marks with its own number, and passes over what this one has marked. */
enum { GO_FIRST_PASS = 1 };

/* One of the goroutines that wait for an object. */
struct go_waiter {
    size_t goroutine;
    struct go_waiter *next;
};

struct go_group_slots {
    bool is_known, is_exact;
    struct go_slots slots; /* from the stack pointer */
};

struct go_marking {
    struct managed_tasks *process;
    const struct task_request *request;
    struct page_cache memory;
    struct go_spans spans;
    struct table waiters;    /* by the start of the object */
    struct table by_address; /* goroutines */
    const struct go_heap_layout *layout;
    struct go_group_slots *slots;
    bool *is_awake;
    size_t undecided;
    uint64_t bytes_scanned;
    struct {
        VECTOR_OF(uint64_t);
    } objects, goroutines; /* that have yet to be scanned */
    uint8_t pass;
    bool is_in_running_code;
    struct arena arena;
};

bool go_marking_is_over_limit(const struct go_marking *marking);
/* Also if a read has failed, or nobody is left in doubt. */
bool go_marking_must_stop(const struct go_marking *marking);
/* Whether it is woken only when one of its objects is reached. */
bool go_marking_is_in_doubt(const struct managed_task *goroutine);
uint8_t *go_marking_mark_of(struct go_marking *marking, struct go_span *span, uint64_t address);

/* These two only add to what has yet to be scanned. */
void go_marking_wake(struct go_marking *marking, size_t index);
void go_marking_reach(struct go_marking *marking, uint64_t address);

/* These reach from each word. */
void go_marking_scan(struct go_marking *marking, uint64_t start, uint64_t end);
void go_marking_scan_record(struct go_marking *marking, uint64_t address, const struct code_ranges *pointers);
void go_marking_scan_object(struct go_marking *marking, uint64_t object);
