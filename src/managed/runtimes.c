#include "managed/runtimes.h"

#include "base/text.h"
#include "managed/python/python.h"
#include "target/symbols/module_debug_info.h"

/* The symbols are exported, and the sections are loaded, so stripping leaves both. A file's name serves if the file is
 * missing. */
static const struct {
    const char *name, *file, *symbol, *section;
} runtimes[] = {
    {"Python", "libpython", "PyEval_EvalCode", ".PyRuntime"},
    {"Python", "libpypy"},
    {"Java", "libjvm.so", "JNI_CreateJavaVM", ".svm_heap"},
    {".NET", "libcoreclr.so", "DotNetRuntimeInfo", "__managedcode"},
    {".NET", "libmonosgen", "mono_jit_init"},
    {"Node", "libnode.so", "node_module_register"},
    {"Go", .section = ".go.buildinfo"},
    {"Go", .section = ".gopclntab"},
    {"Ruby", "libruby", "ruby_init"},
    {"Erlang", "beam.smp"},
};

static bool has_runtime(const struct module *module, size_t index)
{
    const char *file = runtimes[index].file;
    const char *symbol = runtimes[index].symbol;
    const char *section = runtimes[index].section;
    if (file && string_starts_with(module->name, file))
        return true;
    return module->image && ((section && elf_image_named_section(module->image, section, &(GElf_Shdr){0})) ||
                             (symbol && elf_symbol_named(module_bare_image(module), symbol)));
}

const char *managed_runtime_of(const struct snapshot *snapshot)
{
    for (size_t index = 0; index < COUNT_OF(runtimes); index++)
        VECTOR_EACH(module, space_modules(snapshot->space))
            if (has_runtime(*module, index))
                return runtimes[index].name;
    return NULL;
}

const struct managed_process *managed_process_read(struct snapshot *snapshot)
{
    const char *language = managed_runtime_of(snapshot);
    if (!language)
        return NULL;
    struct managed_process *process = ARENA_NEW(&snapshot->arena, struct managed_process);
    process->language = language;
    if (string_equals(language, "Python"))
        python_read(snapshot, process);
    /* Python may be embedded in another runtime, or the other way round. */
    for (size_t index = 0; index < COUNT_OF(runtimes) && process->thread; index++)
        VECTOR_EACH(module, space_modules(snapshot->space))
            if (!string_equals(runtimes[index].name, language) && has_runtime(*module, index))
                process->unread_tasks = runtimes[index].name;
    return process;
}
