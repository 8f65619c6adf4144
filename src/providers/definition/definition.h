/* Provider definitions, from which a program's static probes are built:
 *
 *     provider shop { probe order__placed(int, char *); }; */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

/* How an argument is passed to its probe. */
struct defined_argument {
    const char *c_type; /* a basic type, which needs no header */
    int size;           /* negative if it is signed, as stapsdt notes have it */
};

struct defined_probe {
    const char *provider, *name;
    const char *semaphore; /* the symbol of its is-enabled counter */
    struct {
        VECTOR_OF(struct defined_argument);
    } arguments;
};

struct defined_probes {
    VECTOR_OF(struct defined_probe);
};

/* Reads the providers in `text`, and passes over all else. `path` is for messages. Fails if there is none. */
MUST_CHECK struct error *definition_parse(const char *path, const char *text, struct arena *arena,
                                          struct defined_probes *out);

/* A header for C and C++, with PROVIDER_NAME(...) and PROVIDER_NAME_ENABLED() for each probe. It needs no other. */
void definition_write_header(const struct defined_probes *probes, struct text *out);
/* A relocatable ELF file that defines the semaphores. */
void definition_write_object(const struct defined_probes *probes, struct text *out);
