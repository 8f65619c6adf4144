#include "target/kernel/stopped/stopped_kernel.h"

#include "image/kernel/btf_check.h"
#include "image/kernel/vmcoreinfo.h"
#include "target/kernel/stopped/table_cache.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { TOKEN_INDEX_SIZE = 256 * sizeof(uint16_t), MOST_CPUS = 8192 };

static struct error *read_variable(struct stopped_kernel *kernel, const char *key, void *out, size_t size)
{
    uint64_t address = 0;
    TRY(vmcoreinfo_number(kernel->found.vmcoreinfo, key, &address));
    return kernel_space_read(&kernel->reader.space, address, out, size);
}

/* Nothing records the sizes of the names and the tokens, but the tokens and their index come after them. */
static struct error *read_packed_symbols(struct stopped_kernel *kernel, struct packed_symbols *out)
{
    const struct kernel_space *space = &kernel->reader.space;
    const char *info = kernel->found.vmcoreinfo;
    uint64_t offsets = 0;
    uint64_t names = 0;
    uint64_t tokens = 0;
    uint64_t index = 0;
    uint32_t count = 0;
    TRY(vmcoreinfo_number(info, "SYMBOL(kallsyms_offsets)", &offsets));
    TRY(vmcoreinfo_number(info, "SYMBOL(kallsyms_names)", &names));
    TRY(vmcoreinfo_number(info, "SYMBOL(kallsyms_token_table)", &tokens));
    TRY(vmcoreinfo_number(info, "SYMBOL(kallsyms_token_index)", &index));
    TRY(read_variable(kernel, "SYMBOL(kallsyms_num_syms)", &count, sizeof count));
    TRY(kernel_space_copy(space, offsets, count * sizeof(int32_t), &out->offsets));
    TRY(kernel_space_copy(space, names, tokens - names, &out->names));
    TRY(kernel_space_copy(space, tokens, index - tokens, &out->tokens));
    return kernel_space_copy(space, index, TOKEN_INDEX_SIZE, &out->token_index);
}

static struct error *read_types(struct stopped_kernel *kernel, struct text *out)
{
    const struct kallsyms *symbols = kernel->modules.symbols;
    uint64_t start = 0;
    uint64_t end = 0;
    if (!kallsyms_find(symbols, NULL, "init_task", &start))
        return error_new("the kernel names no variables, since it was built without CONFIG_KALLSYMS_ALL");
    if (!kallsyms_find(symbols, NULL, "__start_BTF", &start) || !kallsyms_find(symbols, NULL, "__stop_BTF", &end))
        return error_new("the kernel has no types, since it was built without CONFIG_DEBUG_INFO_BTF");
    return kernel_space_copy(&kernel->reader.space, start, end - start, out);
}

/* Reads the tables that are still empty. */
static struct error *make_image(struct stopped_kernel *kernel, struct kernel_tables *tables)
{
    uint64_t base = 0;
    TRY(read_variable(kernel, "SYMBOL(kallsyms_relative_base)", &base, sizeof base));
    if (!tables->symbols.offsets.length)
        TRY(error_prefix(read_packed_symbols(kernel, &tables->symbols), "cannot read the kernel's symbols"));
    TRY(packed_symbols_unpack(&tables->symbols, base, &kernel->modules.symbols));
    if (!tables->types.length)
        TRY(read_types(kernel, &tables->types));
    struct btf *types = btf__new(text_string(&tables->types), tables->types.length);
    struct error *error = types ? btf_check(types) : error_new("the BTF is damaged");
    if (error)
        btf__free(types);
    else
        kernel->reader.image =
            kernel_image_create_from(kernel->modules.symbols, types, loaded_modules_type_source(&kernel->modules));
    return error_prefix(error, "cannot read the kernel's types");
}

static int64_t running_state(struct stopped_kernel *kernel)
{
    struct btf *btf = NULL;
    error_free(kernel_image_types(kernel->reader.image, NULL, &btf));
    const struct btf_type *states = btf__type_by_id(btf, btf__find_by_name_kind(btf, "system_states", BTF_KIND_ENUM));
    for (unsigned index = 0; states && index < btf_vlen(states); index++)
        if (string_equals(btf__name_by_offset(btf, btf_enum(states)[index].name_off), "SYSTEM_RUNNING"))
            return btf_enum(states)[index].val;
    return 0;
}

static struct error *check_booted(struct stopped_kernel *kernel)
{
    struct kernel_reader *reader = &kernel->reader;
    int64_t state = (int64_t)kernel_integer(reader, kernel_symbol(reader, "system_state"), sizeof(int32_t));
    bool is_ready = state >= running_state(kernel) || stopped_kernel_panicked_cpu(kernel) >= 0;
    TRY(kernel_reader_outcome(reader));
    return is_ready ? NULL : error_new("the kernel has not finished booting; try again in a moment");
}

static void warn_of(const struct warner *warner, struct error *error)
{
    if (error)
        warn_user(warner, "%s", error->message);
    error_free(error);
}

/* A dump is as quick to read as the cache. */
static struct error *load(struct stopped_kernel *kernel, const struct warner *warner)
{
    struct arena *arena = &kernel->reader.arena;
    bool is_dump = kernel->reader.space.machine->is_dump;
    struct image_offsets hints = is_dump ? (struct image_offsets){0} : table_cache_hints(arena);
    TRY(kernel_search(&kernel->reader.space, &hints, &kernel->found));
    kernel->release = vmcoreinfo_text(kernel->found.vmcoreinfo, "OSRELEASE", arena) ?: "?";
    const char *build_id = vmcoreinfo_text(kernel->found.vmcoreinfo, "BUILD-ID", arena) ?: "";
    SCOPED(kernel_tables_free) struct kernel_tables tables = {0};
    bool is_cached = !is_dump && table_cache_load(build_id, &tables);
    TRY(make_image(kernel, &tables));
    if (!is_dump)
        TRY(check_booted(kernel));
    if (!is_dump && !is_cached)
        warn_of(warner, error_prefix(table_cache_store(build_id, kernel->found.pointer_offset, &tables),
                                     "the kernel's symbols are not cached"));
    struct error *error = loaded_modules_update(&kernel->modules, 0);
    if (error && error->number != EFAULT)
        return error;
    warn_of(warner, error);
    return NULL;
}

struct error *stopped_kernel_open(struct stopped_machine *machine, const struct warner *warner,
                                  struct stopped_kernel **out)
{
    struct stopped_kernel *kernel = memory_allocate(1, sizeof *kernel);
    libbpf_set_print(NULL);
    kernel->reader.space.machine = machine;
    kernel->modules.reader = &kernel->reader;
    struct error *error = load(kernel, warner);
    if (error)
        stopped_kernel_close(kernel);
    else
        *out = kernel;
    return error;
}

void stopped_kernel_close(struct stopped_kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->reader.image)
        kernel_image_destroy(kernel->reader.image);
    else
        kallsyms_destroy(kernel->modules.symbols);
    loaded_modules_free(&kernel->modules);
    error_free(kernel->reader.error);
    arena_free(&kernel->reader.arena);
    free(kernel);
}

/* Memory keeps its contents through a reset, so the CPU's own page tables are asked too. */
struct error *stopped_kernel_check_same(struct stopped_kernel *kernel)
{
    struct kernel_space *space = &kernel->reader.space;
    struct kernel_cpu cpu;
    char now[PAGE_BYTES];
    size_t length = strlen(kernel->found.vmcoreinfo);
    TRY(space->machine->read_cpu(space->machine, 0, &cpu));
    struct kernel_space current = *space;
    page_tables_of_cpu(&current.tables, cpu.page_table, cpu.levels);
    struct error *error = kernel_space_read(&current, kernel->found.address, now, length);
    if (error && error->number == EFAULT && cpu.levels && page_tables_leave_user(&current.tables)) {
        error_free(error);
        error = kernel_space_read(&current, kernel->found.address, now, length);
    }
    if (error ? error->number != EFAULT : memcmp(now, kernel->found.vmcoreinfo, length) == 0)
        return error;
    error_free(error);
    return error_numbered(ESTALE, error_new("the guest has been reset, and its kernel has gone; attach again"));
}

static uint64_t per_cpu_base(struct kernel_reader *reader, int number)
{
    return kernel_integer(reader, kernel_symbol(reader, "__per_cpu_offset") + number * sizeof(uint64_t),
                          sizeof(uint64_t));
}

/* A dump by the kernel has the notes of the CPUs that have saved one, in order. */
static int nth_cpu_with_note(struct kernel_reader *reader, size_t index, int count)
{
    if (reader->space.machine->cpu_count == (size_t)count)
        return (int)index;
    uint64_t notes = kernel_integer(reader, kernel_symbol(reader, "crash_notes"), sizeof notes);
    for (int number = 0; number < count; number++)
        if (kernel_integer(reader, per_cpu_base(reader, number) + notes, sizeof(uint32_t)) && index-- == 0)
            return number;
    return -1;
}

int stopped_kernel_possible_cpus(struct stopped_kernel *kernel)
{
    struct kernel_reader *reader = &kernel->reader;
    return (int)smaller(kernel_integer(reader, kernel_symbol(reader, "nr_cpu_ids"), sizeof(uint32_t)), MOST_CPUS);
}

static int number_of(struct stopped_kernel *kernel, size_t index, const struct kernel_cpu *cpu)
{
    struct kernel_reader *reader = &kernel->reader;
    int count = stopped_kernel_possible_cpus(kernel);
    if (!cpu->has_system_registers)
        return nth_cpu_with_note(reader, index, count);
    for (size_t choice = 0; cpu->levels && choice < COUNT_OF(cpu->per_cpu_bases); choice++)
        for (int number = 0; number < count; number++)
            if (per_cpu_base(reader, number) == cpu->per_cpu_bases[choice])
                return number;
    return -1;
}

/* From Linux 6.2 to 6.14, the current task is a member of one variable with the others that are used most. */
struct error *stopped_kernel_cpu(struct stopped_kernel *kernel, size_t index, struct stopped_cpu *out)
{
    struct kernel_reader *reader = &kernel->reader;
    *out = (struct stopped_cpu){0};
    TRY(reader->space.machine->read_cpu(reader->space.machine, index, &out->state));
    out->number = number_of(kernel, index, &out->state);
    if (out->number >= 0) {
        uint64_t hot = kernel_optional_symbol(reader, "pcpu_hot");
        uint64_t current =
            hot ? hot + kernel_offset(reader, "pcpu_hot.current_task") : kernel_symbol(reader, "current_task");
        out->per_cpu_base = per_cpu_base(reader, out->number);
        out->task = kernel_integer(reader, out->per_cpu_base + current, sizeof out->task);
    }
    return kernel_reader_outcome(reader);
}

int stopped_kernel_panicked_cpu(struct stopped_kernel *kernel)
{
    return (int32_t)kernel_integer(&kernel->reader, kernel_symbol(&kernel->reader, "panic_cpu"), sizeof(int32_t));
}

/* Memory that is not there only ends the stack. */
static bool read_for_unwinding(void *context, uint64_t address, void *out, size_t size)
{
    struct kernel_reader *reader = &((struct stopped_kernel *)context)->reader;
    struct error *error = kernel_space_read(&reader->space, address, out, size);
    if (error && error->number == EFAULT)
        error_free(error);
    else
        kernel_reader_keep(reader, error);
    return !error;
}

static bool is_between(struct kernel_reader *reader, uint64_t address, const char *start, const char *end)
{
    return address >= kernel_optional_symbol(reader, start) && address < kernel_optional_symbol(reader, end);
}

static bool find_orc_table(void *context, uint64_t address, struct orc_table *out)
{
    struct stopped_kernel *kernel = context;
    struct kernel_reader *reader = &kernel->reader;
    if (is_between(reader, address, "_stext", "_etext") || is_between(reader, address, "_sinittext", "_einittext")) {
        uint64_t start = kernel_optional_symbol(reader, "__start_orc_unwind_ip");
        *out = (struct orc_table){start, kernel_optional_symbol(reader, "__start_orc_unwind"),
                                  (kernel_optional_symbol(reader, "__stop_orc_unwind_ip") - start) / sizeof(int32_t)};
        return true;
    }
    const struct loaded_module *module = loaded_module_at(&kernel->modules, address);
    if (module)
        *out = module->orc;
    return module;
}

static struct error *unwind(struct stopped_kernel *kernel, struct kernel_frame first, size_t most, struct arena *arena,
                            struct kernel_stack *out)
{
    struct kernel_reader *reader = &kernel->reader;
    const struct orc_source source = {kernel, read_for_unwinding, find_orc_table,
                                      kernel_member(reader, "orc_entry.signal").bit_offset,
                                      kernel_member(reader, "orc_entry.end").bit_offset};
    *out = orc_unwind(&source, first, most, arena);
    if (out->problem && !kernel_optional_symbol(reader, "__start_orc_unwind"))
        out->problem = "the kernel was built without CONFIG_UNWINDER_ORC";
    return kernel_reader_outcome(reader);
}

struct error *stopped_kernel_cpu_stack(struct stopped_kernel *kernel, const struct kernel_cpu *cpu, size_t most,
                                       struct arena *arena, struct kernel_stack *out)
{
    return unwind(kernel, (struct kernel_frame){cpu->registers, 0, true, cpu->is_in_user_mode, -1}, most, arena, out);
}

/* A task that has never run is about to enter a function, not to return to one. */
struct error *stopped_kernel_task_stack(struct stopped_kernel *kernel, uint64_t task, struct arena *arena,
                                        struct kernel_stack *out)
{
    uint64_t stack = kernel_field(&kernel->reader, task, kernel_switched_out_stack);
    uint64_t words[SWITCHED_OUT_WORDS];
    TRY(kernel_reader_outcome(&kernel->reader));
    TRY(kernel_space_read(&kernel->reader.space, stack, words, sizeof words));
    struct kernel_frame first = {kernel_switched_out_registers(stack, words), .system_call = -1};
    first.is_interrupted = kernel_image_symbolize(kernel->reader.image, kernel_frame_pc(&first)).offset == 0;
    return unwind(kernel, first, MOST_KERNEL_FRAMES, arena, out);
}
