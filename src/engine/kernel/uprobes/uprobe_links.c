/* The kernel ties a uprobe that is for one process to one thread, its holder, and writes the breakpoint only in memory
 * that this thread has. One that has ended has none. A link's holder is always the main thread; but once the breakpoint
 * is there, the link keeps it and fires in all threads. So where the main thread has ended, a perf event of another
 * writes it. A perf event's own program stops for good when its holder ends, so without links all is attached again to
 * another thread. */
#include "engine/kernel/uprobes/uprobe_links.h"

#include "base/file.h"
#include "base/thread.h"
#include "engine/kernel/features.h"
#include "target/process/process.h"
#include "target/process/procfs.h"
#include "target/space.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ATTACH_UPROBE_MULTI = 48, KERNEL_ENOTSUPP = 524, MANY_EVENTS = 100, MOST_HANDOVERS = 8, MOST_ATTEMPTS = 32 };
enum { CLOSING_THREADS = 32, CLOSING_STACK = 64 << 10 };

/* BPF_LINK_CREATE's attributes for it, which are newer than our headers may be. */
struct multi_link {
    uint32_t program, target, attach_type, flags;
    const char *path;
    const uint64_t *offsets, *semaphores, *cookies;
    uint32_t count, multi_flags;
    int32_t process;
    uint32_t unused;
};

struct attaching {
    struct kernel_engine *engine;
    const struct uprobe_spots *spots;
    struct probed_process *probed; /* or NULL */
    struct arena *arena;           /* of `links` */
    struct descriptors *links;
    struct refusals *refusals;
};

static int create_multi_link(struct multi_link link)
{
    link.attach_type = ATTACH_UPROBE_MULTI;
    int descriptor = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
    return descriptor < 0 ? -errno : descriptor;
}

/* A kernel with multi-attach gets as far as refusing a directory. The first ones to have it fired only in a process's
 * main thread; those that are mended also check the process id first. */
bool kernel_engine_has_multi_uprobes(void)
{
    const struct program_request request = {.type = BPF_PROG_TYPE_KPROBE, .attach_type = ATTACH_UPROBE_MULTI};
    SCOPED(descriptor_close) int program = load_trial(&request);
    struct multi_link link = {.program = program, .path = "/", .offsets = &(uint64_t){0}, .count = 1};
    if (program < 0 || create_multi_link(link) != -EBADF)
        return false;
    link.process = -1;
    return create_multi_link(link) == -EINVAL;
}

struct error *uprobe_links_load(struct kernel_engine *engine, struct service service)
{
    engine->uprobes.has_multi = kernel_engine_has_multi_uprobes();
    const struct program_request request = {
        .entry = "rt_on_instruction",
        .type = BPF_PROG_TYPE_KPROBE,
        .attach_type = engine->uprobes.has_multi ? ATTACH_UPROBE_MULTI : 0,
        .service = service,
        .can_sleep = true,
    };
    return load_program(engine, &request, &engine->uprobes.program);
}

static int keep_link(struct attaching *attaching, int link)
{
    if (link >= 0)
        VECTOR_PUSH(attaching->arena, attaching->links, link);
    return link < 0 ? link : 0;
}

/* These three return 0 or -errno. */
static int attach_together(struct attaching *attaching, const struct uprobe_spot *spots, size_t count)
{
    SCOPED(memory_release) uint64_t *words = memory_allocate(3 * count, sizeof *words);
    for (size_t index = 0; index < count; index++) {
        words[index] = spots[index].offset;
        words[count + index] = spots[index].semaphore;
        words[2 * count + index] = spots[index].cookie;
    }
    return keep_link(attaching, create_multi_link((struct multi_link){
                                    .program = attaching->engine->uprobes.program,
                                    .path = attaching->spots->path,
                                    .offsets = words,
                                    .semaphores = words + count,
                                    .cookies = words + 2 * count,
                                    .count = count,
                                    .process = attaching->probed ? process_id(attaching->probed->process) : 0}));
}

/* An event for all processes must name a CPU, but its program runs on every one. */
static int attach_to_holder(struct attaching *attaching, const struct uprobe_spot *spot)
{
    struct kernel_engine *engine = attaching->engine;
    struct perf_event_attr attributes = {
        .type = engine->uprobes.event_type,
        .size = sizeof attributes,
        .config = spot->semaphore << 32,
        .uprobe_path = (uintptr_t)attaching->spots->path,
        .probe_offset = spot->offset,
        .disabled = engine->uprobes.has_multi,
    };
    int event = (int)syscall(SYS_perf_event_open, &attributes, attaching->probed ? attaching->probed->holder : -1,
                             attaching->probed ? -1 : sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || engine->uprobes.has_multi)
        return keep_link(attaching, event < 0 ? -errno : event);
    int failure = link_perf_event(engine, engine->uprobes.program, event, spot->cookie);
    close(event);
    return failure ?: keep_link(attaching, engine->links.items[--engine->links.count]);
}

static bool has_breakpoint(struct process *process, const struct uprobe_spot *spot)
{
    uint8_t first = spot->instruction->site->code[0];
    error_free(space_read(process_space(process), spot->address, &first, 1));
    return first != spot->instruction->site->code[0];
}

/* The holder may end at any moment, even between the kernel's finding it and writing the breakpoint. */
static int attach_alone(struct attaching *attaching, const struct uprobe_spot *spot)
{
    struct probed_process *probed = attaching->probed;
    bool has_multi = attaching->engine->uprobes.has_multi;
    for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        int failure = attach_to_holder(attaching, spot);
        if (!has_multi || !probed || (!failure && has_breakpoint(probed->process, spot)))
            return failure;
        pid_t living = process_living_thread(probed->process);
        if (living == probed->holder)
            return failure;
        probed->holder = living;
    }
    return -EAGAIN;
}

static struct error *explain_loss(const struct process *process, int failure)
{
    pid_t id = process_id(process);
    if (failure == -EAGAIN || process_living_thread(process) != id)
        return error_numbered(ESRCH, error_new("the threads of process %d end too soon to hold its uprobes", id));
    return error_numbered(ESRCH, error_new("process %d ended before its probes were enabled", id));
}

/* One site that the kernel refuses fails a whole link, so a range that fails is halved until that site stands alone. */
static struct error *attach_range(struct attaching *attaching, const struct uprobe_spot *spots, size_t count,
                                  bool is_link)
{
    int failure = is_link      ? attach_together(attaching, spots, count)
                  : count == 1 ? attach_alone(attaching, spots)
                               : -EOPNOTSUPP;
    if (failure == 0)
        return NULL;
    if (attaching->probed && (failure == -EAGAIN || failure == -ESRCH))
        return explain_loss(attaching->probed->process, failure);
    if (failure != -KERNEL_ENOTSUPP && failure != -EOPNOTSUPP && failure != -ENOEXEC)
        return kernel_refusal(-failure,
                              arena_format(attaching->arena, "cannot put probes in %s", attaching->spots->name));
    if (count == 1) {
        refusals_add_instruction(attaching->refusals, spots->instruction,
                                 "the kernel refuses a uprobe on that instruction");
        return NULL;
    }
    TRY(attach_range(attaching, spots, count / 2, is_link));
    return attach_range(attaching, spots + count / 2, count - count / 2, is_link);
}

static struct error *attach_events(struct attaching *attaching)
{
    struct probed_process *probed = attaching->probed;
    SCOPED(text_free) struct text type = {0};
    TRY(error_prefix(file_read("/sys/bus/event_source/devices/uprobe/type", 64, &type), "this kernel has no uprobes"));
    attaching->engine->uprobes.event_type = strtoul(text_string(&type), NULL, 10);
    if (probed)
        probed->holder = process_living_thread(probed->process);
    if (probed && probed->holder != process_id(probed->process))
        TRY(procfs_check_ids());
    return attach_range(attaching, attaching->spots->items, attaching->spots->count, false);
}

static struct error *attach(struct attaching *attaching)
{
    const struct uprobes *uprobes = &attaching->engine->uprobes;
    const struct uprobe_spots *spots = attaching->spots;
    const struct process *process = attaching->probed ? attaching->probed->process : NULL;
    if (!spots->count)
        return NULL;
    if (uprobes->has_multi) {
        TRY(attach_range(attaching, spots->items, spots->count, true));
        if (!process || process_living_thread(process) == process_id(process))
            return NULL;
    }
    if (spots->count > MANY_EVENTS)
        warn_user(&attaching->engine->setup.matcher->warner, "%s, so taking %zu sites away again will be slow",
                  uprobes->has_multi ? "the main thread has ended" : "this kernel has no multi-attach uprobes",
                  spots->count);
    return attach_events(attaching);
}

struct error *uprobe_links_attach_everywhere(struct kernel_engine *engine, const struct uprobe_spots *spots,
                                             struct arena *arena, struct descriptors *links, struct refusals *refusals)
{
    return attach(&(struct attaching){engine, spots, NULL, arena, links, refusals});
}

struct error *uprobe_links_attach_in(struct kernel_engine *engine, const struct uprobe_spots *spots,
                                     struct probed_process *probed, struct refusals *refusals)
{
    if (spots->count)
        VECTOR_PUSH(&probed->arena, &probed->attached, *spots);
    return attach(&(struct attaching){engine, spots, probed, &probed->arena, &probed->links, refusals});
}

static struct error *attach_again(struct kernel_engine *engine, struct probed_process *probed)
{
    SCOPED(arena_free) struct arena arena = {0};
    VECTOR_EACH(spots, &probed->attached)
        TRY(attach_events(&(struct attaching){engine, spots, probed, &probed->arena, &probed->links,
                                              &(struct refusals){.arena = &arena}}));
    return NULL;
}

static void tell_handover(const struct kernel_engine *engine, struct probed_process *probed)
{
    bool is_last = probed->handovers > MOST_HANDOVERS;
    VECTOR_EACH(spots, &probed->attached)
        VECTOR_EACH(spot, spots)
            VECTOR_EACH(enabled, &spot->instruction->probes)
                (*enabled)->is_incomplete = true;
    warn_user(&engine->setup.warner,
              "the probes in process %d %s, because this kernel ties uprobes to one thread, and that has ended",
              process_id(probed->process), is_last ? "fire no more" : "may have missed firings for a moment");
    probed->owes_notice = false;
}

/* A process that is ending loses its holder too. So the user is told only if it is still there at the next call. */
void uprobe_links_serve(struct kernel_engine *engine)
{
    VECTOR_EACH(each, &engine->probed_processes) {
        struct probed_process *probed = *each;
        if (engine->uprobes.has_multi || !probed->attached.count || process_has_ended(probed->process, NULL))
            continue;
        if (probed->owes_notice)
            tell_handover(engine, probed);
        if (probed->handovers > MOST_HANDOVERS || process_living_thread(probed->process) == probed->holder)
            continue;
        struct error *error = ++probed->handovers > MOST_HANDOVERS ? NULL : attach_again(engine, probed);
        if (error && error->number != ESRCH)
            probed->handovers = MOST_HANDOVERS + 1;
        probed->owes_notice = !error || error->number != ESRCH;
        error_free(error);
    }
}

struct closing {
    const struct descriptors *links;
    atomic_size_t next;
};

static void *close_some(void *argument)
{
    struct closing *closing = argument;
    for (size_t index; (index = closing->next++) < closing->links->count;)
        close(closing->links->items[index]);
    return NULL;
}

/* Closing a link can wait for a grace period. Closed together, they all wait for the same one. */
void links_close(struct descriptors *links)
{
    struct closing closing = {.links = links};
    pthread_t threads[CLOSING_THREADS];
    size_t started = 0;
    while (started < CLOSING_THREADS && started + 1 < links->count &&
           thread_start(&threads[started], CLOSING_STACK, close_some, &closing) == 0)
        started++;
    close_some(&closing);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    links->count = 0;
}
