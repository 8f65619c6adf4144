#include "trace/state.h"

struct error *trace_create_engines(struct trace *trace)
{
    const struct engine_setup setup = {
        .plan = &trace->plan,
        .probes = trace->plan.probes,
        .kernel = trace->world.kernel,
        .offsets = world_offsets(&trace->world),
        .warner = trace->request->warner,
    };
    struct engine *engine = NULL;
    TRY(kernel_engine_create(&setup, &engine));
    VECTOR_PUSH(&trace->arena, &trace->engines, engine);
    return NULL;
}

struct engine *trace_first_engine(const struct trace *trace)
{
    return trace->engines.items[0];
}
