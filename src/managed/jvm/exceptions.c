#include "managed/jvm/exceptions.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"

enum { MOST_CAUSES = 32, MOST_FRAMES = 1 << 14, LONGEST_MESSAGE = 4096, LONGEST_NAME = 1024 };

/* The program may have set these itself. Otherwise they are made when they are first asked for. */
static void add_elements(struct jvm *jvm, uint64_t array, struct managed_frames *out)
{
    struct arena *arena = &jvm->snapshot->arena;
    for (size_t index = 0; index < smaller(jvm_length(jvm, array), MOST_FRAMES); index++) {
        uint64_t element = jvm_item(jvm, array, index);
        const char *class = jvm_string(jvm, jvm_get(jvm, element, "declaringClass"), LONGEST_NAME);
        const char *method = jvm_string(jvm, jvm_get(jvm, element, "methodName"), LONGEST_NAME);
        if (!class || !method)
            return;
        int32_t line = (int32_t)jvm_get(jvm, element, "lineNumber");
        const char *file = jvm_string(jvm, jvm_get(jvm, element, "fileName"), LONGEST_NAME);
        managed_frames_add(arena, out,
                           (struct managed_frame){arena_format(arena, "%s.%s", class, method),
                                                  jvm_source_path(arena, class, file), line < 0 ? 0 : line,
                                                  .is_library = jvm_name_is_library(class)});
    }
}

static uint64_t method_numbered(struct jvm *jvm, const struct jvm_class *class, uint64_t number)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t methods = jvm_word(jvm, class->address + layout->class_methods);
    uint64_t count = jvm_short(jvm, methods);
    for (uint64_t step = 0; step < count && jvm_spend(jvm, WORD_BYTES); step++) { /* most lie at their number */
        uint64_t method = jvm_word(jvm, methods + JVM_ARRAY_WORDS + WORD_BYTES * ((number + step) % count));
        if (jvm_short(jvm, jvm_word(jvm, method + layout->code.method_body) + layout->body_number) == number)
            return method;
    }
    return 0;
}

/* It follows the length of the class's constant pool. */
static uint16_t version_of(struct jvm *jvm, const struct jvm_class *class)
{
    uint64_t pool = jvm_word(jvm, class->address + jvm->layout->class_pool);
    return jvm_short(jvm, pool + jvm->layout->pool_length + sizeof(int32_t));
}

/* The VM's own record is a list of chunks. Each is an array of arrays: the methods' numbers, the indexes of their
 * bytecodes above the versions of their classes, those classes, and more. The last item but one is the next chunk. A
 * class that has been redefined since has other lines, so none is given for it. */
static void add_backtrace(struct jvm *jvm, uint64_t chunk, struct managed_frames *out)
{
    enum { NUMBERS, INDEXES, MIRRORS, VERSION_BITS = 16 };
    for (size_t count = 0; chunk && count < MOST_FRAMES; count++) {
        uint64_t mirrors = jvm_item(jvm, chunk, MIRRORS);
        for (size_t index = 0; index < jvm_length(jvm, mirrors); index++) {
            const struct jvm_class *class = jvm_class_of_mirror(jvm, jvm_item(jvm, mirrors, index));
            uint64_t method =
                class ? method_numbered(jvm, class, jvm_item(jvm, jvm_item(jvm, chunk, NUMBERS), index)) : 0;
            uint32_t place = jvm_item(jvm, jvm_item(jvm, chunk, INDEXES), index);
            if (out->count == MOST_FRAMES || !method ||
                !jvm_add_method(jvm, method,
                                (uint16_t)place != version_of(jvm, class) ? -1 : (int64_t)(place >> VERSION_BITS), out))
                return;
        }
        chunk = jvm_item(jvm, chunk, jvm_length(jvm, chunk) - 2);
    }
}

static struct managed_exception *read_one(struct jvm *jvm, uint64_t object)
{
    struct jvm_class *class = jvm_class_of(jvm, object);
    if (!jvm_class_is(jvm, class, "java.lang.Throwable"))
        return NULL;
    struct managed_exception *exception = ARENA_NEW(&jvm->snapshot->arena, struct managed_exception);
    uint64_t message = jvm_get(jvm, object, "detailMessage") ?: jvm_get(jvm, object, "extendedMessage");
    *exception = (struct managed_exception){class->name, jvm_string(jvm, message, LONGEST_MESSAGE)};
    add_elements(jvm, jvm_get(jvm, object, "stackTrace"), &exception->trace);
    if (!exception->trace.count)
        add_backtrace(jvm, jvm_get(jvm, object, "backtrace"), &exception->trace);
    return exception;
}

/* One that has no cause has itself in that place. Two wrappers that are older than causes have a field of their own. */
const struct managed_exception *jvm_exception_at(struct jvm *jvm, uint64_t object)
{
    uint64_t seen[MOST_CAUSES];
    const struct managed_exception *first = NULL;
    const struct managed_exception **link = &first;
    for (size_t count = 0; count < MOST_CAUSES; count++) {
        for (size_t index = 0; index < count; index++)
            if (seen[index] == object)
                return first;
        struct managed_exception *exception = read_one(jvm, seen[count] = object);
        if (!exception)
            break;
        *link = exception;
        link = &exception->cause;
        bool has_target = string_equals(exception->type, "java.lang.reflect.InvocationTargetException");
        bool has_detail = jvm_class_is(jvm, jvm_class_of(jvm, object), "java.rmi.RemoteException");
        object = jvm_get(jvm, object, has_target ? "target" : has_detail ? "detail" : "cause");
    }
    return first;
}
