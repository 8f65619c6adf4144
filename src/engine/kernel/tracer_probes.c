/* The probes that the tracer fires itself: BEGIN, END, and a tick while the kernel's timer cannot. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <errno.h>

struct error *requests_load(struct kernel_engine *engine, const struct enabled_probes *probes, int *program)
{
    if (probes->count == 0)
        return NULL;
    const struct program_request request = {
        .entry = "rt_on_request",
        .type = BPF_PROG_TYPE_RAW_TRACEPOINT,
        .service = plan_service(engine->setup.plan, probes, &engine->arena),
    };
    return load_program(engine, &request, program);
}

int requests_run(int program, const struct enabled_probe *probe, uint64_t flags)
{
    const uint64_t arguments[] = {probe->offset, flags};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    if (bpf_prog_test_run_opts(program, &options) != 0)
        return errno;
    return options.retval ? 0 : EBUSY;
}
