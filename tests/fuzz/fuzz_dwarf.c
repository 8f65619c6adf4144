/* An ELF file's DWARF, to units, source frames and prototypes. The file is its own .dwp or .dwo too, in a root that has
 * nothing else. */
#include "fuzz.h"

#include "image/dwarf/prototype.h"
#include "image/dwarf/repairs.h"
#include "image/dwarf/source_lines.h"
#include "image/dwarf/units.h"

#include <fcntl.h>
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
            prototype_of(&frame->scope, address, &arena);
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
    SCOPED(arena_free) struct arena arena = {0};
    struct dwarf_sections sections;
    is_refused(dwarf_sections_read(image, true, &arena, &sections) ?: repair_forms(&sections, &arena));
    elf_image_close(image);
    return 0;
}
