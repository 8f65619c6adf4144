#include "tools/dis/instruction_counts.h"

#include "arch/decoder.h"
#include "base/table.h"
#include "image/elf/unnamed_functions.h"
#include "target/space.h"
#include "target/symbols/module_debug_info.h"
#include "tools/function_patterns.h"

#include <inttypes.h>

const char *instruction_counts_script(const char *function, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    script_run_add_script(&script, "dis.d",
                          (const char *const[]){"FUNCTION", pattern_function_fields(function, arena), NULL});
    return arena_string(arena, text_string(&script));
}

static const char *name_target(const struct instruction_site *site, uint64_t target, struct arena *arena)
{
    struct elf_image *image = site->file->module->image;
    uint64_t offset = target - (site->address - site->function_offset);
    if (offset && offset < site->function_size)
        return arena_format(arena, "+%" PRIx64, offset);
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, target);
    if (!symbol)
        return linkage_table_at(image, target);
    const char *name = elf_symbol_demangled(image, symbol);
    return target == symbol->address ? name : arena_format(arena, "%s+%" PRIx64, name, target - symbol->address);
}

static struct covered_instruction describe(const struct probe *probe, struct script_run *run)
{
    const struct instruction_site *site = &probe->sites.items[0].instruction;
    const struct source_frames *frames = module_source(site->file->module, site->address, &run->warner);
    struct covered_instruction covered = {probe, site->function_offset, frames->items[0].file, frames->items[0].line};
    struct machine_instruction instruction;
    if (decoder_decode(site->code, site->code_length, site->address, &instruction)) {
        covered.is_branch = decoder_is_branch(&instruction);
        covered.target = instruction.target ? name_target(site, instruction.target, &run->arena) : NULL;
    }
    return covered;
}

/* A branch was taken whenever the next instruction that its thread ran was not the one after it. */
static void count_steps(struct script_run *run, struct covered_instructions *instructions)
{
    struct table by_id = {0};
    VECTOR_EACH(each, instructions)
        *table_slot(&by_id, &run->arena, &(uint64_t){each->probe->id}, sizeof(uint64_t)) = each;
    struct aggregate_table table = trace_aggregation(run->trace, "@steps", &run->arena);
    for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++) {
        struct covered_instruction *ran = table_find(&by_id, &row->keys[0].integer, sizeof(uint64_t));
        struct covered_instruction *before = table_find(&by_id, &row->keys[1].integer, sizeof(uint64_t));
        uint64_t count = row->cells[0].tally->count;
        if (!ran)
            continue;
        ran->hits += count;
        ran->taken += count;
        if (before && before + 1 == ran)
            before->taken -= count;
    }
}

/* Nothing shows how often the branch before such an instruction went on to it. */
static void mark_left_out(struct script_run *run, struct covered_instructions *instructions)
{
    const struct probes incomplete = trace_incomplete_probes(run->trace, &run->arena);
    struct table by_id = {0};
    VECTOR_EACH(probe, &incomplete)
        *table_slot(&by_id, &run->arena, &(*probe)->id, sizeof(*probe)->id) = run;
    VECTOR_EACH(each, instructions) {
        each->is_left_out = table_find(&by_id, &each->probe->id, sizeof each->probe->id) != NULL;
        each->is_branch &= !each->is_left_out;
        if (each > instructions->items)
            each[-1].is_branch &= !each->is_left_out;
    }
}

static bool on_progress(void *context, uint64_t elapsed)
{
    script_run_progress(context, elapsed, "counting", 0, "");
    return true;
}

struct error *instruction_counts_run(struct script_run *run, const char *function, struct covered_instructions *out)
{
    TRY(script_run_open(run, "dis.d", instruction_counts_script(function, &run->arena)));
    VECTOR_EACH(probe, trace_script_probes(run->trace, 0))
        if ((*probe)->instruction)
            VECTOR_PUSH(&run->arena, out, describe(*probe, run));
    TRY(script_run_execute(run, &(struct trace_observer){.progress = on_progress, .context = run}));
    count_steps(run, out);
    mark_left_out(run, out);
    return NULL;
}
