#include "managed/python/interpreters.h"

enum { MOST_INTERPRETERS = 1 << 12 };

const char *python_find(struct snapshot *snapshot, uint64_t *runtime, const struct python_layout **layout)
{
    uint64_t version = snapshot_integer(snapshot, snapshot_find_symbol(snapshot, "Py_Version"), sizeof(uint32_t));
    unsigned major = version >> 24;
    unsigned minor = version >> 16 & UINT8_MAX;
    *runtime = snapshot_find_symbol(snapshot, "_PyRuntime");
    *layout = python_layout_of(major, minor);
    if (!*runtime || !version)
        return "this is not CPython 3.11 or later, or its symbols are missing";
    if (!*layout)
        return arena_format(&snapshot->arena, "the layout of CPython %u.%u is not known", major, minor);
    if (!(*layout)->interpreters && snapshot_integer(snapshot, *runtime + PYTHON_TOLD_FREE_THREADED, sizeof *runtime))
        return arena_format(&snapshot->arena, "the layout of free-threaded CPython %u.%u is not known", major, minor);
    return NULL;
}

struct python_interpreters python_interpreters_of(struct python_memory *memory, uint64_t runtime)
{
    const struct python_layout *layout = memory->layout;
    bool is_told = !layout->interpreters;
    uint64_t first = is_told ? python_word(memory, runtime + PYTHON_TOLD_INTERPRETERS) : layout->interpreters;
    uint64_t next = is_told ? python_word(memory, runtime + PYTHON_TOLD_INTERPRETER_NEXT) : layout->interpreter_next;
    struct python_interpreters list = {.is_cut = true};
    uint64_t interpreter = 0;
    for (uint64_t link = runtime + first;
         list.count < MOST_INTERPRETERS && snapshot_read(memory->snapshot, link, &interpreter, sizeof link);
         link = interpreter + next) {
        list.is_cut = interpreter != 0;
        VECTOR_EACH(known, &list)
            interpreter = *known == interpreter ? 0 : interpreter;
        if (!interpreter)
            break;
        VECTOR_PUSH(&memory->snapshot->arena, &list, interpreter);
    }
    return list;
}
