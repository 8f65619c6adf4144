/* Probes in processes, as the kernel's uprobes: one link for each file where the kernel has multi-attach, and
 * otherwise a perf event for each site.
 *
 * The kernel ties a uprobe to one thread, its holder, and writes the breakpoint only in memory that this thread has.
 * One that has ended has none. A link's holder is always the main thread; but once the breakpoint is there, the link
 * keeps it and fires in all threads. So where the main thread has ended, a perf event of another writes it. A perf
 * event's own program stops for good when its holder ends, so without links all is attached again to another thread. */
#include "engine/kernel/state.h"

#include "arch/uprobe.h"
#include "base/file.h"
#include "engine/kernel/features.h"
#include "engine/kernel/moved_code.h"
#include "engine/refusals.h"
#include "target/process/process.h"
#include "target/process/procfs.h"
#include "target/space.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ATTACH_UPROBE_MULTI = 48, KERNEL_ENOTSUPP = 524, MANY_EVENTS = 100, MOST_HANDOVERS = 8, MOST_ATTEMPTS = 32 };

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
    struct probed_process *probed;
    struct refusals refusals;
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

static const char *known_obstacle(const struct instruction_site *site)
{
    return site_is_restartable(site) ? REFUSAL_RESTARTABLE : uprobe_obstacle(site->code, site->code_length);
}

/* These three return 0 or -errno. */
static int attach_together(struct attaching *attaching, const struct probed_instruction *instructions, size_t count)
{
    SCOPED(memory_release) uint64_t *words = memory_allocate(3 * count, sizeof *words);
    for (size_t index = 0; index < count; index++) {
        words[index] = instructions[index].site->file_offset;
        words[count + index] = instructions[index].site->semaphore_offset;
        words[2 * count + index] = instructions[index].first;
    }
    const struct site_file *file = instructions->site->file;
    int link = create_multi_link((struct multi_link){.program = attaching->engine->uprobes.program,
                                                     .path = file->path,
                                                     .offsets = words,
                                                     .semaphores = words + count,
                                                     .cookies = words + 2 * count,
                                                     .count = count,
                                                     .process = file->process});
    if (link >= 0)
        VECTOR_PUSH(&attaching->engine->arena, &attaching->engine->links, link);
    return link < 0 ? link : 0;
}

static int attach_to_holder(struct attaching *attaching, const struct probed_instruction *instruction)
{
    struct kernel_engine *engine = attaching->engine;
    const struct instruction_site *site = instruction->site;
    struct perf_event_attr attributes = {
        .type = engine->uprobes.event_type,
        .size = sizeof attributes,
        .config = site->semaphore_offset << 32,
        .uprobe_path = (uintptr_t)site->file->path,
        .probe_offset = site->file_offset,
        .disabled = engine->uprobes.has_multi,
    };
    SCOPED(descriptor_close)
    int event = (int)syscall(SYS_perf_event_open, &attributes, attaching->probed->holder, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;
    if (!engine->uprobes.has_multi)
        return link_perf_event(engine, engine->uprobes.program, event, instruction->first);
    VECTOR_PUSH(&engine->arena, &engine->links, event);
    event = -1;
    return 0;
}

static bool has_breakpoint(struct process *process, const struct instruction_site *site)
{
    uint8_t first = site->code[0];
    error_free(space_read(process_space(process), site->file->module->bias + site->address, &first, 1));
    return first != site->code[0];
}

/* The holder may end at any moment, even between the kernel's finding it and writing the breakpoint. */
static int attach_alone(struct attaching *attaching, const struct probed_instruction *instruction)
{
    struct probed_process *probed = attaching->probed;
    bool has_multi = attaching->engine->uprobes.has_multi;
    for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        int failure = attach_to_holder(attaching, instruction);
        if (!failure && (!has_multi || has_breakpoint(probed->process, instruction->site)))
            return 0;
        pid_t living = process_living_thread(probed->process);
        if (living == probed->holder || !has_multi)
            return failure;
        probed->holder = living;
    }
    return -EAGAIN;
}

/* One site that the kernel refuses fails a whole link, so a range that fails is halved until that site stands alone. */
static struct error *attach_range(struct attaching *attaching, const struct probed_instruction *instructions,
                                  size_t count, bool is_link)
{
    int failure = is_link      ? attach_together(attaching, instructions, count)
                  : count == 1 ? attach_alone(attaching, instructions)
                               : -EOPNOTSUPP;
    const struct site_file *file = instructions->site->file;
    if (failure == 0)
        return NULL;
    if (failure == -EAGAIN || (failure == -ESRCH && process_living_thread(attaching->probed->process) != file->process))
        return error_numbered(ESRCH,
                              error_new("the threads of process %d end too soon to hold its uprobes", file->process));
    if (failure == -ESRCH)
        return error_numbered(ESRCH, error_new("process %d ended before its probes were enabled", file->process));
    if (failure != -KERNEL_ENOTSUPP && failure != -EOPNOTSUPP && failure != -ENOEXEC)
        return kernel_refusal(-failure, arena_format(&attaching->engine->arena, "cannot put probes in %s", file->name));
    if (count == 1) {
        refusals_add_instruction(&attaching->refusals, instructions, "the kernel refuses a uprobe on that instruction");
        return NULL;
    }
    TRY(attach_range(attaching, instructions, count / 2, is_link));
    return attach_range(attaching, instructions + count / 2, count - count / 2, is_link);
}

static struct error *attach_files(struct attaching *attaching, bool is_link)
{
    const struct probed_instructions *all = &attaching->probed->attached;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && all->items[end].site->file == all->items[first].site->file)
            end++;
        TRY(attach_range(attaching, &all->items[first], end - first, is_link));
    }
    return NULL;
}

static struct error *attach_events(struct attaching *attaching)
{
    struct probed_process *probed = attaching->probed;
    SCOPED(text_free) struct text type = {0};
    TRY(error_prefix(file_read("/sys/bus/event_source/devices/uprobe/type", 64, &type), "this kernel has no uprobes"));
    attaching->engine->uprobes.event_type = strtoul(text_string(&type), NULL, 10);
    probed->holder = process_living_thread(probed->process);
    if (probed->holder != process_id(probed->process))
        TRY(procfs_check_ids());
    return attach_files(attaching, false);
}

static struct error *attach_process(struct attaching *attaching, const struct probed_instructions *instructions)
{
    struct kernel_engine *engine = attaching->engine;
    struct probed_process *probed = attaching->probed;
    pid_t id = process_id(probed->process);
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    TRY(error_prefix(regions_read(process_directory(probed->process), false, &arena, &regions),
                     "cannot inspect process %d", id));
    VECTOR_EACH(instruction, instructions) {
        if (instruction->site->file->process != id)
            continue;
        const char *obstacle = known_obstacle(instruction->site) ?: moved_code_obstacle(&regions, instruction->site);
        if (obstacle)
            refusals_add_instruction(&attaching->refusals, instruction, obstacle);
        else
            VECTOR_PUSH(&engine->arena, &probed->attached, *instruction);
    }
    if (engine->uprobes.has_multi) {
        TRY(attach_files(attaching, true));
        if (process_living_thread(probed->process) == id)
            return NULL;
    }
    if (probed->attached.count > MANY_EVENTS)
        warn_user(&engine->setup.warner, "%s, so taking %zu sites away again will be slow",
                  engine->uprobes.has_multi ? "the main thread has ended" : "this kernel has no multi-attach uprobes",
                  probed->attached.count);
    return attach_events(attaching);
}

struct error *uprobes_attach(struct kernel_engine *engine, const struct probed_instructions *instructions)
{
    if (instructions->count == 0)
        return NULL;
    engine->uprobes.has_multi = kernel_engine_has_multi_uprobes();
    struct enabled_probes probes = probes_of_kind(engine, SITE_INSTRUCTION);
    const struct program_request request = {
        .entry = "rt_on_instruction",
        .type = BPF_PROG_TYPE_KPROBE,
        .attach_type = engine->uprobes.has_multi ? ATTACH_UPROBE_MULTI : 0,
        .service = plan_service(engine->setup.plan, &probes, &engine->arena),
        .can_sleep = true,
    };
    TRY(load_program(engine, &request, &engine->uprobes.program));
    struct attaching attaching = {.engine = engine, .refusals = {.arena = &engine->arena}};
    VECTOR_EACH(instruction, instructions)
        probed_processes_find(engine, instruction->site->file->process);
    VECTOR_EACH(probed, &engine->probed_processes) {
        attaching.probed = *probed;
        TRY(attach_process(&attaching, instructions));
    }
    refusals_report(&attaching.refusals, &engine->setup.warner);
    return NULL;
}

static void tell_handover(const struct kernel_engine *engine, struct probed_process *probed)
{
    bool is_last = probed->handovers > MOST_HANDOVERS;
    VECTOR_EACH(instruction, &probed->attached)
        VECTOR_EACH(enabled, &instruction->probes)
            (*enabled)->is_incomplete = true;
    warn_user(&engine->setup.warner,
              "the probes in process %d %s, because this kernel ties uprobes to one thread, and that has ended",
              process_id(probed->process), is_last ? "fire no more" : "may have missed firings for a moment");
    probed->owes_notice = false;
}

/* A process that is ending loses its holder too. So the user is told only if it is still there at the next call. */
void uprobes_serve(struct kernel_engine *engine)
{
    VECTOR_EACH(each, &engine->probed_processes) {
        struct probed_process *probed = *each;
        if (engine->uprobes.has_multi || !probed->attached.count || process_has_ended(probed->process, NULL))
            continue;
        if (probed->owes_notice)
            tell_handover(engine, probed);
        if (probed->handovers > MOST_HANDOVERS || process_living_thread(probed->process) == probed->holder)
            continue;
        SCOPED(arena_free) struct arena arena = {0};
        struct error *error = ++probed->handovers > MOST_HANDOVERS
                                  ? NULL
                                  : attach_events(&(struct attaching){engine, probed, {.arena = &arena}});
        if (error && error->number != ESRCH)
            probed->handovers = MOST_HANDOVERS + 1;
        probed->owes_notice = !error || error->number != ESRCH;
        error_free(error);
    }
}
