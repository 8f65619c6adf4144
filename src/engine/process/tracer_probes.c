#include "engine/process/tracer_probes.h"

#include "engine/process/assemble.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct tracer_probes {
    struct rt_gate gate;
    char *code;
    size_t code_size;
    uint64_t (*run)(uint64_t cpu, uint64_t probe, uint64_t flags, uint64_t pc);
};

struct error *tracer_probes_load(struct process_engine *engine)
{
    struct tracer_probes *probes = aligned_alloc(_Alignof(struct tracer_probes), sizeof *probes);
    if (!probes)
        return error_system(errno, "cannot allocate memory for the code");
    /* In the epoch 0, a place where nothing is remembered would pass for an empty name. */
    *probes = (struct tracer_probes){{RT_GATE_OPEN, getpid(), .identity_epoch = 1}};
    engine->tracer_probes = probes;
    struct addresses addresses = {
        .data = (uintptr_t)engine->engine.memory, .gate = (uintptr_t)&probes->gate, .clock = (uintptr_t)clock_gettime};
    SCOPED(text_free) struct text code = {0};
    TRY(assemble_program(engine, true, &addresses, &code));
    void *memory = mmap(NULL, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_system(errno, "cannot allocate memory for the code");
    probes->code = memory;
    probes->code_size = code.length;
    memcpy(memory, code.bytes, code.length);
    probes->run = (__typeof__(probes->run))(probes->code + (support_request - support_start));
    return mprotect(memory, probes->code_size, PROT_READ | PROT_EXEC) == 0
               ? NULL
               : error_system(errno, "cannot make the code executable");
}

bool tracer_probes_fire(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc)
{
    return engine->tracer_probes->run((unsigned)sched_getcpu() % RT_CPUS, probe->offset, flags, pc);
}

void tracer_probes_unload(struct process_engine *engine)
{
    if (engine->tracer_probes && engine->tracer_probes->code)
        munmap(engine->tracer_probes->code, engine->tracer_probes->code_size);
    free(engine->tracer_probes);
}
