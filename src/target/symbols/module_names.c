#include "target/symbols/module_names.h"

#include "base/text.h"
#include "image/code/symbol_extent.h"
#include "image/elf/build_id.h"
#include "image/elf/unnamed_functions.h"
#include "image/go/go_unwind.h"
#include "image/unwind/eh_frame.h"
#include "target/symbols/module_debug_info.h"

/* The few instructions that start a loader have neither a function's symbol nor unwind rules. */
static bool is_at_entry(struct elf_image *image, uint64_t address)
{
    enum { LONGEST_ENTRY = 80 };
    uint64_t entry = elf_image_entry(image);
    return entry && address - entry < LONGEST_ENTRY && !frame_range_at(image, entry);
}

static void add_places(const struct source_frames *frames, struct arena *arena, struct symbolic_address *found)
{
    struct source_place *places = ARENA_ARRAY(arena, struct source_place, frames->count);
    VECTOR_EACH(frame, frames)
        places[found->place_count++] = (struct source_place){frame->function, frame->file, frame->line};
    found->places = places;
}

struct symbolic_address module_name_at(const struct module *module, uint64_t address, enum name_detail detail,
                                       const struct warner *warner, struct arena *arena)
{
    struct elf_image *image = module->image;
    if (detail == NAME_WITH_SOURCE && module_awaits_debug_file(module))
        detail = NAME_OF_FUNCTION;
    if (detail != NAME_FROM_MEMORY)
        module_symbols(module, warner);
    const struct frame_range *range = frame_range_at(image, address);
    const struct elf_symbol *symbol = symbol_reaching(image, address);
    if (symbol && symbol->size_is_guess && range && range->start > symbol->address)
        symbol = NULL;
    struct symbolic_address found = {module->name, .offset = address + module->bias - module->start};
    found.is_signal_frame = range ? range->is_signal_frame : go_is_signal_frame(image, address);
    if (symbol) {
        found.symbol = elf_symbol_demangled(image, symbol);
        found.offset = address - symbol->address;
    } else if (range) {
        found.symbol = linkage_table_at(image, address) ?: unnamed_name(arena, range->start);
        found.offset = address - range->start;
    } else if (is_at_entry(image, address)) {
        found.symbol = unnamed_name(arena, elf_image_entry(image));
        found.offset = address - elf_image_entry(image);
    }
    if (detail == NAME_WITH_SOURCE)
        add_places(module_source(module, address, warner), arena, &found);
    return found;
}

int source_frame_declared_line(const struct source_frame *frame)
{
    Dwarf_Die scope = frame->scope;
    const char *file = frame->has_scope && frame->file ? dwarf_decl_file(&scope) : NULL;
    int line = 0;
    return file && string_ends_with(frame->file, file) && dwarf_decl_line(&scope, &line) == 0 ? line : 0;
}

struct source_place module_definition_at(const struct module *module, uint64_t address, const struct warner *warner,
                                         struct arena *arena)
{
    struct symbolic_address name = module_name_at(module, address, NAME_OF_FUNCTION, warner, arena);
    if (!name.symbol || module_awaits_debug_file(module))
        return (struct source_place){0};
    const struct source_frames *frames = module_source(module, address - name.offset, warner);
    const struct source_frame *outermost = &frames->items[frames->count - 1];
    return (struct source_place){name.symbol, outermost->file,
                                 source_frame_declared_line(outermost) ?: outermost->line};
}

struct code_site module_site_at(const struct module *module, uint64_t address)
{
    VECTOR_EACH(segment, elf_image_segments(module->image))
        if (address - segment->address < segment->memory_size)
            return (struct code_site){{module->path, build_id_of(module->image), segment->address,
                                       segment->address + segment->memory_size, segment->offset, module->is_program},
                                      address};
    return (struct code_site){0};
}
