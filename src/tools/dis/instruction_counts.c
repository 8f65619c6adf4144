#include "tools/dis/instruction_counts.h"

#include "arch/decoder.h"
#include "base/order.h"
#include "base/table.h"
#include "image/elf/elf_image.h"
#include "image/elf/unnamed_functions.h"
#include "target/space.h"
#include "target/symbols/module_debug_info.h"
#include "tools/function_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

/* The keys of the script's two aggregations. */
enum { STEP_PROBE, STEP_BEFORE, STEP_PROCESS };
enum { NAME_PROCESS, NAME_TEXT, NAME_IS_OF_MAIN_THREAD };

struct counter {
    struct script_run *run;
    struct covered_instructions *out;
    size_t probes_seen;
    struct table starts;    /* 1 more than the position of a function's first instruction, by the text of them all */
    struct table positions; /* 1 more than an instruction's, by the id of each probe of it */
    struct table entries;   /* where a function is, by the id of its first probe */
    struct table processes; /* by id */
};

/* Where a function is. */
struct function_code {
    const struct module *module; /* NULL if that is not known */
    uint64_t start, size;
};

const char *instruction_counts_script(const struct instruction_run *plan, const struct targets *targets,
                                      struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    /* clang-format off */
    const char *const values[] = {
        "FUNCTION", pattern_function_fields(plan->function, arena),
        "PROCESS", targets_are_many(targets) ? ", pid" : "",
        "ZDEFS", plan->awaits ? "#pragma D option zdefs\n" : "",
        NULL,
    };
    /* clang-format on */
    script_run_add_script(&script, "dis.d", values);
    if (targets_are_many(targets) || plan->awaits)
        script_run_add_script(&script, "dis-entries.d", values);
    return targets_adapt_script(targets, text_string(&script), arena);
}

static const char *name_target(const struct function_code *code, uint64_t target, struct arena *arena)
{
    struct elf_image *image = code->module->image;
    uint64_t offset = target - code->start;
    if (offset && offset < code->size)
        return arena_format(arena, "+%" PRIx64, offset);
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, target);
    if (!symbol)
        return linkage_table_at(image, target);
    const char *name = elf_symbol_demangled(image, symbol);
    return target == symbol->address ? name : arena_format(arena, "%s+%" PRIx64, name, target - symbol->address);
}

static uint64_t offset_of(const struct probe *probe)
{
    return strtoull(probe->name.name, NULL, 16);
}

/* The strings are copied, since the file is closed once no process has it. */
static struct covered_instruction describe(const struct probe *probe, const struct function_code *code,
                                           struct script_run *run)
{
    struct covered_instruction covered = {probe, offset_of(probe)};
    if (!code->module || !code->module->image)
        return covered;
    uint64_t address = code->start + covered.offset;
    const struct source_frames *frames = module_source(code->module, address, &run->warner);
    covered.file = frames->items[0].file ? arena_string(&run->arena, frames->items[0].file) : NULL;
    covered.line = frames->items[0].line;
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct machine_instruction instruction;
    if (decoder_decode(bytes, elf_image_read(code->module->image, address, bytes, sizeof bytes), address,
                       &instruction)) {
        const char *target = instruction.target ? name_target(code, instruction.target, &run->arena) : NULL;
        covered.is_branch = decoder_is_branch(&instruction);
        covered.target = target ? arena_string(&run->arena, target) : NULL;
    }
    return covered;
}

/* A probe that came during the run has no site. */
static struct function_code find_code(const struct counter *counter, const struct probes *probes)
{
    const struct probe *first = probes->items[0];
    if (first->sites.count) {
        const struct instruction_site *site = &first->sites.items[0].instruction;
        return (struct function_code){site->file->module, site->address - site->function_offset, site->function_size};
    }
    const struct function_code *seen = table_find(&counter->entries, &first->id, sizeof first->id);
    struct function_code code = seen ? *seen : (struct function_code){0};
    code.size = offset_of(probes->items[probes->count - 1]) + 1;
    return code;
}

/* Each of several targets has probes of its own for the same code, which is listed once. */
static void add_function(struct counter *counter, const struct probes *probes)
{
    struct arena *arena = &counter->run->arena;
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%s`%s", probes->items[0]->name.module, probes->items[0]->name.function);
    VECTOR_EACH(probe, probes)
        text_format(&key, "\n%s", (*probe)->instruction);
    struct function_code code = find_code(counter, probes);
    uintptr_t start = counter->out->has_processes ? (uintptr_t)table_get(&counter->starts, key.bytes) : 0;
    if (!start) {
        start = counter->out->count + 1;
        table_put(&counter->starts, arena, key.bytes, (void *)start);
        VECTOR_EACH(probe, probes)
            VECTOR_PUSH(arena, counter->out, describe(*probe, &code, counter->run));
    }
    VECTOR_EACH(probe, probes)
        *table_slot(&counter->positions, arena, &(uint64_t){(*probe)->id}, sizeof(uint64_t)) = (void *)start++;
}

static bool comes_after(const struct probe *probe, const struct probe *before)
{
    return offset_of(probe) > offset_of(before) && string_equals(probe->name.function, before->name.function) &&
           string_equals(probe->name.module, before->name.module);
}

/* For the probes that have been enabled since the last call. */
static void add_functions(struct counter *counter)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct probes *all = trace_script_probes(counter->run->trace, 0);
    struct probes function = {0};
    struct table seen = {0};
    for (; counter->probes_seen < all->count; counter->probes_seen++) {
        const struct probe *probe = all->items[counter->probes_seen];
        void **slot = table_slot(&seen, &arena, &probe->id, sizeof probe->id);
        if (!probe->instruction || *slot)
            continue;
        *slot = counter;
        if (function.count && !comes_after(probe, function.items[function.count - 1])) {
            add_function(counter, &function);
            function.count = 0;
        }
        VECTOR_PUSH(&arena, &function, probe);
    }
    if (function.count)
        add_function(counter, &function);
}

static struct covered_instruction *instruction_of(const struct counter *counter, uint64_t id)
{
    uintptr_t position = (uintptr_t)table_find(&counter->positions, &id, sizeof id);
    return position ? &counter->out->items[position - 1] : NULL;
}

struct known_process {
    struct covering_process process;
    int64_t named_at; /* when its main thread had that name */
};

static struct known_process *process_of(struct counter *counter, pid_t id, const char *name)
{
    struct arena *arena = &counter->run->arena;
    void **slot = table_slot(&counter->processes, arena, &id, sizeof id);
    if (!*slot)
        *slot = arena_copy(arena, &(struct known_process){{id, targets_name_of(id, name, arena)}},
                           sizeof(struct known_process));
    return *slot;
}

static void read_names(struct counter *counter)
{
    struct arena *arena = &counter->run->arena;
    struct aggregate_table table = trace_aggregation(counter->run->trace, "@names", arena);
    for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++) {
        const char *name = arena_copy(arena, row->keys[NAME_TEXT].bytes, row->keys[NAME_TEXT].length);
        struct known_process *known = process_of(counter, (pid_t)row->keys[NAME_PROCESS].integer, name);
        if (row->keys[NAME_IS_OF_MAIN_THREAD].integer && row->cells->tally->result > known->named_at)
            *known = (struct known_process){{known->process.id, name}, (int64_t)row->cells->tally->result};
    }
}

/* The rows come by process, so its share is the last if it has one. */
static struct coverage_share *share_of(struct counter *counter, struct covered_instruction *instruction, pid_t id)
{
    if (!instruction->shares.count || instruction->shares.items[instruction->shares.count - 1].process->id != id)
        VECTOR_PUSH(&counter->run->arena, &instruction->shares,
                    (struct coverage_share){&process_of(counter, id, "")->process});
    return &instruction->shares.items[instruction->shares.count - 1];
}

static int compare_processes(const void *first, const void *second)
{
    return compare_numbers(((const struct aggregate_row *)first)->keys[STEP_PROCESS].integer,
                           ((const struct aggregate_row *)second)->keys[STEP_PROCESS].integer);
}

/* A branch was taken whenever the next instruction that its thread ran was not the one after it. */
static void count_steps(struct counter *counter)
{
    struct aggregate_table table = trace_aggregation(counter->run->trace, "@steps", &counter->run->arena);
    if (table.row_count && counter->out->has_processes)
        qsort(table.rows, table.row_count, sizeof *table.rows, compare_processes);
    for (const struct aggregate_row *row = table.rows; row && row < table.rows + table.row_count; row++) {
        struct covered_instruction *ran = instruction_of(counter, row->keys[STEP_PROBE].integer);
        struct covered_instruction *before = instruction_of(counter, row->keys[STEP_BEFORE].integer);
        uint64_t count = row->cells[0].tally->count;
        if (!ran)
            continue;
        bool follows = before && before + 1 == ran;
        ran->hits += count;
        ran->taken += count;
        if (follows)
            before->taken -= count;
        if (!counter->out->has_processes)
            continue;
        pid_t process = (pid_t)row->keys[STEP_PROCESS].integer;
        share_of(counter, ran, process)->hits += count;
        share_of(counter, ran, process)->taken += count;
        if (follows)
            share_of(counter, before, process)->taken -= count;
    }
}

/* Nothing shows how often the branch before such an instruction went on to it. */
static void mark_left_out(const struct counter *counter)
{
    const struct probes incomplete = trace_incomplete_probes(counter->run->trace, &counter->run->arena);
    VECTOR_EACH(probe, &incomplete) {
        struct covered_instruction *each = instruction_of(counter, (*probe)->id);
        if (!each)
            continue;
        each->is_left_out = true;
        each->is_branch = false;
        if (each > counter->out->items)
            each[-1].is_branch = false;
    }
}

/* The file has to be kept open now: the process may have gone by the end. */
static struct error *on_entry(void *context, const struct firing *firing)
{
    struct counter *counter = context;
    struct arena *arena = &counter->run->arena;
    uint64_t word = firing->action_count ? firing->actions[0].values[0].integer : 0;
    struct function_code **code =
        (struct function_code **)table_slot(&counter->entries, arena, &firing->probe->id, sizeof firing->probe->id);
    *code = *code ?: ARENA_NEW(arena, struct function_code);
    if (!(*code)->module && !firing->probe->sites.count && address_is_location(word))
        (*code)->module = trace_pin_frame(counter->run->trace, word, &(*code)->start);
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    script_run_progress(((struct counter *)context)->run, elapsed, "counting", 0, "");
    return true;
}

struct error *instruction_counts_run(struct script_run *run, const struct instruction_run *plan,
                                     struct covered_instructions *out)
{
    struct counter counter = {run, out};
    out->has_processes = targets_are_many(&run->targets);
    TRY(script_run_open(run, "dis.d", instruction_counts_script(plan, &run->targets, &run->arena)));
    script_run_tell_of_workers(run);
    add_functions(&counter);
    TRY(script_run_execute(run, &(struct trace_observer){on_entry, on_progress, &counter}));
    read_names(&counter);
    add_functions(&counter);
    count_steps(&counter);
    mark_left_out(&counter);
    if (!out->count)
        warn_user(&run->warner, "no function %s was found in %s", plan->function, run->subject);
    return NULL;
}
