#include "target/symbols/symbolizer.h"

#include "base/clock.h"
#include "image/elf/unnamed_functions.h"
#include "image/unwind/eh_frame.h"
#include "target/process/live_space.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/symbols/module_debug_info.h"
#include "target/symbols/perf_map.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/personality.h>

enum { REMEMBERED = 256 };

/* How old a view may be when it holds an address, which an exec may since have changed, and when it does not. */
#define FRESH_FOR_HIT (200 * MILLISECOND)
#define FRESH_FOR_MISS (10 * MILLISECOND)

struct view {
    pid_t id;
    int directory;       /* of a process that is not a member, if `space` is set */
    struct space *space; /* likewise; a member has its own */
    struct perf_map *perf_map;
    bool is_member;
    uint64_t refreshed, used;
};

struct symbolizer {
    struct processes *processes;
    struct warner warner;
    struct arena answer; /* holds what the last result points at */
    struct elf_pool pool;
    struct view views[REMEMBERED];
    bool is_first_predictable; /* the first member has been seen without randomised addresses */
};

struct symbolizer *symbolizer_create(struct processes *processes, struct warner warner)
{
    struct symbolizer *symbolizer = memory_allocate(1, sizeof *symbolizer);
    symbolizer->processes = processes;
    symbolizer->warner = warner;
    return symbolizer;
}

static void close_view(struct view *view)
{
    if (view->space) {
        space_destroy(view->space);
        descriptor_close(&view->directory);
    }
    view->space = NULL;
    perf_map_destroy(view->perf_map);
    view->perf_map = NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (size_t index = 0; index < REMEMBERED; index++)
        close_view(&symbolizer->views[index]);
    arena_free(&symbolizer->answer);
    free(symbolizer);
}

static struct view *view_for(struct symbolizer *symbolizer, pid_t id)
{
    struct view *oldest = symbolizer->views;
    for (struct view *view = symbolizer->views; view < symbolizer->views + REMEMBERED; view++) {
        if (view->id == id)
            return view;
        if (view->is_member != oldest->is_member ? oldest->is_member : view->used < oldest->used)
            oldest = view;
    }
    close_view(oldest);
    *oldest = (struct view){.id = id};
    return oldest;
}

static bool succeeds(struct error *error)
{
    bool success = !error;
    error_free(error);
    return success;
}

/* The view of a process that has ended is kept until another process is found under its id. */
static void refresh_non_member(struct symbolizer *symbolizer, struct view *view)
{
    if (view->space && succeeds(space_refresh(view->space)))
        return;
    struct view fresh = {.id = view->id};
    SCOPED(descriptor_close) int pidfd = -1;
    if (!succeeds(procfs_open(view->id, &pidfd, &fresh.directory)))
        return;
    fresh.space = live_space_create(fresh.directory, &symbolizer->pool);
    if (succeeds(space_refresh(fresh.space))) {
        close_view(view);
        *view = fresh;
    } else {
        close_view(&fresh);
    }
}

static struct space *space_in(const struct symbolizer *symbolizer, const struct view *view)
{
    struct process *member = processes_find(symbolizer->processes, view->id);
    return member ? process_space(member) : view->space;
}

void symbolizer_review(struct symbolizer *symbolizer)
{
    const struct process *first = processes_at(symbolizer->processes, 0);
    if (!first)
        return;
    SCOPED(text_free) struct text personality = {0};
    SCOPED(text_free) struct text setting = {0};
    error_free(procfs_read(process_directory(first), "personality", &personality));
    error_free(procfs_read(AT_FDCWD, "/proc/sys/kernel/randomize_va_space", &setting));
    symbolizer->is_first_predictable |=
        (strtoul(text_string(&personality), NULL, 16) & ADDR_NO_RANDOMIZE) || *text_string(&setting) == '0';
}

const struct space *symbolizer_look_at(struct symbolizer *symbolizer, pid_t process)
{
    struct process *member = processes_find(symbolizer->processes, process);
    struct view *view = view_for(symbolizer, process);
    if (member)
        error_free(space_refresh(process_space(member)));
    else
        refresh_non_member(symbolizer, view);
    if (member == processes_at(symbolizer->processes, 0))
        symbolizer_review(symbolizer);
    struct space *space = space_in(symbolizer, view);
    if (space && !view->perf_map)
        view->perf_map = perf_map_create(member ? process_directory(member) : view->directory);
    view->is_member = member != NULL;
    view->used = view->refreshed = clock_now();
    return space;
}

/* A process that went unseen may have been forked from the first member. If that has a module at a random
 * address, and the address lies in it, the process almost surely was. */
static const struct module *inherited_module(const struct symbolizer *symbolizer, uint64_t address)
{
    struct process *first = processes_at(symbolizer->processes, 0);
    const struct module *module = first ? space_module_at(process_space(first), address) : NULL;
    return module && module->bias && !symbolizer->is_first_predictable ? module : NULL;
}

static const struct module *find_module(struct symbolizer *symbolizer, pid_t id, uint64_t address)
{
    struct view *view = view_for(symbolizer, id);
    view->used = clock_now();
    const struct space *space = space_in(symbolizer, view);
    if (view->used - view->refreshed >= (space && space_module_at(space, address) ? FRESH_FOR_HIT : FRESH_FOR_MISS))
        space = symbolizer_look_at(symbolizer, id);
    return space ? space_module_at(space, address) : inherited_module(symbolizer, address);
}

static struct symbolic_address name_in_file(struct symbolizer *symbolizer, const struct module *module,
                                            uint64_t address)
{
    struct elf_image *image = module->image;
    module_symbols(module, &symbolizer->warner);
    const struct frame_range *range = frame_range_at(image, address);
    const struct elf_symbol *symbol = elf_symbol_at(image, address);
    if (symbol && symbol->size_is_guess && range && range->start > symbol->address)
        symbol = NULL;
    struct symbolic_address found = {module->name, .offset = address + module->bias - module->start};
    found.is_signal_frame = range && range->is_signal_frame;
    if (symbol) {
        found.symbol = elf_symbol_demangled(image, symbol);
        found.offset = address - symbol->address;
    } else if (range) {
        found.symbol = linkage_table_at(image, address) ?: unnamed_name(&symbolizer->answer, range->start);
        found.offset = address - range->start;
    }
    return found;
}

/* A view outlasts the space of a member that has been retired. */
static void name_in_perf_map(struct symbolizer *symbolizer, pid_t process, uint64_t address,
                             struct symbolic_address *out)
{
    const struct view *view = view_for(symbolizer, process);
    struct space *space = space_in(symbolizer, view);
    perf_map_find(view->perf_map, space ? space_target_fs(space) : NULL, address, &symbolizer->warner, out);
}

static struct symbolic_address name_in(struct symbolizer *symbolizer, pid_t process, const struct module *module,
                                       uint64_t address)
{
    arena_free(&symbolizer->answer);
    struct symbolic_address found = {.offset = address};
    if (module && module->image)
        found = name_in_file(symbolizer, module, address - module->bias);
    else if (module)
        found = (struct symbolic_address){.module = module->name, .offset = address - module->start};
    else if (process > 0)
        name_in_perf_map(symbolizer, process, address, &found);
    return found;
}

struct symbolic_address symbolizer_find(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    return name_in(symbolizer, process, process > 0 ? find_module(symbolizer, process, address) : NULL, address);
}

struct symbolic_address symbolizer_find_source(struct symbolizer *symbolizer, pid_t process, uint64_t address)
{
    const struct module *module = process > 0 ? find_module(symbolizer, process, address) : NULL;
    struct symbolic_address found = name_in(symbolizer, process, module, address);
    if (!module || !module->image)
        return found;
    const struct source_frames *frames = module_source(module, address - module->bias, &symbolizer->warner);
    struct source_place *places = ARENA_ARRAY(&symbolizer->answer, struct source_place, frames->count);
    VECTOR_EACH(frame, frames)
        places[found.place_count++] = (struct source_place){frame->function, frame->file, frame->line};
    found.places = places;
    return found;
}
