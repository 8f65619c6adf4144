/* An ELF file's DWARF, to units, source frames, inlined copies, lines and the steps to variables. The file is its own
 * .dwp or .dwo too, in a root that has nothing else. */
#include "fuzz.h"

#include "image/dwarf/prototype.h"
#include "image/dwarf/repairs.h"
#include "image/dwarf/source_lines.h"
#include "image/source/copy_points.h"
#include "image/source/line_points.h"
#include "image/source/source_index.h"
#include "providers/process/values/site_value.h"
#include "target/space.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANGES = 8 };

static char folder[] = "/tmp/fathom-fuzz-XXXXXX";
static const char *const names[] = {"seed.dwp", "seed-debug_formats_shelf.dwo"};
static struct target_fs target_fs = {ROOT_SYSROOT};
static int copy;

static void remove_root(void)
{
    for (size_t index = 0; index < COUNT_OF(names); index++)
        unlinkat(target_fs.root, names[index], 0);
    rmdir(folder);
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *count, __attribute__((unused)) char ***words)
{
    MUST_HOLD(mkdtemp(folder));
    target_fs.root = open(folder, O_PATH | O_CLOEXEC);
    copy = openat(target_fs.root, names[0], O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    MUST_HOLD(linkat(target_fs.root, names[0], target_fs.root, names[1], 0) == 0);
    return atexit(remove_root);
}

static void read_source(struct elf_image *image, struct debug_file *debug, uint64_t address)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct source_frames *frames = source_frames_at(image, debug, address);
    MUST_HOLD(frames->count && (!frames->problem || *frames->problem));
    VECTOR_EACH(frame, frames)
        if (frame->has_scope)
            prototype_of(&frame->scope, 0, &arena);
}

static void check_values(const struct site_file *file, const struct source_function *function,
                         const struct source_scope *scope, const struct function_point *point)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct instruction_site site = {file,
                                    0,
                                    point->address,
                                    scope ? INSTRUCTION_PLAIN : INSTRUCTION_ENTRY,
                                    (int64_t)(point->address - function->address),
                                    .code_length = point->code_length,
                                    .scope = scope};
    memcpy(site.code, point->code, sizeof site.code);
    const char *const labels[] = {"args[0]", "args[1]", "args[2]", "locals.index", "``sink"};
    for (size_t index = 0; index < COUNT_OF(labels); index++) {
        struct steps steps = site_value_find(&site, labels[index], NULL, &arena).steps;
        MUST_HOLD(steps.count <= RT_MOST_STEPS &&
                  (!steps.count || steps.items[steps.count - 1].operation == RT_STEP_END));
        VECTOR_EACH(step, &steps)
            if (step->operation == RT_STEP_PIECE || step->operation == RT_STEP_BRANCH)
                MUST_HOLD(step->skip && step + step->skip < steps.items + steps.count);
        site_value_argument(&site, index, &arena);
    }
}

static bool accepts_all(__attribute__((unused)) void *context, __attribute__((unused)) struct source_position position)
{
    return true;
}

static void read_functions(struct elf_image *image, struct debug_file *debug)
{
    const struct module module = {"/seed", "seed", &target_fs, .is_program = true, .image = image};
    const struct site_file file = {.module = &module};
    struct source_index *index = source_index_of(image, debug);
    for (size_t each = 0; each < smaller(index->hosts.count, MOST_RANGES); each++) {
        SCOPED(arena_free) struct arena arena = {0};
        const struct source_function *function = source_function_of(index, index->hosts.items[each]);
        copy_points_find(function, &arena);
        struct line_points lines = line_points_find(function, (struct line_filter){accepts_all}, &arena);
        VECTOR_EACH(line, &lines)
            check_values(&file, function, line->scope, &function->graph.items[line->nodes.items[0]].point);
        if (function->graph.count)
            check_values(&file, function, NULL, &function->graph.function.entry);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct elf_image *image = input_image(bytes, size);
    if (!image)
        return 0;
    MUST_HOLD(pwrite(copy, bytes, size, 0) == (ssize_t)size && ftruncate(copy, (off_t)size) == 0);
    struct debug_file *debug = debug_file_find_local(image, "/seed", &target_fs);
    const struct dwarf_units *units = dwarf_units_of(debug);
    MUST_HOLD(debug_file_dwarf(debug) || !debug->image || debug->problem || debug->path);
    VECTOR_EACH(unit, units) {
        Dwarf_Addr base = 0;
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        ptrdiff_t next = 0;
        for (int left = MOST_RANGES; left && (next = dwarf_ranges(&unit->entry, next, &base, &start, &end)) > 0; left--)
            read_source(image, debug, start + (end - start) / 3);
    }
    read_functions(image, debug);
    SCOPED(arena_free) struct arena arena = {0};
    struct dwarf_sections sections;
    is_refused(dwarf_sections_read(image, true, &arena, &sections) ?: repair_forms(&sections, &arena));
    elf_image_close(image);
    return 0;
}
