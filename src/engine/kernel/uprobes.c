/* Probes in processes, as the kernel's uprobes: one link for each file where the kernel has multi-attach, and
 * otherwise a perf event for each site. */
#include "engine/kernel/state.h"

#include "arch/uprobe.h"
#include "base/file.h"
#include "engine/kernel/features.h"
#include "engine/refusals.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ATTACH_UPROBE_MULTI = 48, KERNEL_ENOTSUPP = 524, MANY_EVENTS = 100 };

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
    int program;
    bool has_multi;
    uint32_t event_type; /* without multi-attach */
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

/* These two return 0 or -errno. */
static int attach_together(struct attaching *attaching, const struct probed_instruction *instructions, size_t count)
{
    SCOPED(memory_release) uint64_t *words = memory_allocate(3 * count, sizeof *words);
    for (size_t index = 0; index < count; index++) {
        words[index] = instructions[index].site->file_offset;
        words[count + index] = instructions[index].site->semaphore_offset;
        words[2 * count + index] = instructions[index].first;
    }
    const struct site_file *file = instructions->site->file;
    int link = create_multi_link((struct multi_link){.program = attaching->program,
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

static int attach_alone(struct attaching *attaching, const struct probed_instruction *instruction)
{
    const struct instruction_site *site = instruction->site;
    struct perf_event_attr attributes = {
        .type = attaching->event_type,
        .size = sizeof attributes,
        .config = site->semaphore_offset << 32,
        .uprobe_path = (uintptr_t)site->file->path,
        .probe_offset = site->file_offset,
    };
    SCOPED(descriptor_close)
    int event = (int)syscall(SYS_perf_event_open, &attributes, site->file->process, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : link_perf_event(attaching->engine, attaching->program, event, instruction->first);
}

/* One site that the kernel refuses fails a whole link, so a range that fails is halved until that site stands alone. */
static struct error *attach_range(struct attaching *attaching, const struct probed_instruction *instructions,
                                  size_t count)
{
    int failure = attaching->has_multi ? attach_together(attaching, instructions, count)
                  : count == 1         ? attach_alone(attaching, instructions)
                                       : -EOPNOTSUPP;
    const struct site_file *file = instructions->site->file;
    if (failure == 0)
        return NULL;
    if (failure == -ESRCH)
        return error_new("process %d ended before its probes were enabled", file->process);
    if (failure != -KERNEL_ENOTSUPP && failure != -EOPNOTSUPP && failure != -ENOEXEC)
        return kernel_refusal(-failure, arena_format(&attaching->engine->arena, "cannot put probes in %s", file->name));
    if (count == 1) {
        refusals_add_instruction(&attaching->refusals, instructions, "the kernel refuses a uprobe on that instruction");
        return NULL;
    }
    TRY(attach_range(attaching, instructions, count / 2));
    return attach_range(attaching, instructions + count / 2, count - count / 2);
}

static struct error *prepare_events(struct attaching *attaching, size_t count)
{
    SCOPED(text_free) struct text type = {0};
    TRY(error_prefix(file_read("/sys/bus/event_source/devices/uprobe/type", 64, &type), "this kernel has no uprobes"));
    attaching->event_type = strtoul(text_string(&type), NULL, 10);
    if (count > MANY_EVENTS)
        warn_user(&attaching->engine->setup.warner,
                  "this kernel has no multi-attach uprobes, so taking %zu sites away again will be slow", count);
    return NULL;
}

static struct error *load_for_uprobes(struct attaching *attaching)
{
    struct kernel_engine *engine = attaching->engine;
    struct enabled_probes probes = probes_of_kind(engine, SITE_INSTRUCTION);
    struct program_request request = {
        .entry = "rt_on_instruction",
        .type = BPF_PROG_TYPE_KPROBE,
        .attach_type = attaching->has_multi ? ATTACH_UPROBE_MULTI : 0,
        .service = plan_service(engine->setup.plan, &probes, &engine->arena),
        .can_sleep = true,
    };
    return load_program(engine, &request, &attaching->program);
}

struct error *uprobes_attach(struct kernel_engine *engine, const struct probed_instructions *instructions)
{
    if (instructions->count == 0)
        return NULL;
    struct attaching attaching = {
        .engine = engine, .has_multi = kernel_engine_has_multi_uprobes(), .refusals = {.arena = &engine->arena}};
    if (!attaching.has_multi)
        TRY(prepare_events(&attaching, instructions->count));
    TRY(load_for_uprobes(&attaching));

    struct probed_instructions usable = {0};
    VECTOR_EACH(instruction, instructions) {
        const char *obstacle = known_obstacle(instruction->site);
        if (obstacle)
            refusals_add_instruction(&attaching.refusals, instruction, obstacle);
        else
            VECTOR_PUSH(&engine->arena, &usable, *instruction);
    }
    for (size_t first = 0, end = 0; first < usable.count; first = end) {
        while (end < usable.count && usable.items[end].site->file == usable.items[first].site->file)
            end++;
        TRY(attach_range(&attaching, &usable.items[first], end - first));
    }
    refusals_report(&attaching.refusals, &engine->setup.warner);
    return NULL;
}
