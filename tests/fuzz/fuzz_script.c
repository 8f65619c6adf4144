/* D text, through the parser, the checker and the compiler, to BPF for both engines and x86-64 for one. */
#include "fuzz.h"

#include "engine/process/support.h"
#include "engine/process/translate.h"
#include "providers/catalog.h"
#include "trace/host.h"
#include "trace/libraries.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static struct arena lasting;
static struct host host;
static struct probes known;

int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count;
    (void)words;
    const struct probe_name names[] = {
        {"dtrace", "", "", ""},
        {"syscall", "", "read", ""},
        {"syscall", "", "openat", ""},
        {"profile", "", "", "tick-1s"},
        {"sched", "", "", "o*-cpu"},
        {"proc", "", "", "signal-send"},
        {"io", "", "", "start"},
        {"tcp", "", "", "state-change"},
        {arena_format(&lasting, "pid%d", getpid()), "a.out", "arena_copy", "[er]*"},
    };
    host_open(&host, &lasting, &(struct options){0}, (struct warner){ignore_warning});
    for (size_t index = 0; index < COUNT_OF(names); index++)
        MUST_SUCCEED(catalog_match(host.catalog, &names[index], &lasting, &known));
    return 0;
}

/* A loose match among the known probes, so that no description can open another process. */
static struct error *match_probes(void *context, const struct probe_query *query, struct arena *arena,
                                  struct probe_answer *out)
{
    (void)context;
    const char *name = query->by_id ? "BEGIN" : query->fields[FIELD_OF_NAME];
    const char *provider = query->by_id ? "" : query->fields[FIELD_OF_PROVIDER];
    bool is_timer = string_starts_with(name, "tick-") || string_starts_with(name, "profile-");
    VECTOR_EACH(probe, &known)
        if ((!*name || fnmatch(is_timer ? "tick-1s" : name, (*probe)->name.name, 0) == 0) &&
            (!*provider || strncmp(provider, (*probe)->name.provider, strlen("pid")) == 0))
            VECTOR_PUSH(arena, &out->probes, *probe);
    out->field_at_fault = FIELD_OF_NAME;
    return NULL;
}

/* Without the folders that a pragma may name. */
static struct error *gather_libraries(void *context, struct library_files *out)
{
    return libraries_gather(&(struct options){0}, context, out);
}

static struct error *resolve(void *context, const char *name, uint32_t table, struct link_value *out)
{
    (void)table;
    *out = (struct link_value){LINK_CONSTANT};
    layout_constant(context, name, &out->value);
    return NULL;
}

/* Generated code has no loops, and leaves a function only at an exit. */
static void check_jumps(const struct linked_program *program)
{
    VECTOR_EACH(function, &program->functions) {
        const struct code *code = function->code;
        for (int64_t index = 0; index < code->instruction_count && !code->layer; index++) {
            const struct bpf_insn *instruction = &code->instructions[index];
            bool may_jump = BPF_CLASS(instruction->code) == BPF_JMP || BPF_CLASS(instruction->code) == BPF_JMP32;
            if (may_jump && BPF_OP(instruction->code) != BPF_CALL && BPF_OP(instruction->code) != BPF_EXIT)
                MUST_HOLD(instruction->off >= 0 && index + 1 + instruction->off < code->instruction_count);
        }
    }
}

static struct error *link_for_both_engines(const struct plan *plan, struct arena *arena)
{
    struct layout layout;
    TRY(layout_plan(plan, &plan->probes, &(struct layout_request){.lane_count = 2}, &layout));
    struct link_request request = {"rt_on_request",
                                   (const char *const[]){plan_source_layer(plan), "kernel", "common", NULL},
                                   plan_service(plan, &plan->probes, arena).driver, resolve, &layout};
    struct linked_program program;
    struct error *error = link_program(plan->compilation, &request, arena, &program);
    MUST_HOLD(!error || error->number != ENOSYS);
    TRY(error);
    check_jumps(&program);

    request.layers = (const char *const[]){plan_source_layer(plan), "process", "common", "slots", NULL};
    TRY(link_program(plan->compilation, &request, arena, &program));
    SCOPED(text_free) struct text code = {0};
    text_append(&code, support_start, support_end - support_start);
    const struct surroundings surroundings = {UINT64_C(1) << 40, layout.memory_size, layout.scratch_size, layout.lanes};
    MUST_SUCCEED(
        translate_program(&(struct translation_request){&program, surroundings}, &code, &(struct translation){0}));
    return NULL;
}

static struct error *compile(const struct program_input *input, struct arena *arena)
{
    struct program *program = NULL;
    struct checker *checker = NULL;
    TRY(program_check(arena, input, &program, &checker));
    SCOPED(compilation_free) struct compilation compilation = {0};
    TRY(compile_program(program, arena, &compilation));
    struct plan plan;
    plan_create(&compilation, &input->environment.warner, &plan);
    return link_for_both_engines(&plan, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct script script = {"input.d", arena_copy(&arena, bytes, size), size, FIELD_OF_NAME};
    struct options options = options_default();
    options.destructive = true;
    struct program_input input = {
        .scripts = &(struct scripts){&script, 1},
        .gather_libraries = gather_libraries,
        .context = &arena,
        .program_name = "fuzz",
        .arguments = {(const char *[]){"7", "word"}, 2},
        .target = getpid(),
        .options = &options,
        .environment = host_environment(&host),
    };
    input.environment.match_probes = match_probes;
    is_refused(compile(&input, &arena));
    return 0;
}
