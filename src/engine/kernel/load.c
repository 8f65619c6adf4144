/* Links a program for this kernel, and hands it over. */
#include "engine/kernel/state.h"

#include "base/path.h"
#include "image/kernel/kernel_image.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FUNCTION_LIMIT = 256, LOG_SIZE = 64 << 20, HELPER_WRITE_USER = 36 };

/* The kernel lets only a program that calls itself compatible with the GPL read memory. The MIT licence is. */
static const char license[] = "Dual MIT/GPL";

struct loading {
    struct kernel_engine *engine;
    const struct program_request *request;
};

struct error *kernel_refusal(int number, const char *what)
{
    struct error *error = error_system(number, "%s", what);
    if (number == ENOSYS)
        return error_advise(error, "this kernel lacks BPF, or a seccomp filter forbids it");
    if (number != EPERM && number != EACCES)
        return error;
    if (geteuid() == 0)
        return error_advise(
            error, "tracing in the kernel needs CAP_BPF and CAP_PERFMON in the first user namespace, and no lockdown");
    return error_advise(error, "tracing in the kernel needs root: run this with sudo");
}

/* A program that has no map of trees never looks in it, but must still name one. */
static bool resolve_for_targets(const struct kernel_engine *engine, const char *name, struct link_value *out)
{
    const struct targets *targets = &engine->targets;
    const struct selector *selector = &engine->setup.sets->selector;
    const struct {
        const char *name;
        struct link_value value;
    } symbols[] = {
        {"rt_trees", {LINK_MAP_VALUE, targets->trees ? targets->trees_map : engine->memory_map}},
        {"rt_calls", {LINK_MAP, targets->calls_map}},
        {"targets", {LINK_CONSTANT, targets->row}},
        {"tracer", {LINK_CONSTANT, getpid()}},
        {"has_trees", {LINK_CONSTANT, targets->trees != NULL}},
        {"has_selector", {LINK_CONSTANT, selector_is_given(selector)}},
        {"has_narrow_selector", {LINK_CONSTANT, selector_is_narrow(selector)}},
        {"selects_name", {LINK_CONSTANT, selector->name != NULL}},
        {"selects_cgroup", {LINK_CONSTANT, selector->cgroup != NULL}},
        {"selects_descendants", {LINK_CONSTANT, targets->selects_descendants}},
        {"filters_sites", {LINK_CONSTANT, targets->filters_sites}},
        {"holds_loaders", {LINK_CONSTANT, targets->holds_loaders}},
    };
    for (size_t index = 0; index < COUNT_OF(symbols); index++) {
        if (string_equals(symbols[index].name, name)) {
            *out = symbols[index].value;
            return true;
        }
    }
    *out = (struct link_value){LINK_CONSTANT, string_equals(name, "cgroup_root") ? selector_cgroup_root() : 0};
    return string_equals(name, "cgroup_root");
}

/* offset__STRUCTURE__MEMBER, the same with optional__, which leaves `*value` if there is none, and symbol__NAME */
static struct error *resolve_in_kernel(const struct engine_setup *setup, const char *name, uint64_t *value)
{
    const char *rest = strstr(name, "__");
    if (!rest)
        return error_new("the runtime names %s, which the kernel engine does not define", name);
    if (string_starts_with(name, "symbol__"))
        return kernel_image_find_symbol(setup->kernel, NULL, rest + 2, value);
    const char *member = strstr(rest + 2, "__");
    char structure[64];
    snprintf(structure, sizeof structure, "%.*s", (int)(member - rest - 2), rest + 2);
    struct error *error = setup->offsets.find(setup->offsets.context, structure, member + 2, value);
    if (!string_starts_with(name, "optional__"))
        return error;
    error_free(error);
    return NULL;
}

static struct error *resolve(void *context, const char *name, uint32_t table, struct link_value *out)
{
    const struct loading *loading = context;
    const struct kernel_engine *engine = loading->engine;
    const struct program_request *request = loading->request;
    const struct storage *storage = &engine->setup.plan->compilation->storage;
    const struct shared_map *shared = &engine->shared;
    const struct layout *layout = &engine->engine.layout;
    bool shares_speculations = engine->setup.sharing.has_speculations;
    bool has_table = table < engine->variable_maps.count;
    const struct {
        const char *name;
        struct link_value value;
    } symbols[] = {
        {"rt_memory", {LINK_MAP_VALUE, engine->memory_map}},
        {"rt_slots", {LINK_MAP_VALUE, shared->map}},
        {"slots_mask", {LINK_CONSTANT, shared->mask}},
        {"sharing", {LINK_CONSTANT, shared->row}},
        {"sharer_count", {LINK_CONSTANT, shared->process_count}},
        {"shares_speculations", {LINK_CONSTANT, shares_speculations}},
        {"rt_speculations", {LINK_MAP_VALUE, shares_speculations ? shared->map : engine->memory_map}},
        {"speculations", {LINK_CONSTANT, shares_speculations ? 0 : layout->speculations}},
        {"speculations_mask", {LINK_CONSTANT, shares_speculations ? shared->mask : layout->word_mask}},
        {"rt_notices", {LINK_MAP_VALUE, engine->notices_map}},
        {"rt_wakeups", {LINK_MAP, engine->engine.wakeups}},
        {"rt_buffers", {LINK_MAP, engine->buffers_map}},
        {"rt_tables", {LINK_MAP, engine->tables_map}},
        {"rt_call_states", {LINK_MAP, engine->call_states_map}},
        {"rt_table", {LINK_MAP, has_table ? engine->variable_maps.items[table] : -1}},
        {"table_value_size", {LINK_CONSTANT, has_table ? storage->tables.items[table].value_size : 0}},
        {"table_has_parts", {LINK_CONSTANT, has_table && storage->tables.items[table].has_parts}},
        {"is_in_kernel", {LINK_CONSTANT, true}},
        {"has_markers", {LINK_CONSTANT, true}},
        {"argument_count", {LINK_CONSTANT, request->service.argument_count}},
        {"dispatch", {LINK_CONSTANT, request->dispatch}},
        {"call_mark", {LINK_CONSTANT, engine->setup.call_mark}},
        {"follows_goroutines", {LINK_CONSTANT, engine->setup.follows_goroutines}},
        {"waits", {LINK_CONSTANT, engine->waits}},
        {"notes", {LINK_CONSTANT, engine->notes}},
        {"source_detail", {LINK_CONSTANT, request->source_detail}},
        {"only_cpu",
         {LINK_CONSTANT,
          request->is_hidden || string_equals(request->entry, "rt_on_request") ? -1 : engine->options->cpu}},
        {"pid_namespace", {LINK_CONSTANT, engine->pid_namespace}},
    };
    for (size_t index = 0; index < COUNT_OF(symbols); index++) {
        if (string_equals(symbols[index].name, name)) {
            *out = symbols[index].value;
            return NULL;
        }
    }
    if (resolve_for_targets(engine, name, out))
        return NULL;
    out->kind = LINK_CONSTANT;
    if (string_equals(name, "mount_namespace")) {
        struct stat status = {0};
        out->value = stat("/proc/self/ns/mnt", &status) == 0 ? status.st_ino : 0;
        return NULL;
    }
    if (plan_constant(engine->setup.plan, name, &out->value))
        return NULL;
    if (has_table && shared->row && slot_table_constant(&shared->area.tables[table], name, &out->value))
        return NULL;
    return layout_constant(layout, name, &out->value) ? NULL : resolve_in_kernel(&engine->setup, name, &out->value);
}

/* The verifier takes a function alone only if BTF calls it global, and knows the context by its type's name. */
static struct btf *describe_functions(const struct linked_program *program, enum bpf_prog_type type,
                                      struct bpf_func_info *infos)
{
    static const char *const parameter_names[] = {"a", "b", "c", "d", "e"};
    struct btf *types = btf__new_empty();
    if (!types)
        memory_exhausted();
    const char *context_name = type == BPF_PROG_TYPE_KPROBE       ? "bpf_user_pt_regs_t"
                               : type == BPF_PROG_TYPE_PERF_EVENT ? "bpf_perf_event_data"
                               : type == BPF_PROG_TYPE_TRACING    ? ""
                                                                  : "bpf_raw_tracepoint_args";
    int integer = btf__add_int(types, "long", sizeof(long), BTF_INT_SIGNED);
    int context = btf__add_ptr(types, btf__add_struct(types, context_name, 0));
    VECTOR_EACH(function, &program->functions) {
        const struct code *code = function->code;
        int prototype = btf__add_func_proto(types, integer);
        for (int index = 0; !code->is_static && index < code->parameter_count; index++)
            btf__add_func_param(types, parameter_names[index], index == code->context_parameter ? context : integer);
        int id = btf__add_func(types, code->name, code->is_static ? BTF_FUNC_STATIC : BTF_FUNC_GLOBAL, prototype);
        *infos++ = (struct bpf_func_info){.insn_off = function->start, .type_id = id};
    }
    return types;
}

static int load_bare(const struct program_request *request, const struct bpf_insn *instructions, size_t count)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = request->attach_type,
                .attach_btf_id = request->function_id, .prog_flags = request->can_sleep ? BPF_F_SLEEPABLE : 0);
    return bpf_prog_load(request->type, "fathom_trial", license, instructions, count, &options);
}

int load_trial(const struct program_request *request)
{
    const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    return load_bare(request, nothing, COUNT_OF(nothing));
}

static struct error *check_user_writes(const struct program_request *request)
{
    const struct bpf_insn writes[] = {
        {BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, -8, 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_1},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10},
        {BPF_ALU64 + BPF_ADD + BPF_K, BPF_REG_2, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_WRITE_USER},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0},
        {BPF_JMP | BPF_EXIT},
    };
    SCOPED(descriptor_close) int trial = load_bare(request, writes, COUNT_OF(writes));
    if (trial < 0)
        return error_new("copyout() and copyoutstr() need bpf_probe_write_user, which this kernel refuses");
    return NULL;
}

/* The verifier's log means nothing to a user. FATHOM_VERIFIER_LOG names a file to keep it in, for a bug report. */
static struct error *explain_rejection(const struct program_request *request, const struct linked_program *program,
                                       struct bpf_prog_load_opts *options, int number)
{
    const char *path = secure_getenv("FATHOM_VERIFIER_LOG");
    if (path) {
        SCOPED(memory_release) char *log = memory_allocate(LOG_SIZE, 1);
        options->log_buf = log;
        options->log_size = LOG_SIZE;
        options->log_level = 1;
        SCOPED(descriptor_close)
        __attribute__((unused)) int again = bpf_prog_load(request->type, "fathom", license, program->instructions.items,
                                                          program->instructions.count, options);
        TRY(error_prefix(path_write(path, log, strlen(log)), "the kernel rejected a program, and its log is lost"));
    }
    if (number == E2BIG)
        return error_new("the clauses of one kind of probe are too much for the kernel to verify; split the largest");
    if (number != EACCES && number != EINVAL && number != EFAULT) /* the last is for too many branches */
        return kernel_refusal(number, "cannot load a BPF program");
    return error_new(
        "the kernel rejected the compiled script: it needs Linux 6.1 or later, with a BPF JIT and no lockdown. "
        "If this is one, it is a bug: report it with the file that FATHOM_VERIFIER_LOG=FILE writes");
}

static struct error *load_linked(const struct program_request *request, const struct linked_program *program, int *out)
{
    SCOPED(memory_release) struct bpf_func_info *infos = memory_allocate(program->functions.count, sizeof *infos);
    struct btf *types = describe_functions(program, request->type, infos);
    struct error *error =
        btf__load_into_kernel(types) ? kernel_refusal(errno, "cannot describe a BPF program to the kernel") : NULL;
    if (!error) {
        LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = request->attach_type,
                    .attach_btf_id = request->function_id, .prog_flags = request->can_sleep ? BPF_F_SLEEPABLE : 0,
                    .prog_btf_fd = btf__fd(types), .func_info = infos, .func_info_cnt = program->functions.count,
                    .func_info_rec_size = sizeof *infos);
        *out = bpf_prog_load(request->type, "fathom", license, program->instructions.items, program->instructions.count,
                             &options);
        if (*out < 0)
            error = explain_rejection(request, program, &options, errno);
    }
    btf__free(types);
    return error;
}

struct error *load_program(struct kernel_engine *engine, const struct program_request *request, int *out)
{
    const char *const layers[] = {request->speaks_for_others || engine->pid_namespace ? "task" : "",
                                  request->can_sleep ? "sleeping" : "",
                                  engine->targets.tells_apart ? "targets" : "",
                                  engine->targets.holds_loaders ? "holding" : "",
                                  plan_source_layer(engine->setup.plan),
                                  plan_goroutine_layer(engine->setup.plan),
                                  "kernel",
                                  "common",
                                  "slots",
                                  "sharing",
                                  NULL};
    SCOPED(arena_free) struct arena arena = {0};
    struct loading loading = {engine, request};
    struct link_request linking = {
        .entry = request->entry,
        .layers = layers,
        .driver = request->service.driver,
        .resolve = resolve,
        .context = &loading,
        .shared_tables = engine->setup.sharing.tables,
    };
    struct linked_program program;
    if (request->service.needs & NEED_USER_WRITES)
        TRY(check_user_writes(request));
    TRY(link_program(engine->setup.plan->compilation, &linking, &arena, &program));
    if (program.functions.count > FUNCTION_LIMIT)
        return error_new(
            "the script needs %zu functions in the kernel, whose limit is %d; use fewer sizes of dynamic variable",
            program.functions.count, FUNCTION_LIMIT);
    TRY(load_linked(request, &program, out));
    VECTOR_PUSH(&engine->arena, &engine->programs, *out);
    return NULL;
}

struct error *tracepoint_attach(struct kernel_engine *engine, struct program_request request, const char *tracepoint)
{
    int program = -1;
    request.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    TRY(load_program(engine, &request, &program));
    int link = bpf_raw_tracepoint_open(tracepoint, program);
    if (link < 0)
        return kernel_refusal(errno,
                              arena_format(&engine->arena, "cannot attach to the kernel's tracepoint %s", tracepoint));
    VECTOR_PUSH(&engine->arena, &engine->links, link);
    return NULL;
}

int link_perf_event(struct kernel_engine *engine, int program, int event, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    if (link >= 0)
        VECTOR_PUSH(&engine->arena, &engine->links, link);
    return link < 0 ? link : 0;
}
