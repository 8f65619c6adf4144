#include "managed/jvm/objects.h"

#include "base/cursor.h"
#include "base/utf8.h"

enum { FORWARDED = 3 };

/* Shenandoah copies objects while the program runs, and leaves the copy's address as the first word of the old one. */
static uint64_t follow(struct jvm *jvm, uint64_t object)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t mark = object && layout->collector == JVM_SHENANDOAH ? jvm_word(jvm, object) : 0;
    return (mark & FORWARDED) == FORWARDED && mark > FORWARDED ? mark - FORWARDED : object;
}

uint64_t jvm_handle(struct jvm *jvm, uint64_t address)
{
    return jvm_has_plain_references(jvm->layout) ? follow(jvm, jvm_word(jvm, jvm_word(jvm, address))) : 0;
}

uint64_t jvm_reference(struct jvm *jvm, uint64_t address)
{
    return follow(jvm,
                  jvm_widen(jvm->layout, snapshot_integer(jvm->snapshot, address, jvm_reference_size(jvm->layout))));
}

/* While a collection is under way, an object that has been copied has the copy's address as its first word. */
struct jvm_class *jvm_class_of(struct jvm *jvm, uint64_t object)
{
    const struct jvm_layout *layout = jvm->layout;
    if (!object || !jvm_has_plain_references(layout))
        return NULL;
    uint64_t word = jvm_word(jvm, object + jvm_class_offset(layout));
    if (layout->has_compact_headers && (word & FORWARDED) == FORWARDED && !(word >> USER_ADDRESS_BITS))
        word = jvm_word(jvm, word - FORWARDED);
    return jvm_class_at(jvm, jvm_class_in_header(layout, word));
}

struct jvm_class *jvm_class_of_mirror(struct jvm *jvm, uint64_t mirror)
{
    return jvm_class_is(jvm, jvm_class_of(jvm, mirror), "java.lang.Class")
               ? jvm_class_at(jvm, jvm_word(jvm, mirror + jvm->layout->mirror_class))
               : NULL;
}

uint64_t jvm_field_size(const struct jvm_layout *layout, const struct jvm_field *field)
{
    char kind = *field->signature;
    if (jvm_field_is_reference(field))
        return jvm_reference_size(layout);
    return strchr("JD", kind) ? 8 : strchr("IF", kind) ? 4 : strchr("SC", kind) ? 2 : 1;
}

uint64_t jvm_get(struct jvm *jvm, uint64_t object, const char *name)
{
    const struct jvm_field *field = jvm_class_field(jvm, jvm_class_of(jvm, object), name);
    if (!field)
        return 0;
    uint64_t value = snapshot_integer(jvm->snapshot, object + field->offset, jvm_field_size(jvm->layout, field));
    return jvm_field_is_reference(field) ? follow(jvm, jvm_widen(jvm->layout, value)) : value;
}

uint64_t jvm_length(struct jvm *jvm, uint64_t array)
{
    const struct jvm_class *class = jvm_class_of(jvm, array);
    int32_t length = class && class->shape < 0 ? jvm_int(jvm, array + jvm_header_size(jvm->layout)) : 0;
    return length < 0 ? 0 : length;
}

uint64_t jvm_item(struct jvm *jvm, uint64_t array, uint64_t index)
{
    const struct jvm_class *class = jvm_class_of(jvm, array);
    if (!class || index >= jvm_length(jvm, array))
        return 0;
    uint64_t size = jvm_item_size(class->shape);
    uint64_t value = snapshot_integer(jvm->snapshot, array + jvm_items_offset(class->shape) + size * index, size);
    return jvm_has_reference_items(class->shape) ? follow(jvm, jvm_widen(jvm->layout, value)) : value;
}

const char *jvm_string(struct jvm *jvm, uint64_t object, size_t limit)
{
    enum { HIGH_SURROGATES = 0xd800 >> 10, LOW_SURROGATES = 0xdc00 >> 10 };
    uint64_t array =
        jvm_class_is(jvm, jvm_class_of(jvm, object), "java.lang.String") ? jvm_get(jvm, object, "value") : 0;
    const struct jvm_class *class = jvm_class_of(jvm, array);
    size_t width = jvm_get(jvm, object, "coder") ? 2 : 1;
    size_t whole = jvm_length(jvm, array);
    size_t size = smaller(whole, limit * width);
    SCOPED(memory_release) uint8_t *bytes = memory_allocate(size + 1, 1);
    if (!class || !jvm_spend(jvm, size) ||
        !snapshot_read(jvm->snapshot, array + jvm_items_offset(class->shape), bytes, size))
        return NULL;
    SCOPED(text_free) struct text text = {0};
    for (struct cursor units = cursor_over(bytes, size); units.left >= width;) {
        uint32_t character = cursor_integer(&units, width);
        struct cursor after = units;
        uint32_t low = cursor_integer(&after, width);
        if (character >> 10 == HIGH_SURROGATES && low >> 10 == LOW_SURROGATES) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
            units = after;
        }
        utf8_encode(&text, character ?: UINT32_MAX);
    }
    text_add(&text, size < whole ? "..." : "");
    return arena_string(&jvm->snapshot->arena, text_string(&text));
}
