#include "output/text/disassembly.h"

#include "base/order.h"
#include "base/table.h"
#include "output/json/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INSTRUCTION_WIDTH = 40 };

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

/* What one process did in one function. */
struct process_row {
    const struct covering_process *process;
    uint64_t entries, hits, reached;
};

static int compare_rows(const void *left, const void *right)
{
    const struct process_row *first = *(const struct process_row *const *)left;
    const struct process_row *second = *(const struct process_row *const *)right;
    return compare_numbers(second->hits, first->hits) ?: compare_numbers(first->process->id, second->process->id);
}

static void add_processes(struct printer *printer, const struct covered_instruction *first,
                          const struct covered_instruction *last)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table by_process = {0};
    struct {
        VECTOR_OF(struct process_row *);
    } rows = {0};
    for (const struct covered_instruction *each = first; each <= last; each++) {
        VECTOR_EACH(share, &each->shares) {
            struct process_row **row =
                (struct process_row **)table_slot(&by_process, &arena, &share->process, sizeof(void *));
            if (!*row) {
                *row = arena_copy(&arena, &(struct process_row){share->process}, sizeof **row);
                VECTOR_PUSH(&arena, &rows, *row);
            }
            (*row)->entries += each->offset ? 0 : share->hits;
            (*row)->hits += share->hits;
            (*row)->reached++;
        }
    }
    if (!rows.count)
        return;
    qsort(rows.items, rows.count, sizeof(void *), compare_rows);
    text_format(&printer->text, "%12s  %12s  %8s  %8s  %s\n", "HITS", "AT OFFSET 0", "REACHED", "PID", "PROCESS");
    VECTOR_EACH(row, &rows) {
        text_format(&printer->text, "%12" PRIu64 "  %12" PRIu64 "  %8" PRIu64 "  %8d  ", (*row)->hits, (*row)->entries,
                    (*row)->reached, (*row)->process->id);
        printer_add_name(printer, (*row)->process->name, 0);
        text_add(&printer->text, "\n");
    }
}

static void add_shares(struct json *json, const struct covered_instruction *instruction)
{
    json_open_array(json, "processes");
    VECTOR_EACH(share, &instruction->shares) {
        json_open_object(json, NULL);
        json_integer(json, "pid", share->process->id);
        json_string(json, "command", share->process->name);
        json_unsigned(json, "hits", share->hits);
        if (instruction->is_branch)
            json_unsigned(json, "taken", share->taken);
        json_close_object(json);
    }
    json_close_array(json);
}

void render_disassembly(struct printer *printer, const struct covered_instructions *instructions)
{
    const struct covered_instruction *first = NULL;
    VECTOR_EACH(each, instructions) {
        bool starts = each == instructions->items || each->offset == 0;
        first = starts ? each : first;
        if (starts)
            add_heading(printer, &each->probe->name, each == instructions->items);
        if (each->file &&
            (starts || each->line != each[-1].line || !each[-1].file || !string_equals(each->file, each[-1].file))) {
            printer_add_name(printer, each->file, 0);
            text_format(&printer->text, ":%d\n", each->line);
        }
        add_instruction(printer, each);
        if (each + 1 == instructions->items + instructions->count || each[1].offset == 0)
            add_processes(printer, first, each);
    }
}

void render_disassembly_json(struct text *out, const struct covered_instructions *instructions, uint64_t losses)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", instructions->has_processes ? 2 : 1);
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
        if (instructions->has_processes)
            add_shares(&json, each);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}
