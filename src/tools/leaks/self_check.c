#include "tools/leaks/self_check.h"

#include "image/code/allocator_functions.h"
#include "providers/process/allocator.h"
#include "target/process/process.h"
#include "target/space.h"
#include "target/symbols/module_debug_info.h"
#include "tools/heap/stored_json.h"
#include "tools/leaks/hidden_allocators.h"

#include <inttypes.h>
#include <string.h>

#define ADD_GAP(out, ...) VECTOR_PUSH(&(out)->arena, &(out)->gaps, arena_format(&(out)->arena, __VA_ARGS__))

static struct tally total_of(const struct trace *trace, const char *name)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table table = trace_aggregation(trace, name, &arena);
    return table.row_count ? *table.rows->cells->tally : (struct tally){0};
}

static bool has_key(const struct aggregate_table *table, uint64_t key)
{
    for (size_t index = 0; index < table->row_count; index++)
        if ((uint64_t)table->rows[index].keys->integer == key)
            return true;
    return false;
}

/* Which of many processes made the jump is not recorded, but the workers of a server have their modules alike. */
static const struct module *module_at(const struct trace *trace, uint64_t address)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct modules modules = {0};
    trace_list_modules(trace, &arena, &modules);
    VECTOR_EACH(module, &modules)
        if (address >= (*module)->start && address < (*module)->end)
            return *module;
    return trace_process(trace) ? space_module_at(process_space(trace_process(trace)), address) : NULL;
}

static void add_unseen(const struct trace *trace, const struct aggregate_row *row, struct heap_snapshot *out)
{
    out->unseen_blocks += (int64_t)row->cells->tally->count;
    out->unseen_bytes = (int64_t)smaller(
        out->unseen_bytes + smaller(row->cells->tally->result, HEAP_LARGEST_AMOUNT / 2), HEAP_LARGEST_AMOUNT / 2);
    uint64_t target = row->keys->integer;
    const struct module *module = target ? module_at(trace, target) : NULL;
    const struct elf_symbol *symbol =
        module && module->image ? module_symbol_at(module, target - module->bias, NULL) : NULL;
    if (symbol)
        ADD_GAP(out, "an allocator jumps to %s in %s, which was not followed",
                elf_symbol_demangled(module->image, symbol), module->name);
    else if (module)
        ADD_GAP(out, "an allocator jumps to %s+0x%" PRIx64 ", which was not followed", module->name,
                target - module->bias);
    else if (target)
        ADD_GAP(out, "an allocator jumps to 0x%" PRIx64 ", which is in no file", target);
}

/* A probe finds that a call has ended unseen at the thread's next call. The last one may only be under way, unless it
 * has jumped to where no call has ever come back from. */
static void count_unseen(const struct trace *trace, struct heap_snapshot *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table unseen = trace_aggregation(trace, "@unseen", &arena);
    struct aggregate_table jumped = trace_aggregation(trace, "@jumped", &arena);
    struct aggregate_table came_back = trace_aggregation(trace, "@came_back", &arena);
    for (const struct aggregate_row *row = jumped.rows; row < jumped.rows + jumped.row_count; row++)
        if (!has_key(&came_back, row->keys->integer))
            add_unseen(trace, row, out);
    for (const struct aggregate_row *row = unseen.rows; row < unseen.rows + unseen.row_count; row++)
        if (!has_key(&jumped, row->keys->integer) || has_key(&came_back, row->keys->integer))
            add_unseen(trace, row, out);
}

static bool is_ours(const struct probe *probe)
{
    return string_starts_with(probe->name.provider, ALLOCATOR_PROVIDER);
}

static bool has_probe(const struct trace *trace, const struct module *module, const char *function)
{
    VECTOR_EACH(probe, trace_script_probes(trace, 0))
        if (is_ours(*probe) && string_equals((*probe)->name.function, function) &&
            string_equals((*probe)->name.module, module->name))
            return true;
    return false;
}

static void check_module(const struct trace *trace, const struct module *module, struct heap_snapshot *out)
{
    module_symbols(module, NULL);
    const char *hidden = hidden_allocator_in(module);
    if (hidden && !(out->managed.count && elf_image_is_go(module->image)))
        ADD_GAP(out, "%s %s", module->name, hidden);
    VECTOR_EACH(function, allocator_functions_of(module->image)) {
        if (function->role != ALLOCATOR_UNWIND && !has_probe(trace, module, function->name)) {
            ADD_GAP(out, "%s in %s has no probe", function->name, module->name);
            break;
        }
    }
}

static void check_probes(const struct trace *trace, struct heap_snapshot *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct modules modules = {0};
    trace_list_modules(trace, &arena, &modules);
    VECTOR_EACH(module, &modules)
        if ((*module)->image && !(*module)->is_vdso)
            check_module(trace, *module, out);
    struct probes incomplete = trace_incomplete_probes(trace, &arena);
    VECTOR_EACH(probe, &incomplete) {
        const struct probe_name *name = &(*probe)->name;
        if (!string_equals(name->function, ALLOCATOR_GUESSED))
            ADD_GAP(out, "a site of the probe %s:%s:%s was left out", name->module, name->function, name->name);
    }
}

void self_check_find_gaps(const struct trace *trace, struct heap_snapshot *out)
{
    out->calls = (int64_t)total_of(trace, "@calls").count;
    out->results = (int64_t)total_of(trace, "@results").count;
    count_unseen(trace, out);
    struct tally full = total_of(trace, "@missed");
    out->missed_bytes = (int64_t)full.result + out->unseen_bytes;
    out->missed_blocks = (int64_t)full.count + out->unseen_blocks;
    uint64_t reused = total_of(trace, "@reused").count;
    if (reused)
        ADD_GAP(out, "%" PRIu64 " blocks were freed by no known function, so some of those below may be free", reused);
    if (total_of(trace, "@unseen_mappings").count)
        ADD_GAP(out, "some results of mmap() were not seen, so mappings may be missing");
    if (total_of(trace, "@destroyed").count)
        ADD_GAP(out, "a heap was destroyed whole, so some of the blocks below may be free");
    if (total_of(trace, "@too_long").count)
        ADD_GAP(out, "an allocator's own strdup() copied strings that are counted only up to 4,096 bytes");
    check_probes(trace, out);
    if (!out->calls && !out->managed.count)
        ADD_GAP(out, "no call to an allocator was seen: the process was idle, or it has an allocator of its own");
}
