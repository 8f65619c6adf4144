#include "managed/jvm/classes.h"

#include "base/text.h"
#include "base/utf8.h"
#include "machine/stack_frame.h"

enum { ACCESS_STATIC = 8, CLASS_COST = 256, FIELD_COST = 64 };

/* Class files write a character beyond 16 bits as two surrogates, of three bytes each. */
static void join_surrogates(char *string)
{
    for (uint8_t *next = (uint8_t *)string, *to = next;; next++) {
        bool is_pair =
            next[0] == 0xed && next[1] >> 4 == 0xa && next[2] && next[3] == 0xed && next[4] >> 4 == 0xb && next[5];
        if (!is_pair) {
            if (!(*to++ = *next))
                return;
            continue;
        }
        SCOPED(text_free) struct text joined = {0};
        utf8_encode(&joined,
                    0x10000 + ((next[1] & 15) << 16 | (next[2] & 63) << 10 | (next[4] & 15) << 6 | (next[5] & 63)));
        to = mempcpy(to, joined.bytes, joined.length);
        next += 5;
    }
}

const char *jvm_symbol(struct jvm *jvm, uint64_t address)
{
    size_t length = jvm_short(jvm, address + jvm->layout->symbol_length);
    if (!length || !jvm_spend(jvm, length))
        return NULL;
    char *string = arena_allocate(&jvm->snapshot->arena, length + 1, 1);
    if (!snapshot_read(jvm->snapshot, address + jvm->layout->symbol_bytes, string, length) || strlen(string) != length)
        return NULL;
    join_surrogates(string);
    return string;
}

const char *jvm_pool_symbol(struct jvm *jvm, uint64_t pool, uint64_t index)
{
    return index ? jvm_symbol(jvm, jvm_word(jvm, pool + jvm->layout->pool_size + WORD_BYTES * index)) : NULL;
}

/* A hidden class, such as a lambda's, has an address after its name, which differs from run to run. */
static void add_class_name(struct text *out, const char *name)
{
    for (; *name && *name != ';' && !string_starts_with(name, "+0x"); name++)
        text_append(out, *name == '/' ? "." : name, 1);
}

const char *jvm_type_name(struct arena *arena, const char *signature)
{
    static const char primitives[][10] = {"Zboolean", "Bbyte", "Cchar", "Sshort", "Iint", "Jlong", "Ffloat", "Ddouble"};
    size_t dimensions = strspn(signature, "[");
    SCOPED(text_free) struct text name = {0};
    for (size_t index = 0; index < COUNT_OF(primitives); index++)
        if (signature[dimensions] == primitives[index][0])
            text_add(&name, primitives[index] + 1);
    if (signature[dimensions] == 'L')
        add_class_name(&name, signature + dimensions + 1);
    while (dimensions--)
        text_add(&name, "[]");
    return arena_string(arena, text_string(&name));
}

bool jvm_name_is_library(const char *name)
{
    static const char packages[][10] = {"java.", "javax.", "jdk.", "sun.", "com.sun."};
    for (size_t index = 0; index < COUNT_OF(packages); index++)
        if (string_starts_with(name, packages[index]))
            return true;
    return false;
}

struct jvm_class *jvm_class_at(struct jvm *jvm, uint64_t address)
{
    struct arena *arena = &jvm->snapshot->arena;
    struct jvm_class *class = table_find(&jvm->classes, &address, sizeof address);
    if (class || !address || address % WORD_BYTES || !jvm_spend(jvm, CLASS_COST))
        return class;
    const char *symbol = jvm_symbol(jvm, jvm_word(jvm, address + jvm->layout->code.class_name));
    if (!symbol)
        return NULL;
    class = *table_slot(&jvm->classes, arena, &address, sizeof address) = ARENA_NEW(arena, struct jvm_class);
    SCOPED(text_free) struct text signature = {0};
    text_format(&signature, *symbol == '[' ? "%s" : "L%s", symbol);
    *class = (struct jvm_class){address, jvm_type_name(arena, signature.bytes),
                                jvm_int(jvm, address + jvm->layout->class_shape)};
    return class;
}

const char jvm_lack_of_classes[] = "its classes are not at hand; a core needs the same classes.jsa that the VM had";

bool jvm_has_classes(struct jvm *jvm)
{
    const struct jvm_class *class = jvm_class_at(jvm, jvm_word(jvm, jvm->layout->thread_class));
    return class && string_equals(class->name, "java.lang.Thread");
}

struct jvm_class *jvm_superclass(struct jvm *jvm, const struct jvm_class *class)
{
    return jvm_class_at(jvm, jvm_word(jvm, class->address + jvm->layout->class_super));
}

bool jvm_class_is(struct jvm *jvm, struct jvm_class *class, const char *name)
{
    for (size_t depth = 0; class && depth < JVM_DEEPEST_CLASS; depth++, class = jvm_superclass(jvm, class))
        if (string_equals(class->name, name))
            return true;
    return false;
}

uint64_t jvm_class_mirror(struct jvm *jvm, const struct jvm_class *class)
{
    return jvm_word(jvm, jvm_word(jvm, class->address + jvm->layout->class_mirror));
}

struct stored_field {
    uint32_t name, signature, offset, access;
};

static struct stored_field read_fixed_field(struct jvm *jvm, uint64_t *next)
{
    enum { OFFSET_TAG_BITS = 2 };
    struct {
        uint16_t access, name, signature, initial_value;
        uint32_t offset;
    } field = {0};
    snapshot_read(jvm->snapshot, *next, &field, sizeof field);
    *next += sizeof field;
    return (struct stored_field){field.name, field.signature, field.offset >> OFFSET_TAG_BITS, field.access};
}

static struct stored_field read_packed_field(struct jvm *jvm, uint64_t *next)
{
    enum { FLAGS_WITH_NUMBERS = 1 | 4 | 16 }; /* an initial value, a generic signature and a group of contention */
    struct stored_field field = {0};
    field.name = jvm_packed(jvm, next);
    field.signature = jvm_packed(jvm, next);
    field.offset = jvm_packed(jvm, next);
    field.access = jvm_packed(jvm, next);
    for (int count = __builtin_popcount(jvm_packed(jvm, next) & FLAGS_WITH_NUMBERS); count; count--)
        jvm_packed(jvm, next);
    return field;
}

const struct jvm_fields *jvm_class_fields(struct jvm *jvm, struct jvm_class *class)
{
    const struct jvm_layout *layout = jvm->layout;
    if (class->has_fields || class->shape < 0)
        return &class->fields;
    class->has_fields = true;
    uint64_t pool = jvm_word(jvm, class->address + layout->class_pool);
    uint64_t next = jvm_word(jvm, class->address + layout->class_fields) + JVM_ARRAY_BYTES;
    bool is_packed = !layout->class_field_count;
    uint16_t count = is_packed ? jvm_packed(jvm, &next) : jvm_short(jvm, class->address + layout->class_field_count);
    if (is_packed)
        jvm_packed(jvm, &next); /* how many the VM has added, which come last */
    while (count-- && jvm_spend(jvm, FIELD_COST)) {
        struct stored_field stored = is_packed ? read_packed_field(jvm, &next) : read_fixed_field(jvm, &next);
        struct jvm_field field = {jvm_pool_symbol(jvm, pool, stored.name), jvm_pool_symbol(jvm, pool, stored.signature),
                                  stored.offset, stored.access & ACCESS_STATIC};
        if (!field.name || !field.signature)
            break;
        VECTOR_PUSH(&jvm->snapshot->arena, &class->fields, field);
    }
    return &class->fields;
}

const struct jvm_field *jvm_class_field(struct jvm *jvm, struct jvm_class *class, const char *name)
{
    const struct jvm_field *found = NULL;
    for (size_t depth = 0; class && depth < JVM_DEEPEST_CLASS; depth++, class = jvm_superclass(jvm, class)) {
        const struct jvm_fields *fields = jvm_class_fields(jvm, class);
        if (!jvm_spend(jvm, fields->count + 1))
            return NULL;
        VECTOR_EACH(field, fields)
            if (!field->is_static && string_equals(field->name, name))
                found = field;
    }
    return found;
}
