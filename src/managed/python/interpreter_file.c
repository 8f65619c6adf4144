#include "managed/python/interpreter_file.h"

#include "image/elf/elf_symbols.h"
#include "managed/python/layout.h"

static uint64_t word_in(struct elf_image *image, const struct elf_symbol *symbol, uint64_t offset)
{
    uint64_t word = 0;
    if (symbol)
        elf_image_read(image, symbol->address + offset, &word, sizeof word);
    return word;
}

bool python_describe_file(struct elf_image *image, struct rt_interpreter *out, const char **problem)
{
    if (!elf_image_named_section(image, ".PyRuntime", &(GElf_Shdr){0}))
        return false;
    const struct elf_symbol *runtime = elf_symbol_named(image, "_PyRuntime");
    const struct elf_symbol *code_type = elf_symbol_named(image, "PyCode_Type");
    const struct elf_symbol *loop = elf_symbol_named(image, "_PyEval_EvalFrameDefault");
    const struct segment *code = loop ? elf_image_segment_at(image, loop->address) : NULL;
    uint64_t version = word_in(image, elf_symbol_named(image, "Py_Version"), 0);
    const struct python_layout *layout = python_layout_of(version >> 24 & UINT8_MAX, version >> 16 & UINT8_MAX);
    if (!runtime || !code_type || !code || !layout ||
        (!layout->interpreters && word_in(image, runtime, PYTHON_TOLD_FREE_THREADED))) {
        *problem = "it is not CPython 3.11 to 3.14, or is free-threaded";
        return false;
    }
    uint64_t start = code->address - code->offset;
    out->code_start = code->offset;
    out->code_end = code->offset + code->file_size;
    out->runtime = runtime->address - start;
    out->code_type = code_type->address - start;
    out->layout = *layout;
    if (!layout->interpreters) {
        out->layout.interpreters = word_in(image, runtime, PYTHON_TOLD_INTERPRETERS);
        out->layout.interpreter_next = word_in(image, runtime, PYTHON_TOLD_INTERPRETER_NEXT);
        out->layout.interpreter_threads = word_in(image, runtime, PYTHON_TOLD_INTERPRETER_THREADS);
    }
    return true;
}
