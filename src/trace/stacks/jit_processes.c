#include "trace/stacks/jit_processes.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "probe/stacks.h"
#include "target/live_snapshot.h"
#include "target/process/processes.h"

#include <stdlib.h>

enum { SLOTS = RT_JIT_SETS * RT_JIT_WAYS };

/* Probes ask without end about a process whose generated code is of no known runtime. */
#define SHORTEST_WAIT (4 * MILLISECOND)
#define LONGEST_WAIT (4 * SECOND)

/* It goes with the rt_jit of the same index. */
struct slot {
    struct process *process; /* or NULL */
    const struct managed_runtime *runtime;
    void *state; /* or NULL, if probes have no rt_jit */
    uint64_t salt, check_address, check_word;
    uint64_t looked, wait;
    struct snapshot *memory;
};

struct jit_processes {
    const struct shared_tables *shared;
    struct processes *members;
    struct processes *opened; /* a set of our own, since most are no members; NULL until the first */
    struct warner warner;
    const struct managed_runtime *warned_of;
    uint64_t described;
    struct slot slots[SLOTS];
};

struct jit_processes *jit_processes_create(const struct shared_tables *shared, struct processes *members,
                                           struct warner warner)
{
    struct jit_processes *jits = memory_allocate(1, sizeof *jits);
    jits->shared = shared;
    jits->members = members;
    jits->warner = warner;
    return jits;
}

/* A traced process is not told where the memory of strangers lies. */
static void publish(const struct jit_processes *jits, const struct slot *slot, const struct rt_jit *jit)
{
    size_t offset = offsetof(struct rt_stacks, jits) + sizeof *jit * (slot - jits->slots);
    bool is_secret = jit->process && !processes_find(jits->members, (pid_t)jit->process);
    for (size_t index = jit->process ? sizeof *jit / sizeof(uint64_t) : 1; index-- > 0;)
        shared_tables_set(jits->shared, offset + index * sizeof(uint64_t), ((const uint64_t *)jit)[index], is_secret);
}

static void close_state(struct slot *slot)
{
    snapshot_release(&slot->memory);
    if (slot->state)
        slot->runtime->jit->close(slot->state);
    slot->state = NULL;
}

static void withdraw(const struct jit_processes *jits, struct slot *slot)
{
    if (slot->state)
        publish(jits, slot, &(struct rt_jit){0});
    close_state(slot);
}

static void empty(struct jit_processes *jits, struct slot *slot)
{
    withdraw(jits, slot);
    if (slot->process)
        processes_close(jits->opened, slot->process);
    *slot = (struct slot){0};
}

void jit_processes_destroy(struct jit_processes *jits)
{
    for (struct slot *slot = jits->slots; slot < jits->slots + SLOTS; slot++)
        close_state(slot);
    if (jits->opened)
        processes_destroy(jits->opened);
    free(jits);
}

/* The process's own; or else an empty one; or one without a runtime; or the one that was looked at longest ago. */
static struct slot *slot_for(struct jit_processes *jits, pid_t id)
{
    struct slot *set = &jits->slots[(size_t)id % RT_JIT_SETS * RT_JIT_WAYS];
    struct slot *chosen = set;
    for (struct slot *slot = set; slot < set + RT_JIT_WAYS; slot++) {
        if (slot->process && process_id(slot->process) == id)
            return slot;
        if (!slot->state == !chosen->state ? slot->looked < chosen->looked : !slot->state)
            chosen = slot;
    }
    return chosen;
}

static const struct managed_runtime *jit_runtime_of(struct process *process)
{
    error_free(space_refresh(process_space(process)));
    VECTOR_EACH(module, space_modules(process_space(process))) {
        const struct managed_runtime *runtime = managed_jit_in(*module);
        if (runtime)
            return runtime;
    }
    return NULL;
}

static void tell_problem(struct jit_processes *jits, const struct slot *slot, const char *problem)
{
    if (!problem || jits->warned_of == slot->runtime)
        return;
    warn_user(&jits->warner, "the frames of %s in process %d cannot be read: %s", slot->runtime->language,
              process_id(slot->process), problem);
    jits->warned_of = slot->runtime;
}

static void describe(struct jit_processes *jits, struct slot *slot)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    slot->runtime = jit_runtime_of(slot->process);
    if (slot->runtime)
        error_free(live_snapshot_take(slot->process, NULL, SNAPSHOT_PLAIN, &snapshot));
    struct rt_jit jit = {0};
    const char *problem = NULL;
    slot->state = snapshot ? slot->runtime->jit->open(snapshot, &jit, &problem) : NULL;
    if (slot->state) {
        jit.process = process_id(slot->process);
        jit.salt = slot->salt = ++jits->described * SLOTS + (slot - jits->slots);
        slot->check_address = jit.check_address;
        slot->check_word = jit.check_word;
        publish(jits, slot, &jit);
    } else {
        tell_problem(jits, slot, problem);
    }
    bool is_starting = snapshot && !slot->state && !problem && slot->wait < SECOND;
    slot->wait = is_starting ? slot->wait + SHORTEST_WAIT : smaller(2 * slot->wait + SHORTEST_WAIT, LONGEST_WAIT);
    slot->looked = clock_now();
}

static bool is_current(const struct slot *slot)
{
    SCOPED(snapshot_release) struct snapshot *memory = live_snapshot_of_memory(slot->process);
    return slot->state && snapshot_integer(memory, slot->check_address, sizeof(uint64_t)) == slot->check_word;
}

static bool serve_again(struct slot *slot)
{
    if (!slot->runtime->jit->serve)
        return true;
    if (clock_now() - slot->looked < SHORTEST_WAIT)
        return false;
    SCOPED(snapshot_release) struct snapshot *memory = live_snapshot_of_memory(slot->process);
    slot->runtime->jit->serve(slot->state, memory);
    slot->looked = clock_now();
    return true;
}

/* Returns false if it is too soon to look again. */
static bool look_at(struct jit_processes *jits, pid_t id)
{
    struct slot *slot = slot_for(jits, id);
    if (slot->process && (process_id(slot->process) != id || process_has_ended(slot->process, NULL)))
        empty(jits, slot);
    if (slot->process && is_current(slot))
        return serve_again(slot);
    if (slot->process && !slot->state && clock_now() - slot->looked < slot->wait)
        return false;
    withdraw(jits, slot);
    jits->opened = jits->opened ?: processes_create_beside(jits->members);
    if (!slot->process)
        error_free(processes_open(jits->opened, id, &slot->process));
    if (slot->process)
        describe(jits, slot);
    return true;
}

void jit_processes_add(struct jit_processes *jits, pid_t id)
{
    look_at(jits, id);
}

const struct space *jit_processes_watch(struct jit_processes *jits, pid_t id)
{
    struct slot *slot = slot_for(jits, id);
    if (!slot->runtime || jits->warned_of != slot->runtime)
        slot->wait = 0;
    look_at(jits, id);
    if (!slot->state)
        return NULL;
    error_free(space_refresh(process_space(slot->process)));
    return process_space(slot->process);
}

void jit_processes_serve(struct jit_processes *jits)
{
    VECTOR_EACH(engine, jits->shared->engines) {
        struct rt_stacks *stacks = (struct rt_stacks *)((*engine)->memory + jits->shared->storage->stacks);
        for (uint32_t *wanted = stacks->wanted_jits; wanted < stacks->wanted_jits + RT_WANTED; wanted++) {
            pid_t id = (pid_t)__atomic_load_n(wanted, __ATOMIC_RELAXED);
            bool may_ask = id > 0 && ((*engine)->is_private || processes_find(jits->members, id));
            if (may_ask && look_at(jits, id))
                __atomic_store_n(wanted, 0, __ATOMIC_RELAXED);
        }
    }
}

void jit_processes_review(struct jit_processes *jits)
{
    for (struct slot *slot = jits->slots; slot < jits->slots + SLOTS; slot++)
        if (slot->process && process_has_ended(slot->process, NULL))
            empty(jits, slot);
}

struct jit_names jit_processes_name(struct jit_processes *jits, uint64_t salt, const struct rt_jit_frame *frame)
{
    struct slot *slot = &jits->slots[salt % SLOTS];
    if (!slot->state || slot->salt != salt)
        return (struct jit_names){0};
    struct jit_names names = {slot->runtime->language};
    if (!slot->memory && process_has_ended(slot->process, NULL))
        return names;
    slot->memory = slot->memory ?: live_snapshot_of_memory(slot->process);
    slot->runtime->jit->name(slot->state, slot->memory, frame, &names.frames);
    if (!is_current(slot)) /* its memory went meanwhile, so a part of a name may have read as zeroes */
        names.frames.count = 0;
    else if (!names.frames.count && slot->runtime->jit->problem && !process_has_ended(slot->process, NULL))
        tell_problem(jits, slot, slot->runtime->jit->problem(slot->state));
    return names;
}

uint64_t jit_processes_find_step(struct jit_processes *jits, pid_t id, uint64_t site, bool is_interrupted,
                                 struct jit_step *out)
{
    struct slot *slot = slot_for(jits, id);
    if (!slot->state || process_id(slot->process) != id)
        look_at(jits, id);
    if (!slot->state || process_id(slot->process) != id || !slot->runtime->jit->find_step ||
        (!slot->memory && !is_current(slot)))
        return 0;
    slot->memory = slot->memory ?: live_snapshot_of_memory(slot->process);
    return slot->runtime->jit->find_step(slot->state, slot->memory, site, is_interrupted, out) ? slot->salt : 0;
}

void jit_processes_forget_memory(struct jit_processes *jits)
{
    for (struct slot *slot = jits->slots; slot < jits->slots + SLOTS; slot++)
        snapshot_release(&slot->memory);
}
