/* The fbt provider: entry to and return from the functions of the kernel and its modules. kallsyms says which there
 * are, and BTF what they take. A module that is not loaded yet is known from its file. */
#include "providers/provider.h"

#include "base/spelling.h"
#include "base/text.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "image/kernel/module_file.h"
#include "machine/kernel_abi.h"
#include "providers/kernel/argument_types.h"

#include <bpf/btf.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

extern const struct provider fbt_provider;

struct module {
    struct kernel_module types; /* whose `btf` is NULL if it has none */
    struct table function_ids;  /* by name, pointers to uint32_t */
    struct table functions;     /* by name */
};

/* Static functions may share a name, and then share probes. */
struct function {
    const char *name;
    struct module *module;
    struct {
        VECTOR_OF(uint64_t);
    } addresses; /* none until the module is loaded */
    const char *obstacle;
    const struct probe *probes[2];
};

static const char *const sides[] = {"entry", "return"};

/* A probe here would fire inside every other probe, or where the kernel's own means of tracing are not safe to use. */
static bool is_unsafe(const char *name)
{
    static const char *const patterns[] = {
        "rcu_*",           "__rcu_*",        "ct_*",           "migrate_disable",     "migrate_enable",
        "preempt_count_*", "__bpf_prog_e*",  "__bpf_tramp_e*", "bpf_dispatcher_*",    "fprobe_*",
        "rethook_*",       "arch_rethook_*", "__switch_to*",   KERNEL_IDLE_FUNCTIONS,
    };
    for (size_t index = 0; index < COUNT_OF(patterns); index++)
        if (*patterns[index] == *name && fnmatch(patterns[index], name, 0) == 0)
            return true;
    return false;
}

/* Padding, cold parts and static calls have symbols too. Every module gives its init and exit functions a second name,
 * which only a literal matches, so that a glob does not fire twice. */
static bool is_wanted(const char *pattern, const char *name)
{
    if (!field_matches(pattern, name) || string_starts_with(name, "__pfx_") || string_starts_with(name, "__cfi_") ||
        string_starts_with(name, "__SCT__") || strstr(name, ".cold"))
        return false;
    return field_is_literal(pattern) || (!string_equals(name, "init_module") && !string_equals(name, "cleanup_module"));
}

static struct module *module_named(struct provider_context *context, const char *name)
{
    if (!context->state)
        context->state = ARENA_NEW(context->arena, struct table);
    struct module *module = table_get(context->state, name);
    if (module)
        return module;
    module = ARENA_NEW(context->arena, struct module);
    table_put(context->state, context->arena, name, module);

    /* Without types the probes still work, with arg0 and its kin. */
    struct btf *types = NULL;
    error_free(kernel_image_types(context->kernel, name, &types));
    module->types = kernel_module_of(context->arena, name, types);
    for (uint32_t id = module->types.first_type; types && id < btf__type_cnt(types); id++) {
        const struct btf_type *type = btf__type_by_id(types, id);
        if (btf_is_func(type))
            table_put(&module->function_ids, context->arena, btf__name_by_offset(types, type->name_off),
                      arena_copy(context->arena, &id, sizeof id));
    }
    return module;
}

static struct function *function_named(struct provider_context *context, struct module *module, const char *name)
{
    struct function *function = table_get(&module->functions, name);
    if (!function) {
        function = ARENA_NEW(context->arena, struct function);
        *function = (struct function){.name = arena_string(context->arena, name), .module = module};
        if (string_equals(module->types.name, KERNEL_ITSELF) && is_unsafe(name))
            function->obstacle = "probes themselves depend on that function";
        table_put(&module->functions, context->arena, name, function);
    }
    return function;
}

/* Arguments are typed up to the first that does not fit one register, which moves all that follow it. */
static void add_types(struct provider_context *context, const struct kernel_module *module, uint32_t id, bool is_return,
                      struct probe *probe)
{
    const struct btf_type *prototype = btf__type_by_id(module->btf, btf__type_by_id(module->btf, id)->type);
    struct probe_argument *arguments = ARENA_ARRAY(context->arena, struct probe_argument, btf_vlen(prototype) + 2);
    size_t count = 0;
    if (is_return) {
        arguments[count++].type = "int";
        if (prototype->type)
            arguments[count++].type = kernel_argument_type(module, prototype->type);
    }
    while (!is_return && count < btf_vlen(prototype)) {
        uint32_t type = btf_params(prototype)[count].type;
        if (!type || (uint64_t)btf__resolve_size(module->btf, type) - 1 >= sizeof(uint64_t))
            break;
        arguments[count++].type = kernel_argument_type(module, type);
    }
    probe->arguments = arguments;
    probe->argument_count = count;
}

static const struct probe *make_probe(struct provider_context *context, const struct function *function, bool is_return)
{
    const struct module *module = function->module;
    struct probe *probe = provider_new_probe(
        context, (struct probe_name){fbt_provider.name, module->types.name, function->name, sides[is_return]});
    probe->flow = is_return ? PROBE_FLOW_RETURN : PROBE_FLOW_CALL;
    const uint32_t *id = function->addresses.count > 1 ? NULL : table_get(&module->function_ids, function->name);
    if (id)
        add_types(context, &module->types, *id, is_return, probe);
    for (size_t index = 0; index < larger(function->addresses.count, 1); index++) {
        struct function_site site = {
            .address = function->addresses.count ? function->addresses.items[index] : 0,
            .type_id = id ? *id : 0,
            .is_return = is_return,
            .in_module = !string_equals(module->types.name, KERNEL_ITSELF),
            .obstacle = function->obstacle,
        };
        VECTOR_PUSH(context->arena, &probe->sites, (struct site){SITE_FUNCTION, .function = site});
    }
    return probe;
}

static void offer(struct provider_context *context, struct search *search, struct function *function)
{
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        if (!field_matches(search->pattern.name, sides[side]))
            continue;
        if (!function->probes[side])
            function->probes[side] = make_probe(context, function, side);
        search_add(search, function->probes[side]);
    }
}

/* The kernel's own code that only ran at boot is gone. kallsyms lists BPF programs and trampolines as modules. */
static bool is_live_code(const struct kernel_symbol *symbol, uint64_t text_end)
{
    if (!symbol->is_code)
        return false;
    if (string_equals(symbol->module, KERNEL_ITSELF))
        return symbol->address < text_end;
    return !string_equals(symbol->module, "bpf") && !string_starts_with(symbol->module, "__builtin__");
}

static bool names_a_side(const struct probe_name *pattern)
{
    return field_matches(pattern->name, sides[0]) || field_matches(pattern->name, sides[1]);
}

static struct error *match(struct provider_context *context, struct search *search)
{
    /* Only kallsyms knows these names, and it is slow to read: a description must name the provider. A glob for the
     * provider is not made to fail by probes that this kernel could never enable. */
    const struct probe_name *pattern = &search->pattern;
    if (!pattern->provider[0] || (!field_is_literal(pattern->provider) && !kernel_has_kprobes()) ||
        !names_a_side(pattern))
        return NULL;
    const struct kallsyms *symbols = NULL;
    uint64_t text_end = 0;
    struct error *error = kernel_image_symbols(context->kernel, &symbols);
    if (error && !field_is_literal(pattern->provider)) {
        error_free(error);
        return NULL;
    }
    TRY(error);
    TRY(kernel_image_find_symbol(context->kernel, KERNEL_ITSELF, "_etext", &text_end));

    SCOPED(arena_free) struct arena arena = {0};
    struct table seen = {0};
    struct {
        VECTOR_OF(struct function *);
    } found = {0};
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(symbols, index, &symbol); index++) {
        if (!is_live_code(&symbol, text_end) || !field_matches(pattern->module, symbol.module) ||
            !is_wanted(pattern->function, symbol.name))
            continue;
        struct function *function = function_named(context, module_named(context, symbol.module), symbol.name);
        void **slot = table_slot(&seen, &arena, &function, sizeof(void *));
        if (!*slot) {
            *slot = function;
            function->addresses.count = 0;
            VECTOR_PUSH(&arena, &found, function);
        }
        VECTOR_PUSH(context->arena, &function->addresses, symbol.address);
    }
    VECTOR_EACH(function, &found)
        offer(context, search, *function);
    return NULL;
}

static bool is_loaded(struct provider_context *context, const char *module)
{
    return string_equals(module, KERNEL_ITSELF) ||
           access(arena_format(context->arena, "/sys/module/%s", module), F_OK) == 0;
}

static struct error *anticipate(struct provider_context *context, struct search *search)
{
    const struct probe_name *pattern = &search->pattern;
    if (!pattern->provider[0] || !field_is_literal(pattern->module) || is_loaded(context, pattern->module) ||
        !kernel_has_kprobes())
        return NULL;
    const struct module_file *file = NULL;
    TRY(module_file_read(pattern->module, context->arena, &file));
    if (file && file->types)
        TRY(kernel_image_add_types(context->kernel, pattern->module, file->types, file->types_size));
    struct module *module = module_named(context, pattern->module);
    if (!file && field_is_literal(pattern->function))
        offer(context, search, function_named(context, module, pattern->function));
    else if (!file)
        warn_user(context->warner,
                  "cannot tell which functions the module %s will have: name each, or run this where %s.ko is",
                  pattern->module, pattern->module);
    if (!file)
        return NULL;

    SCOPED(arena_free) struct arena arena = {0};
    struct table seen = {0};
    VECTOR_EACH(each, &file->functions) {
        if (!is_wanted(pattern->function, each->name) || table_get(&seen, each->name))
            continue;
        table_put(&seen, &arena, each->name, each);
        struct function *function = function_named(context, module, each->name);
        function->obstacle = each->has_hook ? NULL : FUNCTION_LACKS_HOOK;
        offer(context, search, function);
    }
    return NULL;
}

static bool lacks_only_provider(struct provider_context *context, const struct probe_name *pattern)
{
    if (pattern->provider[0] || !field_is_literal(pattern->function))
        return false;
    SCOPED(arena_free) struct arena arena = {0};
    struct probes found = {0};
    struct search search = {{"fbt", pattern->module, pattern->function, pattern->name}, &arena, &found};
    error_free(match(context, &search));
    return found.count > 0;
}

/* The catalog's own explanation would make every probe, only to compare names. */
static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    const struct probe_name *pattern = &search->pattern;
    const struct kallsyms *symbols = NULL;
    if (lacks_only_provider(context, pattern)) {
        const char *advice = arena_format(context->arena, "for the kernel's function, name the provider: fbt:%s:%s:%s",
                                          pattern->module, pattern->function, pattern->name);
        *out = (struct mismatch){FIELD_FUNCTION, advice};
        return true;
    }
    if (!field_is_literal(pattern->provider))
        return false;
    if (!names_a_side(pattern)) {
        *out = (struct mismatch){FIELD_NAME, "a function's probes are entry and return"};
        return true;
    }
    error_free(kernel_image_symbols(context->kernel, &symbols));
    struct spelling spelling = {.written = pattern->function};
    bool has_module = false;
    struct kernel_symbol symbol;
    for (size_t index = 0; symbols && kallsyms_at(symbols, index, &symbol); index++) {
        if (symbol.is_code && field_matches(pattern->module, symbol.module)) {
            has_module = true;
            spelling_consider(&spelling, symbol.name);
        }
    }
    if (!has_module)
        *out = (struct mismatch){FIELD_MODULE, "no such module is loaded; with -Z its probes wait for it"};
    else if (spelling.best && !string_equals(spelling.best, pattern->function))
        *out = (struct mismatch){FIELD_FUNCTION, provider_suggest(context, spelling.best)};
    else
        *out = (struct mismatch){FIELD_FUNCTION, "a function has no probes once it is inlined, or freed after init"};
    return true;
}

const struct provider fbt_provider = {"fbt", 0, match, explain, anticipate};
