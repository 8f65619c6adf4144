#include "output/text/disassembly.h"

#include "output/json/json.h"

#include <inttypes.h>

enum { JSON_VERSION = 1, INSTRUCTION_WIDTH = 40 };

static void add_heading(struct printer *printer, const struct probe_name *name, bool is_first)
{
    text_add(&printer->text, is_first ? "" : "\n");
    printer_add_name(printer, name->module, 0);
    text_add(&printer->text, "`");
    printer_add_name(printer, name->function, 0);
    text_format(&printer->text, "\n%12s  %6s  %s\n", "HITS", "OFFSET", "INSTRUCTION");
}

static void add_instruction(struct printer *printer, const struct covered_instruction *each)
{
    if (each->hits)
        text_format(&printer->text, "%12" PRIu64, each->hits);
    else
        text_format(&printer->text, "%12s", each->is_left_out ? "?" : ".");
    text_format(&printer->text, "  %6" PRIx64 "  ", each->offset);
    size_t start = printer->text.length;
    text_add(&printer->text, each->probe->instruction);
    if (each->target) {
        text_add(&printer->text, " <");
        printer_add_name(printer, each->target, 0);
        text_add(&printer->text, ">");
    }
    if (each->is_branch && each->hits) {
        text_repeat(&printer->text, ' ', INSTRUCTION_WIDTH - smaller(printer->text.length - start, INSTRUCTION_WIDTH));
        text_format(&printer->text, " taken %" PRIu64 " (%.0f%%)", each->taken,
                    100.0 * (double)each->taken / (double)each->hits);
    }
    text_add(&printer->text, "\n");
}

void render_disassembly(struct printer *printer, const struct covered_instructions *instructions)
{
    VECTOR_EACH(each, instructions) {
        bool starts = each == instructions->items || each->offset == 0;
        if (starts)
            add_heading(printer, &each->probe->name, each == instructions->items);
        if (each->file &&
            (starts || each->line != each[-1].line || !each[-1].file || !string_equals(each->file, each[-1].file))) {
            printer_add_name(printer, each->file, 0);
            text_format(&printer->text, ":%d\n", each->line);
        }
        add_instruction(printer, each);
    }
}

void render_disassembly_json(struct text *out, const struct covered_instructions *instructions, uint64_t losses)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", JSON_VERSION);
    json_unsigned(&json, "losses", losses);
    json_open_array(&json, "instructions");
    VECTOR_EACH(each, instructions) {
        json_open_object(&json, NULL);
        json_string(&json, "module", each->probe->name.module);
        json_string(&json, "function", each->probe->name.function);
        json_unsigned(&json, "offset", each->offset);
        json_string(&json, "text", each->probe->instruction);
        if (each->target)
            json_string(&json, "target", each->target);
        if (!each->is_left_out)
            json_unsigned(&json, "hits", each->hits);
        if (each->is_branch)
            json_unsigned(&json, "taken", each->taken);
        if (each->file) {
            json_string(&json, "file", each->file);
            json_integer(&json, "line", each->line);
        }
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}
