#include "tools/analyze/excerpt.h"

#include "base/file.h"
#include "base/target_fs.h"
#include "image/elf/demangle.h"
#include "image/unwind/eh_frame.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

enum { BEFORE = 4, AFTER = 2, LINES_ROUND = 2, LARGEST_FUNCTION = 1 << 20, LARGEST_SOURCE = 64 << 20, WIDEST = 200 };

static const char *format_instruction(struct snapshot *snapshot, const struct machine_instruction *instruction)
{
    char text[INSTRUCTION_TEXT_SIZE];
    decoder_format(instruction, text);
    uint64_t target = instruction->target;
    const struct module *module = target ? space_module_at(snapshot->space, target) : NULL;
    const struct elf_symbol *symbol =
        module && module->image ? module_symbol_at(module, target - module->bias, NULL) : NULL;
    if (symbol && symbol->address + module->bias == target)
        return arena_format(&snapshot->arena, "%s <%s>", text, demangle_name(&snapshot->arena, symbol->name));
    return arena_string(&snapshot->arena, text);
}

/* Instructions cannot be decoded backwards, so this goes forwards from the start of the function. */
static uint64_t back_up(struct snapshot *snapshot, const struct frame *frame)
{
    const struct module *module = frame->module;
    uint64_t site = frame_site(frame);
    const struct frame_range *range = module && module->image ? frame_range_at(module->image, site - module->bias) : 0;
    if (!range || site - module->bias - range->start > LARGEST_FUNCTION)
        return frame_pc(frame);
    uint64_t recent[BEFORE + 1] = {0};
    size_t count = 0;
    uint64_t address = range->start + module->bias;
    for (struct machine_instruction each; address <= site && snapshot_decode(snapshot, address, &each);
         address += each.length)
        recent[count++ % COUNT_OF(recent)] = address;
    if (address <= site)
        return frame_pc(frame);
    return recent[count > BEFORE ? count % COUNT_OF(recent) : 0];
}

struct excerpt excerpt_disassemble(struct snapshot *snapshot, const struct frame *frame)
{
    struct excerpt excerpt = {0};
    struct machine_instruction each;
    size_t after = 0;
    for (uint64_t address = back_up(snapshot, frame); after < AFTER && snapshot_decode(snapshot, address, &each);
         address += each.length) {
        after += address > frame_site(frame);
        VECTOR_PUSH(&snapshot->arena, &excerpt,
                    (struct excerpt_line){address, format_instruction(snapshot, &each),
                                          frame_site(frame) - address < each.length});
    }
    return excerpt;
}

/* Nothing proves that the file is the source, and its lines go into the report. So even in a sysroot it is opened with
 * the rights of the snapshot's user. */
static int open_source(struct target_fs target_fs, const char *path)
{
    struct target_fs confined = target_fs;
    if (confined.root_kind == ROOT_SYSROOT)
        confined.root_kind = ROOT_THEIRS;
    int descriptor = target_fs_open(&confined, SIDE_TARGET, path, 0);
    return descriptor < 0 ? target_fs_open(&target_fs, SIDE_MACHINE, path, 0) : descriptor;
}

struct excerpt excerpt_source(struct snapshot *snapshot, const struct call *call)
{
    struct excerpt excerpt = {0};
    if (!call->file || *call->file != '/' || call->line <= 0)
        return excerpt;
    SCOPED(descriptor_close)
    int descriptor = open_source(*space_target_fs(snapshot->space), call->file);
    SCOPED(text_free) struct text source = {0};
    if (descriptor >= 0)
        error_free(file_read_descriptor(descriptor, call->file, LARGEST_SOURCE, &source));
    char *rest = source.bytes;
    for (int number = 1; rest && *rest && number - LINES_ROUND <= call->line; number++) {
        const char *line = strsep(&rest, "\n");
        if (number >= call->line - LINES_ROUND)
            VECTOR_PUSH(&snapshot->arena, &excerpt,
                        (struct excerpt_line){number,
                                              arena_copy(&snapshot->arena, line, smaller(strcspn(line, "\r"), WIDEST)),
                                              number == call->line});
    }
    return excerpt;
}
