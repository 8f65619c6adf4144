/* Disassembles a function of the kernel, for fathom kernel dis. */
#include "tools/kernel/kernel_view.h"

#include "arch/code_patterns.h"
#include "arch/decoder.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "machine/page.h"

#include <errno.h>
#include <inttypes.h>

enum { LARGEST_FUNCTION = 1 << 20 };

struct line {
    uint64_t address, offset;
    const uint8_t *bytes;
    size_t length;
    char text[INSTRUCTION_TEXT_SIZE];
    const char *target; /* the name of the address that it refers to, or NULL */
};

static void decode(struct kernel_view *view, size_t left, struct line *line)
{
    struct machine_instruction instruction;
    if (!decoder_decode(line->bytes, left, line->address, &instruction))
        return;
    line->length = instruction.length;
    decoder_format(&instruction, line->text);
    uint64_t addresses[MOST_NAMED_ADDRESSES];
    size_t count = decoder_named_addresses(&instruction, addresses);
    for (size_t index = 0; index < count && !line->target; index++)
        line->target = kernel_view_name(view, addresses[index]);
}

static void add_line(struct kernel_view *view, const struct line *line)
{
    SCOPED(text_free) struct text bytes = {0};
    for (size_t index = 0; index < line->length; index++)
        text_format(&bytes, "%02x", line->bytes[index]);
    if (!view->wants_json) {
        text_format(&view->printer.text, "%016" PRIx64 " +0x%-4" PRIx64 " %-20s %s", line->address, line->offset,
                    text_string(&bytes), line->text);
        if (line->target)
            text_format(&view->printer.text, "  <%s>", line->target);
        text_add(&view->printer.text, "\n");
        return;
    }
    json_open_object(&view->json, NULL);
    json_address(&view->json, "address", line->address);
    json_integer(&view->json, "offset", (int64_t)line->offset);
    json_string(&view->json, "bytes", text_string(&bytes));
    json_string(&view->json, "text", line->text);
    json_string(&view->json, "target", line->target);
    json_close_object(&view->json);
}

/* Symbols have no sizes: a function reaches to the next, less the padding. The last of a module ends with its page. */
static struct error *measure(struct kernel_view *view, const char *function, uint64_t *address, uint64_t *size)
{
    const struct kallsyms *symbols = NULL;
    TRY(kernel_view_address(view, function, address));
    TRY(kernel_image_symbols(view->image, &symbols));
    *address -= kernel_image_symbolize(view->image, *address).offset;
    bool is_code = false;
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(symbols, index, &symbol); index++)
        is_code |= symbol.address == *address && symbol.is_code;
    if (!is_code)
        return error_new("%s is not in a function; print and memory show data", function);
    *size = kallsyms_extent(symbols, *address);
    if (*size - 1 >= LARGEST_FUNCTION || kernel_image_symbolize(view->image, *address + *size - 1).offset != *size - 1)
        *size = PAGE_BYTES - *address % PAGE_BYTES;
    return NULL;
}

void kernel_report_instruction(struct kernel_view *view, uint64_t address)
{
    struct machine_instruction instruction;
    if (!kernel_view_decode(view, address, &instruction))
        return;
    struct symbolic_address place = kernel_image_symbolize(view->image, address);
    struct line line = {address, place.symbol ? place.offset : 0, instruction.code};
    decode(view, instruction.length, &line);
    add_line(view, &line);
}

struct error *kernel_report_code(struct kernel_view *view, const char *function, uint64_t current)
{
    uint64_t address = 0;
    uint64_t size = 0;
    TRY(measure(view, function, &address, &size));
    uint8_t *code = ARENA_ARRAY(&view->arena, uint8_t, size);
    for (uint64_t done = 0, part = 0; done < size; done += part) {
        part = smaller(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        struct error *error = kernel_view_read(view, address + done, code + done, part);
        if (error && (done == 0 || error->number != EFAULT))
            return error;
        if (error)
            size = done; /* a module's code ends before its data starts */
        error_free(error);
    }

    if (view->wants_json) {
        json_string(&view->json, "function", kernel_view_name(view, address));
        json_open_array(&view->json, "instructions");
    } else {
        text_format(&view->printer.text, "%s:\n", kernel_view_name(view, address));
    }
    for (uint64_t offset = 0; !code_is_padding(code + offset, size - offset);) {
        struct line line = {address + offset, offset, code + offset, 1, "(bad)"};
        decode(view, size - offset, &line);
        if (current)
            text_add(&view->printer.text, line.address == current ? "=> " : "   ");
        add_line(view, &line);
        offset += line.length;
    }
    if (view->wants_json)
        json_close_array(&view->json);
    return NULL;
}
