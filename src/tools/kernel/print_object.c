/* Prints an object in the kernel by its type, for fathom kernel print. */
#include "tools/kernel/kernel_view.h"

#include "base/quantity.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "machine/kernel_abi.h"
#include "output/text/typed.h"
#include "target/kernel/stopped/stopped_kernel.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { LARGEST_OBJECT = 16 << 20, MOST_UNTYPED_WORDS = 64 };

/* In most kernels BTF has types only for per-CPU variables, so these are the types of some well-known others. */
static const struct {
    const char *symbol, *type;
} known_variables[] = {
    {"boot_cpu_data", KERNEL_CPU_DATA_TYPE},
    {"init_cred", "struct cred"},
    {"init_files", "struct files_struct"},
    {"init_fs", "struct fs_struct"},
    {"init_mm", "struct mm_struct"},
    {"init_net", "struct net"},
    {"init_nsproxy", "struct nsproxy"},
    {"init_pid_ns", "struct pid_namespace"},
    {"init_task", "struct task_struct"},
    {"init_user_ns", "struct user_namespace"},
    {"init_uts_ns", "struct uts_namespace"},
    {"jiffies", "unsigned long"},
    {"jiffies_64", "u64"},
    {"linux_banner", "char[256]"},
    {"modules", "struct list_head"},
    {"nr_cpu_ids", "unsigned int"},
    {"nr_threads", "int"},
    {"pid_max", "int"},
    {"__this_module", "struct module"},
};

static const struct type *basic_type(const char *name)
{
    static const struct type *const types[] = {
        &type_void,           &type_char, &type_signed_char,   &type_unsigned_char, &type_short,
        &type_unsigned_short, &type_int,  &type_unsigned_long, &type_long_long,     &type_unsigned_long_long,
        &type_unsigned_int,   &type_long,
    };
    for (size_t index = 0; index < COUNT_OF(types); index++)
        if (string_equals(types[index]->name, name))
            return types[index];
    return NULL;
}

/* A tag's keyword may be left out. Gives NULL if there is no such type. */
static struct error *find_named_type(struct kernel_view *view, const char *name, const struct type **out)
{
    static const struct {
        const char *keyword;
        enum type_kind kind;
    } kinds[] = {{"typedef ", TYPE_TYPEDEF}, {"struct ", TYPE_STRUCT}, {"union ", TYPE_UNION}, {"enum ", TYPE_ENUM}};
    *out = basic_type(name);
    for (size_t index = 0; index < COUNT_OF(kinds) && !*out; index++) {
        const char *rest = name + (string_starts_with(name, kinds[index].keyword) ? strlen(kinds[index].keyword) : 0);
        const char *tick = strchr(rest, '`');
        if (*rest && !strchr(rest, ' '))
            TRY(btf_types_find(&view->types, tick ? arena_copy(&view->arena, rest, tick - rest) : NULL,
                               kinds[index].kind, tick ? tick + 1 : rest, out));
    }
    return NULL;
}

/* A name, and then any number of * and [COUNT]. */
static struct error *find_type(struct kernel_view *view, const char *text, const struct type **out)
{
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        length--;
    char *inner = arena_copy(&view->arena, text, length);
    char *bracket = strrchr(inner, '[');
    bool is_array = bracket && inner[length - 1] == ']';
    if (!is_array && (!length || inner[length - 1] != '*'))
        return find_named_type(view, inner, out);

    uint64_t count = 0;
    inner[length - 1] = '\0';
    if (is_array && (!quantity_count(bracket + 1, &count) || count > LARGEST_OBJECT))
        return error_new("\"%s\" is not a number of elements up to %d", bracket + 1, LARGEST_OBJECT);
    if (is_array)
        *bracket = '\0';
    TRY(find_type(view, inner, out));
    if (*out && is_array && type_size(*out) > LARGEST_OBJECT)
        return error_new("%s is too large", text);
    if (*out)
        *out = is_array ? type_array_of(&view->type_arena, *out, count) : type_pointer_to(&view->type_arena, *out);
    return NULL;
}

/* `cpu` is -1 unless the variable is per-CPU. */
static struct error *add_object(struct kernel_view *view, const struct type *type, uint64_t address, int cpu)
{
    uint8_t *bytes = ARENA_ARRAY(&view->arena, uint8_t, type_size(type));
    TRY(kernel_view_read(view, address, bytes, type_size(type)));
    if (!view->wants_json) {
        if (cpu >= 0)
            text_format(&view->printer.text, "CPU %d: ", cpu);
        render_object(&view->printer, address, type, bytes);
        return NULL;
    }
    json_open_object(&view->json, NULL);
    json_address(&view->json, "address", address);
    if (cpu >= 0)
        json_integer(&view->json, "cpu", cpu);
    render_object_json(&view->json, "value", type, bytes);
    json_close_object(&view->json);
    return NULL;
}

static struct error *add_for_each_cpu(struct kernel_view *view, const struct type *type, uint64_t offset)
{
    uint64_t bases = 0;
    int count = view->stopped ? stopped_kernel_possible_cpus(view->stopped) : libbpf_num_possible_cpus();
    if (view->stopped)
        TRY(kernel_reader_outcome(&view->stopped->reader));
    TRY(kernel_view_symbol(view, "vmlinux`__per_cpu_offset", &bases));
    for (int cpu = 0; cpu < count; cpu++) {
        uint64_t base = 0;
        TRY(kernel_view_read(view, bases + cpu * sizeof base, &base, sizeof base));
        TRY(add_object(view, type, base + offset, cpu));
    }
    return NULL;
}

static struct error *report(struct kernel_view *view, const struct type *type, uint64_t address, bool is_per_cpu)
{
    const char *name = type_name(&view->arena, type);
    if (type_size(type) - 1 >= LARGEST_OBJECT)
        return error_new("%s %s", name, type_size(type) ? "is too large to print" : "has no size");
    if (view->wants_json) {
        json_string(&view->json, "type", name);
        json_open_array(&view->json, "objects");
    }
    TRY(is_per_cpu ? add_for_each_cpu(view, type, address) : add_object(view, type, address, -1));
    if (view->wants_json)
        json_close_array(&view->json);
    return NULL;
}

struct error *kernel_symbol_type(struct kernel_view *view, const char *name, uint64_t address, const struct type **out)
{
    *out = btf_types_of_symbol(&view->types, kernel_image_symbolize(view->image, address).module, name);
    for (size_t index = 0; index < COUNT_OF(known_variables) && !*out; index++)
        if (string_equals(known_variables[index].symbol, name))
            TRY(find_type(view, known_variables[index].type, out));
    return NULL;
}

static struct error *report_symbol(struct kernel_view *view, const char *written, uint64_t address)
{
    const struct type *type = NULL;
    TRY(kernel_symbol_type(view, strchr(written, '`') ? strchr(written, '`') + 1 : written, address, &type));
    if (type && type_kind(type) == TYPE_FUNCTION)
        return error_new("%s is a function; dis shows its code", written);
    if (!type) {
        const struct kallsyms *symbols = NULL;
        TRY(kernel_image_symbols(view->image, &symbols));
        uint64_t words = kallsyms_extent(symbols, address) / sizeof(uint64_t);
        type = words ? type_array_of(&view->arena, &type_void_pointer, smaller(words, MOST_UNTYPED_WORDS)) : &type_int;
        warn_user(&view->warner, "the kernel does not record the type of %s, so this is a guess; put a type before it",
                  written);
    }
    return report(view, type, address, address <= INT64_MAX);
}

static const char *join(struct arena *arena, const struct strings *words, size_t count)
{
    const char *text = words->items[0];
    for (size_t index = 1; index < count; index++)
        text = arena_format(arena, "%s %s", text, words->items[index]);
    return text;
}

/* A word that is both a type and a symbol is the type; with a type before it, it is the symbol. */
struct error *kernel_report_object(struct kernel_view *view, const struct strings *words)
{
    const char *whole = join(&view->arena, words, words->count);
    const char *last = words->items[words->count - 1];
    const struct type *type = NULL;
    uint64_t address = 0;
    TRY(find_type(view, whole, &type));
    if (type) {
        kernel_report_layout(view, type);
        return NULL;
    }
    if (words->count == 1 && *last >= '0' && *last <= '9')
        return error_new("an address needs a type before it, as in print struct file %s; memory shows plain words",
                         last);
    if (words->count == 1 && !strchr(last, ' ')) {
        struct error *error = kernel_view_symbol(view, last, &address);
        if (error)
            return error->number == ENOENT ? error_prefix(error, "there is no type %s", last) : error;
        return report_symbol(view, last, address);
    }
    const char *head = join(&view->arena, words, words->count - 1);
    bool is_tag = string_equals(head, "struct") || string_equals(head, "union") || string_equals(head, "enum");
    if (words->count > 1)
        TRY(find_type(view, head, &type));
    if (!type)
        return error_new("neither the kernel nor a loaded module with BTF has the type %s", is_tag ? whole : head);
    TRY(kernel_view_address(view, last, &address));
    return report(view, type, address, false);
}
