#include "managed/jvm/heap_classes.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"

enum { LOADER_COST = 256, SLOT_COST = 64 };

/* Notes a loader and its parents. */
static void note_loader(struct jvm_heap *state, struct table *used, uint64_t loader)
{
    while (loader && !table_find(used, &loader, sizeof loader) && jvm_spend(&state->jvm, LOADER_COST)) {
        *table_slot(used, &state->heap->arena, &loader, sizeof loader) = used;
        loader = jvm_get(&state->jvm, loader, "parent");
    }
}

static struct table find_used_loaders(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    struct table used = {0};
    VECTOR_EACH(thread, &state->threads)
        VECTOR_EACH(activation, &thread->activations) {
            const struct jvm_frames *frames = jvm_frames_at(jvm, &activation->site);
            for (size_t index = 0; frames && index < frames->classes.count; index++) {
                uint64_t data = jvm_word(jvm, frames->classes.items[index]->address + state->layout.class_loader);
                note_loader(state, &used, jvm_handle(jvm, data + state->layout.loader_object));
            }
        }
    return used;
}

static bool is_rooted(struct jvm_heap *state, const struct table *used, uint64_t data)
{
    uint64_t loader = jvm_handle(&state->jvm, data + state->layout.loader_object);
    const struct jvm_class *class = jvm_class_of(&state->jvm, loader);
    return !jvm_byte(&state->jvm, data + state->layout.loader_is_hidden) &&
           (!loader || table_find(used, &loader, sizeof loader) ||
            (class && string_starts_with(class->name, "jdk.internal.loader.ClassLoaders$")));
}

static struct jvm_heap_class *add_class(struct jvm_heap *state, uint64_t address)
{
    struct arena *arena = &state->heap->arena;
    struct jvm_class *class = jvm_class_at(&state->jvm, address);
    void **slot = class ? table_slot(&state->classes_by_address, arena, &address, sizeof address) : NULL;
    if (!slot || *slot)
        return NULL;
    return *slot = arena_copy(arena, &(struct jvm_heap_class){class}, sizeof(struct jvm_heap_class));
}

void jvm_heap_list_classes(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    const struct jvm_layout *layout = &state->layout;
    struct table used = find_used_loaders(state);
    uint64_t data = jvm_word(jvm, layout->first_loader);
    bool is_whole = data;
    for (; data && jvm_spend(jvm, LOADER_COST); data = jvm_word(jvm, data + layout->loader_next)) {
        bool stays = is_rooted(state, &used, data);
        uint64_t address = jvm_word(jvm, data + layout->loader_classes);
        for (struct jvm_heap_class *class = NULL; (class = add_class(state, address));) {
            class->is_rooted = stays;
            VECTOR_PUSH(&state->heap->arena, &state->classes, class);
            address = jvm_word(jvm, address + layout->class_next);
        }
        is_whole &= !address;
    }
    if (data || !is_whole)
        heap_add_gap(state->heap, "the VM's list of classes is damaged, or is not at hand");
    state->class_label = heap_label(state->heap, "getClass()");
    state->constants_label = heap_label(state->heap, "[constants]");
}

static bool is_one_of(const char *name, const char *list)
{
    size_t length = strlen(name);
    for (const char *found = list; length && (found = strstr(found, name)); found++)
        if (found > list && found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

static bool is_of_collection(const char *class)
{
    static const char *const endings[] = {"List", "Map", "Set", "Deque", "Queue", "Hashtable", "Vector", "Collections"};
    size_t length = strcspn(class, "$[");
    for (size_t index = 0; index < COUNT_OF(endings) && string_starts_with(class, "java.util."); index++)
        if (length > strlen(endings[index]) &&
            memcmp(class + length - strlen(endings[index]), endings[index], strlen(endings[index])) == 0)
            return true;
    return false;
}

/* The links inside the JDK's collections say nothing to the user. */
static heap_label_t label_of(struct managed_heap *heap, const struct jvm_class *owner, const char *field)
{
    if (!is_of_collection(owner->name))
        return heap_label(heap, field);
    if (is_one_of(field, " value val item "))
        return HEAP_ITEM;
    if (string_equals(field, "key"))
        return HEAP_KEY;
    return is_one_of(field, " elementData elements items array queue table map m c list next prev before after first "
                            "last head tail root left right parent down node ")
               ? HEAP_NO_LABEL
               : heap_label(heap, field);
}

static heap_label_t label_at(struct jvm_heap *state, struct jvm_class *class, uint32_t offset)
{
    struct jvm *jvm = &state->jvm;
    for (size_t depth = 0; class && depth < JVM_DEEPEST_CLASS; depth++, class = jvm_superclass(jvm, class)) {
        const struct jvm_fields *fields = jvm_class_fields(jvm, class);
        jvm_spend(jvm, fields->count);
        VECTOR_EACH(field, fields)
            if (field->offset == offset && !field->is_static)
                return label_of(state->heap, class, field->name);
    }
    return heap_label(state->heap, "[field of the VM]");
}

/* The collector's own map follows the class's two tables of methods. It has the fields that the VM adds, and lacks the
 * referent of a Reference. A soft one stays until memory runs short. */
static void read_slots(struct jvm_heap *state, struct jvm_heap_class *out)
{
    struct jvm *jvm = &state->jvm;
    const struct jvm_layout *layout = &state->layout;
    uint64_t address = out->class->address;
    uint64_t words = (uint64_t)(uint32_t)jvm_int(jvm, address + layout->class_vtable_length) +
                     (uint32_t)jvm_int(jvm, address + layout->class_itable_length);
    uint64_t block = address + layout->instance_class_size + WORD_BYTES * words;
    for (uint32_t blocks = jvm_short(jvm, address + layout->class_oop_maps_size); blocks && jvm_spend(jvm, SLOT_COST);
         blocks--, block += WORD_BYTES) {
        uint32_t offset = jvm_int(jvm, block);
        for (uint32_t count = jvm_int(jvm, block + sizeof offset);
             count && offset < (uint32_t)out->class->shape && jvm_spend(jvm, SLOT_COST);
             count--, offset += jvm_reference_size(layout))
            VECTOR_PUSH(&state->heap->arena, &out->slots,
                        (struct jvm_slot){offset, label_at(state, out->class, offset)});
    }
    const struct jvm_field *soft = jvm_class_is(jvm, out->class, "java.lang.ref.SoftReference")
                                       ? jvm_class_field(jvm, out->class, "referent")
                                       : NULL;
    if (soft)
        VECTOR_PUSH(&state->heap->arena, &out->slots,
                    (struct jvm_slot){soft->offset, heap_label(state->heap, "[soft referent]")});
}

static void read_class(struct jvm_heap *state, struct jvm_heap_class *out)
{
    const char *name = out->class->name;
    out->kind = string_starts_with(name, "jdk.internal.vm.Filler")  ? JVM_FILLER
                : string_equals(name, "java.lang.Class")            ? JVM_MIRROR
                : string_equals(name, "jdk.internal.vm.StackChunk") ? JVM_STACK_CHUNK
                                                                    : JVM_PLAIN;
    bool has_primitives = out->class->shape < 0 && is_one_of(arena_copy(&state->heap->arena, name, strcspn(name, "[")),
                                                             " boolean byte char short int long float double ");
    out->type = heap_type_named(state->heap, name, has_primitives || jvm_name_is_library(name));
    out->item_label = is_of_collection(name) && strchr(name, '$') ? HEAP_NO_LABEL : HEAP_ITEM;
    out->mirror = out->is_rooted ? 0 : jvm_class_mirror(&state->jvm, out->class);
    if (out->class->shape > 0)
        read_slots(state, out);
}

struct jvm_heap_class *jvm_heap_find_class(struct jvm_heap *state, uint64_t address)
{
    const struct jvm_layout *layout = &state->layout;
    struct jvm_heap_class *class = table_find(&state->classes_by_address, &address, sizeof address);
    if (!class && address >= layout->archive_start && address < layout->archive_end &&
        jvm_word(&state->jvm, address) - layout->archive_start < layout->archive_end - layout->archive_start &&
        (class = add_class(state, address)))
        class->kind = JVM_FILLER;
    if (class && class->kind == JVM_UNREAD)
        read_class(state, class);
    return class;
}

uint64_t jvm_class_constants(struct jvm *jvm, const struct jvm_class *class)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t cache =
        class->shape > 0 ? jvm_word(jvm, jvm_word(jvm, class->address + layout->class_pool) + layout->pool_cache) : 0;
    return cache ? jvm_handle(jvm, cache + layout->cache_references) : 0;
}
