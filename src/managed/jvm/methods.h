/* From a place in generated code to methods, files and lines. */
#pragma once

#include "managed/jvm/classes.h"
#include "managed/process.h"

struct jvm_frames {
    struct managed_frames frames;
    struct {
        VECTOR_OF(struct jvm_class *);
    } classes; /* that of each frame's method; none for the frames that stand for a continuation */
};

/* A source file lies in the folder of its class's package. Takes NULL too. */
const char *jvm_source_path(struct arena *arena, const char *class, const char *file);

struct jvm_class *jvm_class_of_method(struct jvm *jvm, uint64_t method);
/* Adds the frame of a Method at the bytecode with this index. False if it is no method. */
bool jvm_add_method(struct jvm *jvm, uint64_t method, int64_t index, struct managed_frames *out);

/* The methods that run at a site, the innermost first. None for a stub, and NULL if they cannot be read. */
const struct jvm_frames *jvm_frames_at(struct jvm *jvm, const struct jvm_site *site);
/* What the code at a site is, in a few words. */
const char *jvm_site_name(struct jvm *jvm, const struct jvm_site *site);
