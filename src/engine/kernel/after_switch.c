/* sched_switch fires on the stack and in the memory of the thread that leaves. A probe that speaks for the incoming
 * thread, and looks at its stacks or its memory, has to wait until that thread runs. Linux 6.16 has a tracepoint there;
 * before that it takes a kprobe. */
#include "engine/kernel/state.h"

#include "engine/kernel/kprobes.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"

#include <bpf/btf.h>
#include <string.h>

#define TRACEPOINT "sched_exit_tp"
#define FUNCTION "finish_task_switch"

/* The compiler may have added a suffix such as .isra.0 to its name. */
static uint64_t find_function(const struct kallsyms *symbols)
{
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(symbols, index, &symbol); index++)
        if (string_equals(symbol.name, FUNCTION) ||
            (string_starts_with(symbol.name, FUNCTION ".") && !strstr(symbol.name, ".cold")))
            return symbol.address;
    return 0;
}

/* Of several kprobes at one address, the kernel runs the newest first. */
static struct error *attach_kprobes(struct kernel_engine *engine, struct program_request *requests, size_t count)
{
    const struct kallsyms *symbols = NULL;
    if (!kernel_has_kprobes())
        return error_new("it has neither the tracepoint " TRACEPOINT " nor kprobes");
    TRY(kernel_image_symbols(engine->setup.kernel, &symbols));
    const struct function_site site = {.address = find_function(symbols)};
    if (!site.address)
        return error_new("it has neither the tracepoint " TRACEPOINT " nor the function " FUNCTION);
    if (!engine->functions.kprobes)
        TRY(kprobes_open(&engine->functions.kprobes));
    while (count--) {
        int program = -1;
        requests[count].entry = "rt_on_switch_finish";
        requests[count].type = BPF_PROG_TYPE_KPROBE;
        TRY(load_program(engine, &requests[count], &program));
        SCOPED(descriptor_close) int event = kprobes_add(engine->functions.kprobes, NULL, &site);
        int failure = event < 0 ? event : link_perf_event(engine, program, event, 0);
        if (failure)
            return kernel_refusal(-failure, "cannot attach a kprobe to " FUNCTION);
    }
    return NULL;
}

struct error *after_switch_attach(struct kernel_engine *engine, struct program_request *requests, size_t count)
{
    struct btf *types = NULL;
    TRY(kernel_image_types(engine->setup.kernel, NULL, &types));
    if (btf__find_by_name_kind(types, "btf_trace_" TRACEPOINT, BTF_KIND_TYPEDEF) < 0)
        return error_prefix(attach_kprobes(engine, requests, count),
                            "this kernel cannot show the stacks or the memory of a thread that is getting a CPU");
    for (size_t index = 0; index < count; index++) {
        requests[index].entry = "rt_on_scheduler_exit";
        TRY(tracepoint_attach(engine, requests[index], TRACEPOINT));
    }
    return NULL;
}
