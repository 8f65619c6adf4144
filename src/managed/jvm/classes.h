/* Classes, their names and their fields. */
#pragma once

#include "managed/jvm/vm.h"

struct jvm_field {
    const char *name;
    const char *signature; /* such as I, or Ljava/lang/String; */
    uint32_t offset;       /* in an object; or, if it is static, in the class's mirror */
    bool is_static;
};

struct jvm_fields {
    VECTOR_OF(struct jvm_field);
};

struct jvm_class {
    uint64_t address;
    const char *name; /* as Java spells it: java.util.Map$Entry, or int[] */
    /* An instance's size, but for its lowest bits; or, if negative, how an array is laid out. */
    int32_t shape;
    bool has_fields; /* they have been read */
    struct jvm_fields fields;
};

/* The JDK's own are mapped from an archive, which a core may lack. The string says so. */
bool jvm_has_classes(struct jvm *jvm);
extern const char jvm_lack_of_classes[];

/* NULL if there is none at the address. */
struct jvm_class *jvm_class_at(struct jvm *jvm, uint64_t address);
struct jvm_class *jvm_superclass(struct jvm *jvm, const struct jvm_class *class);
/* Whether it has this name, or inherits from a class that has. Takes NULL too. */
bool jvm_class_is(struct jvm *jvm, struct jvm_class *class, const char *name);
/* The java.lang.Class object, which has the static fields. */
uint64_t jvm_class_mirror(struct jvm *jvm, const struct jvm_class *class);
/* Those that it declares itself. */
const struct jvm_fields *jvm_class_fields(struct jvm *jvm, struct jvm_class *class);
/* A field of its instances, as the highest class that has one of the name declares it; or NULL. */
const struct jvm_field *jvm_class_field(struct jvm *jvm, struct jvm_class *class, const char *name);

/* The text of a Symbol, or of the one that a constant pool has at an index. */
const char *jvm_symbol(struct jvm *jvm, uint64_t address);
const char *jvm_pool_symbol(struct jvm *jvm, uint64_t pool, uint64_t index);
/* The type that a signature stands for, as Java spells it. */
const char *jvm_type_name(struct arena *arena, const char *signature);
/* Whether a class or a method of this name comes with the JDK. */
bool jvm_name_is_library(const char *name);

/* Deeper than this, a class's ancestors are taken for corrupt. */
enum { JVM_DEEPEST_CLASS = 256 };
