#include "managed/runtimes.h"

#include "base/text.h"
#include "managed/dotnet/dotnet.h"
#include "managed/go/go.h"
#include "managed/jvm/jvm.h"
#include "managed/node/node.h"
#include "managed/python/python.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

/* These are only recognised. */
static const struct managed_runtime other_dotnet = {".NET"}; /* Mono, and Native AOT */
static const struct managed_runtime ruby = {"Ruby"};
static const struct managed_runtime erlang = {"Erlang"};

/* The symbols are exported, and the sections are loaded, so stripping leaves both. A file's name serves if the file is
 * missing. */
static const struct sign {
    const struct managed_runtime *runtime;
    const char *file, *symbol, *section;
} signs[] = {
    {&python_runtime, "libpython", "PyEval_EvalCode", ".PyRuntime"},
    {&python_runtime, "libpypy"},

    {&java_runtime, "libjvm.so", "JNI_CreateJavaVM", ".svm_heap"},

    {&dotnet_runtime, "libcoreclr.so", "g_dacTable"},
    {&other_dotnet, "libmonosgen", "mono_jit_init", "__managedcode"},

    {&node_runtime, "libnode.so", "node_module_register"},

    {&go_language, .section = ".go.buildinfo"},
    {&go_language, .section = ".gopclntab"},
    {&ruby, "libruby", "ruby_init"},
    {&erlang, "beam.smp"},
};

static bool shows(const struct module *module, const struct sign *sign)
{
    if (sign->file && string_starts_with(module->name, sign->file))
        return true;
    return module->image &&
           ((sign->section && elf_image_named_section(module->image, sign->section, &(GElf_Shdr){0})) ||
            (sign->symbol && elf_symbol_named(module_bare_image(module), sign->symbol)));
}

const struct managed_runtime *managed_jit_in(const struct module *module)
{
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        if (sign->runtime->jit && shows(module, sign))
            return sign->runtime;
    return NULL;
}

const struct managed_runtime *managed_runtime_in(const struct module *module)
{
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        if (shows(module, sign))
            return sign->runtime;
    return NULL;
}

const struct managed_runtime *managed_runtime_at(size_t index)
{
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        if ((sign == signs || sign[-1].runtime != sign->runtime) && !index--)
            return sign->runtime;
    return NULL;
}

const struct managed_runtime *managed_interpreted_runtime(void)
{
    return &python_runtime;
}

const struct managed_runtime *managed_runtime_named(const char *language)
{
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        if (string_equals(sign->runtime->language, language))
            return sign->runtime;
    return NULL;
}

struct found {
    const struct managed_runtime *items[COUNT_OF(signs)];
    size_t count;
};

/* Python may be embedded in another runtime, or the other way round. */
static struct found find_all(const struct space *space)
{
    struct found found = {0};
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
        VECTOR_EACH(module, space_modules(space))
            if (!(found.count && found.items[found.count - 1] == sign->runtime) && shows(*module, sign))
                found.items[found.count++] = sign->runtime;
    return found;
}

const struct managed_runtime *managed_runtime_of(const struct space *space)
{
    return find_all(space).items[0];
}

struct managed_process *managed_process_read(struct snapshot *snapshot)
{
    struct found found = find_all(snapshot->space);
    if (!found.count)
        return NULL;
    struct managed_process *process = ARENA_NEW(&snapshot->arena, struct managed_process);
    process->language = found.items[0]->language;
    if (found.items[0]->read)
        found.items[0]->read(snapshot, process);
    if (found.count > 1)
        process->unread_tasks = found.items[1]->language;
    return process;
}

void managed_process_release(struct managed_process *process)
{
    if (process && process->release)
        process->release(process);
}

struct managed_tasks *managed_tasks_read(struct snapshot *snapshot, const struct task_request *request)
{
    struct managed_tasks *tasks = NULL;
    const struct managed_runtime *runtime = NULL;
    for (size_t index = 0; !tasks && (runtime = managed_runtime_at(index)); index++)
        tasks = runtime->scheduler ? runtime->scheduler->read_tasks(snapshot, request) : NULL;
    return tasks;
}

bool managed_death_read(struct snapshot *snapshot, const struct stack *stack, struct managed_death *out)
{
    const struct managed_runtime *runtime = NULL;
    for (size_t index = 0; (runtime = managed_runtime_at(index)); index++)
        if (runtime->scheduler && runtime->scheduler->read_death(snapshot, stack, out))
            return true;
    return false;
}

enum task_frame_kind managed_frame_kind(const struct frame *frame)
{
    enum task_frame_kind kind = TASK_FRAME_FOREIGN;
    const struct managed_runtime *runtime = NULL;
    for (size_t index = 0; kind == TASK_FRAME_FOREIGN && (runtime = managed_runtime_at(index)); index++)
        kind = runtime->scheduler ? runtime->scheduler->frame_kind(frame) : TASK_FRAME_FOREIGN;
    return kind;
}

const char *managed_file_to_come(struct arena *arena, const struct module *module)
{
    if (!string_ends_with(module->path, "/bin/java") && !string_ends_with(module->path, "/bin/javac"))
        return NULL;
    int length = (int)(strrchr(module->path, '/') - strlen("/bin") - module->path);
    return arena_format(arena, "%.*s/lib/server/libjvm.so", length, module->path);
}

bool managed_may_die_quietly(const struct space *space)
{
    SCOPED(arena_free) struct arena arena = {0};
    VECTOR_EACH(module, space_modules(space))
        if (managed_file_to_come(&arena, *module))
            return true;
    struct found found = find_all(space);
    VECTOR_EACH(runtime, &found)
        if ((*runtime)->dying_thread)
            return true;
    return false;
}

const struct thread *managed_dying_thread(struct snapshot *snapshot)
{
    if (snapshot->raised.kind)
        return snapshot->threads.items;
    struct found found = find_all(snapshot->space);
    const struct thread *thread = NULL;
    VECTOR_EACH(runtime, &found)
        if (!thread && (*runtime)->dying_thread)
            thread = (*runtime)->dying_thread(snapshot);
    return thread;
}
