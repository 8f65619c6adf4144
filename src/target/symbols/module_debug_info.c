#include "target/symbols/module_debug_info.h"

#include "image/elf/mini_debug.h"
#include "image/go/go_table.h"
#include "image/source/source_index.h"
#include "image/unwind/debug_frame.h"

#include <dwarf.h>
#include <fcntl.h>

/* What has been read for one image, and reported of it. */
struct loaded {
    bool has_symbols, has_more_symbols, has_dwarf, is_dwarf_damaged, lacks_split_unit, lacks_debug_frame;
    bool has_told_of_wait;
    const char *told; /* the debug file's problem */
    struct strings damage;
    struct elf_pool pool; /* of its own, or `bare` would be the same image */
    struct elf_image *bare;
    struct arena *arena;
};

static void *begin(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    struct loaded *loaded = ARENA_NEW(arena, struct loaded);
    loaded->arena = arena;
    return loaded;
}

static void release(void *table)
{
    elf_image_close(((struct loaded *)table)->bare);
}

static struct loaded *loaded_of(const struct module *module)
{
    static const struct elf_table kind = {begin, release};
    return elf_image_table(module->image, &kind);
}

struct debug_file *module_find_debug_file(const struct module *module)
{
    return module->image ? debug_file_find(module->image, module->path, module->target_fs) : NULL;
}

bool module_awaits_debug_file(const struct module *module)
{
    return !module->is_vdso && debug_file_is_awaited(module->image, module->path, module->target_fs);
}

static void tell_problem(const struct module *module, const struct debug_file *debug, const struct warner *warner)
{
    struct loaded *loaded = loaded_of(module);
    if (!warner)
        return;
    if (debug->problem && debug->problem != loaded->told)
        warn_user(warner, "%s: %s", module->path, debug->problem);
    loaded->told = debug->problem;
}

static void note_damage(const struct module *module, const char *cause, const char *effect, const struct warner *warner)
{
    struct loaded *loaded = loaded_of(module);
    const char *sentence = arena_format(loaded->arena, "%s: %s, so %s", module->path, cause, effect);
    VECTOR_PUSH(loaded->arena, &loaded->damage, sentence);
    if (warner)
        warn_user(warner, "%s", sentence);
}

const struct strings *module_damage(const struct module *module)
{
    return &loaded_of(module)->damage;
}

static void add_symbols(const struct module *module, const struct warner *warner)
{
    struct debug_file *debug = module_find_debug_file(module);
    tell_problem(module, debug, warner);
    if (debug->image && debug->image != module->image)
        elf_symbols_add(module->image, debug->image);
    struct error *error = elf_symbols_of(module->image)->is_stripped ? mini_debug_add_symbols(module->image) : NULL;
    if (error)
        note_damage(module, error->message, "some functions have no names", warner);
    error_free(error);
}

const struct elf_symbols *module_symbols(const struct module *module, const struct warner *warner)
{
    struct loaded *loaded = loaded_of(module);
    const struct elf_symbols *symbols = elf_symbols_of(module->image);
    if (loaded->has_symbols)
        return symbols;
    if (symbols->is_stripped && module_awaits_debug_file(module)) {
        if (warner && !loaded->has_told_of_wait)
            warn_user(warner, "%s: until debuginfod has answered, only its own symbols give names and probes",
                      module->path);
        loaded->has_told_of_wait |= warner != NULL;
        return symbols;
    }
    loaded->has_symbols = true;
    size_t own = symbols->count;
    if (symbols->is_stripped && !module->is_vdso)
        add_symbols(module, warner);
    loaded->has_more_symbols = symbols->count > own;
    if (symbols->is_damaged)
        note_damage(module, "its symbols, or its debug file's, are damaged", "some functions have no names", warner);
    if (go_table_problem(module->image))
        note_damage(module, go_table_problem(module->image), "some names, lines and frames are missing", warner);
    return symbols;
}

/* A file that has lost only its local symbols does not count as stripped. */
const struct elf_symbol *module_symbol_at(const struct module *module, uint64_t address, const struct warner *warner)
{
    module_symbols(module, warner);
    const struct elf_symbol *symbol = elf_symbol_at(module->image, address);
    struct elf_image *debug = symbol ? NULL : module_find_debug_file(module)->image;
    return debug ? elf_symbol_at(debug, address) : symbol;
}

struct elf_image *module_bare_image(const struct module *module)
{
    struct loaded *loaded = loaded_of(module);
    if (loaded->has_more_symbols && !loaded->bare) {
        int descriptor = fcntl(elf_image_descriptor(module->image), F_DUPFD_CLOEXEC, 0);
        struct error *error = elf_image_open(&loaded->pool, descriptor, module->name, &loaded->bare);
        if (error) {
            note_damage(module, "it cannot be opened again", "the signature may not be the usual one", NULL);
            loaded->has_more_symbols = false;
        }
        error_free(error);
    }
    return loaded->bare ?: module->image;
}

void module_find_debug_frame(const struct module *module, bool may_fetch, const struct warner *warner)
{
    struct elf_image *image = module->image;
    if (debug_frame_is_wanted(image) && !module->is_vdso) {
        may_fetch = may_fetch && !module_awaits_debug_file(module);
        const struct debug_file *debug =
            may_fetch ? module_find_debug_file(module) : debug_file_find_local(image, module->path, module->target_fs);
        if (debug->image)
            debug_frame_take(image, debug->image);
    }
    struct loaded *loaded = loaded_of(module);
    if (debug_frame_problem(image) && !loaded->lacks_debug_frame) {
        loaded->lacks_debug_frame = true;
        note_damage(module, debug_frame_problem(image), "some stacks are cut short", warner);
    }
}

static void tell_damage(const struct module *module, const struct warner *warner)
{
    struct loaded *loaded = loaded_of(module);
    if (!loaded->is_dwarf_damaged)
        note_damage(module, "its DWARF is damaged", "some lines and types are missing", warner);
    loaded->is_dwarf_damaged = true;
}

struct debug_file *module_debug_file(const struct module *module, const struct warner *warner)
{
    module_symbols(module, warner);
    struct debug_file *debug = module_find_debug_file(module);
    struct loaded *loaded = loaded_of(module);
    if (loaded->has_dwarf)
        return debug;
    loaded->has_dwarf = true;
    bool is_damaged = dwarf_units_are_damaged(debug);
    tell_problem(module, debug, warner);
    if (is_damaged)
        tell_damage(module, warner);
    module_find_debug_frame(module, false, warner); /* the places of variables count from their frame */
    return debug;
}

/* A program may have thousands of .dwo files, so only the first that cannot be read is told of. */
static void tell_split_problem(const struct module *module, struct debug_file *debug, const struct warner *warner)
{
    struct loaded *loaded = loaded_of(module);
    const char *problem = loaded->lacks_split_unit ? NULL : dwarf_units_problem(debug);
    if (problem) {
        loaded->lacks_split_unit = true;
        note_damage(module, problem, "some inlined functions, arguments and types are missing", warner);
    }
}

const struct dwarf_units *module_units(const struct module *module, const struct warner *warner)
{
    struct debug_file *debug = module_debug_file(module, warner);
    const struct dwarf_units *units = dwarf_units_of(debug);
    tell_split_problem(module, debug, warner);
    return units;
}

static bool has_damaged_lines(Dwarf_Die *scope)
{
    Dwarf_Die unit;
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    return dwarf_diecu(scope, &unit, NULL, NULL) && dwarf_hasattr(&unit, DW_AT_stmt_list) &&
           dwarf_getsrclines(&unit, &lines, &count) != 0;
}

const struct source_frames *module_source(const struct module *module, uint64_t address, const struct warner *warner)
{
    struct debug_file *debug = module_debug_file(module, warner);
    const struct source_frames *frames = source_frames_at(module->image, debug, address);
    tell_split_problem(module, debug, warner);
    struct source_frame *innermost = &frames->items[0];
    if (innermost->has_scope && !innermost->file && has_damaged_lines(&innermost->scope))
        tell_damage(module, warner);
    return frames;
}

/* Go's own table is quicker to read than its DWARF. */
struct source_index *module_source_index(const struct module *module, const struct warner *warner)
{
    if (!elf_image_is_go(module->image))
        module_units(module, warner);
    return source_index_of(module->image, module_find_debug_file(module));
}
