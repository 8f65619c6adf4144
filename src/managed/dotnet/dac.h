/* Questions to the runtime's data access library, the DAC, which knows the layouts of its own build. It is code from
 * the target's folder, so it runs in a confined helper, and its answers are as little trusted as the target's memory.
 * A helper that hangs or dies costs that answer, and is replaced a few times. */
#pragma once

#include "managed/dotnet/coreclr.h"
#include "managed/dotnet/dac_interfaces.h"

struct dac;

/* The helper is started at the first question. */
struct dac *dac_create(const struct coreclr *coreclr, struct space *space);
void dac_destroy(struct dac *dac);
/* Has memory read from this snapshot from now on. What was read of an earlier one still serves, until dac_forget(). */
void dac_look_at(struct dac *dac, struct snapshot *snapshot);
void dac_forget(struct dac *dac);
/* Metadata is not forgotten that way. This is for that of a new assembly, which may lie where another's did. */
void dac_discard(struct dac *dac, uint64_t address, uint64_t size);
/* Why the helper has failed, if it ever has; or NULL. It lasts until the next question. */
const char *dac_problem(const struct dac *dac);

struct dac_argument {
    uint64_t value; /* or the address of a buffer, which the answer fills */
    uint32_t size;  /* of the buffer */
    bool is_sent;   /* otherwise the library gets zeros there */
};

#define DAC_OUT(pointer)                                                                                               \
    {                                                                                                                  \
        (uint64_t)(pointer), sizeof *(pointer)                                                                         \
    }
#define DAC_IN_OUT(pointer)                                                                                            \
    {                                                                                                                  \
        (uint64_t)(pointer), sizeof *(pointer), true                                                                   \
    }

/* Whether the method has succeeded. If not, the buffers are zeroed. `object` is 0, unless an earlier answer gave it. */
bool dac_call(struct dac *dac, uint64_t object, enum dac_method method, const struct dac_argument *arguments,
              size_t count);

#define DAC_ASK_OF(dac, object, method, ...)                                                                           \
    dac_call(dac, object, method, (const struct dac_argument[]){__VA_ARGS__},                                          \
             sizeof((const struct dac_argument[]){__VA_ARGS__}) / sizeof(struct dac_argument))
#define DAC_ASK(dac, method, ...) DAC_ASK_OF(dac, 0, method, __VA_ARGS__)
