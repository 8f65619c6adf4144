#include "managed/node/layout.h"

#include "base/text.h"
#include "image/unwind/eh_frame.h"
#include "machine/page.h"
#include "machine/stack_frame.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

enum { LONGEST_VERSION = 40, FEWEST_BUILTIN_BYTES = 1 << 20, MOST_PADDING = 4 };

/* A release of Node keeps one version of V8 for all its life. A test holds the strings against each build's own. */
static const struct v8_version versions[] = {
    {"11.3.", 20, .shared_name = 16, .shared_script = 32, .scope_flags = 12, .scope_names = 32,
     .bytecode_positions = 32, .bytecode_data = 54, .code_data = 16, .code_positions = 24, .code_flags = 48,
     .code_size = 56, .stream_header = 16, .first_deoptimization = 11, .site_function = 16, .site_code = 24,
     .page_heap = 16,
     .bytecode_sizes = "1111123455621211111244222322211123334224424434433344454533333333333"
                       "3333333333333222211122245545653455564455333333332222154124143423333"
                       "1114222222222222222222222242335211112112454412211111111111111111",
     .scaled_operands = "0000012342310100000133111211100002223113313313322233333322222222222"
                        "2222222222222111100011134434542344232244222222221111022012022212222"
                        "0003111111111111111111111131224100001001343301100000000000000000"},
    {"12.4.",
     22,
     .shared_name = 16,
     .shared_script = 32,
     .scope_flags = 12,
     .scope_names = 32,
     .bytecode_positions = 24,
     .bytecode_data = 64,
     .code_data = 8,
     .code_positions = 16,
     .code_flags = 48,
     .code_size = 52,
     .stream_header = 32,
     .first_deoptimization = 11,
     .site_function = 24,
     .site_code = 8,
     .page_record = 8,
     .page_heap = 24,
     .bytecode_sizes = "11111234556212111112442223222111233342422442443443533444545333333333"
                       "33333333333333322221112224554565345556445533333333312221154124143423"
                       "3331114222222222222222222222242335211112112454412211111111111111111",
     .scaled_operands = "00000123423101000001331112111000022231311331331332422333333222222222"
                        "22222222222222211110001113443454234423224422222222201110022012022212"
                        "2220003111111111111111111111131224100001001343301100000000000000000",
     .translation_operands = "5333213432103311111111111111111101111121"},
    {"13.6.",
     24,
     .shared_name = 24,
     .shared_script = 40,
     .scope_flags = 8,
     .scope_names = 48,
     .scope_start = 32,
     .bytecode_positions = 24,
     .bytecode_data = 64,
     .code_data = 8,
     .code_positions = 16,
     .code_flags = 52,
     .code_size = 56,
     .stream_header = 32,
     .safepoint_count = 4,
     .first_deoptimization = 12,
     .site_function = 24,
     .site_code = 8,
     .page_record = 8,
     .page_heap = 64,
     .bytecode_sizes = "1111123455621211111244422223222111233342422444244434435334445453333333"
                       "3333333333333333322221122224554565345556445533333333312221154124143423"
                       "33311142222222222422222222222244235211112112454412211111111111111111",
     .scaled_operands = "0000012342310100000133311112111000022231311333133313324223333332222222"
                        "2222222222222222211110011113443454234423224422222222201110022012022212"
                        "22200031111111111311111111111133124100001001343301100000000000000000",
     .translation_operands = "643321343331003311101111111111111111101111121"},
};

#define TOLD(member, ...)                                                                                              \
    {                                                                                                                  \
        offsetof(struct v8_layout, member),                                                                            \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

/* Of two names, a version has one. */
static const struct {
    size_t offset;
    const char *names[2];
} constants[] = {
    TOLD(walk.function_shared, "class_JSFunction__shared__SharedFunctionInfo"),
    TOLD(walk.shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
    TOLD(walk.script_type, "type_Script__SCRIPT_TYPE"),
    TOLD(walk.bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
    TOLD(walk.debug_type, "type_DebugInfo__DEBUG_INFO_TYPE"),
    TOLD(told.code_type, "type_Code__CODE_TYPE"),
    TOLD(told.scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE"),
    TOLD(told.interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE"),
    TOLD(told.fixed_array_type, "type_FixedArray__FIXED_ARRAY_TYPE"),
    TOLD(told.weak_list_type, "type_WeakArrayList__WEAK_ARRAY_LIST_TYPE"),
    TOLD(told.symbol_type, "type_Symbol__SYMBOL_TYPE"),
    TOLD(told.number_type, "type_HeapNumber__HEAP_NUMBER_TYPE"),
    TOLD(told.oddball_type, "type_Oddball__ODDBALL_TYPE"),
    TOLD(told.object_type, "SpecialAPIObjectType"),
    TOLD(told.error_type, "type_JSError__JS_ERROR_TYPE"),
    TOLD(told.stack_data_type, "type_ErrorStackData__ERROR_STACK_DATA_TYPE"),
    TOLD(told.site_type, "type_CallSiteInfo__CALL_SITE_INFO_TYPE"),
    TOLD(told.message_type, "type_JSMessageObject__JS_MESSAGE_OBJECT_TYPE"),
    TOLD(told.typed_array_type, "type_JSTypedArray__JS_TYPED_ARRAY_TYPE"),
    TOLD(told.baseline_kind, "CodeKindBaseline"),
    TOLD(told.literals_index, "DeoptimizationDataLiteralArrayIndex"),
    TOLD(told.inlinings_index, "DeoptimizationDataInliningPositionsIndex"),
    TOLD(told.function_index, "DeoptimizationDataSharedFunctionInfoIndex",
         "DeoptimizationDataWrappedSharedFunctionInfoIndex"),
    TOLD(told.wasm_frame, "frametype_WasmFrame"),
    TOLD(told.regexp_frame, "frametype_IrregexpFrame"),
    TOLD(told.builtin_exit_frame, "frametype_BuiltinExitFrame"),
    TOLD(told.typed_array_data, "class_JSTypedArray__external_pointer__uintptr_t"),
};

const struct v8_version *v8_version_at(size_t index)
{
    return index < COUNT_OF(versions) ? &versions[index] : NULL;
}

/* A search by name looks at all of a hundred thousand symbols, so these are found in one pass. */
static struct table index_constants(struct arena *arena, struct elf_image *image)
{
    static const char prefix[] = "v8dbg_";
    struct table symbols = {0};
    VECTOR_EACH(symbol, elf_symbols_of(image))
        if (symbol->size == sizeof(uint32_t) && string_starts_with(symbol->name, prefix))
            table_put(&symbols, arena, symbol->name + strlen(prefix), symbol);
    return symbols;
}

/* None that is asked for is 0. */
static uint64_t read_constant(const struct module *module, const struct table *symbols, const char *name)
{
    const struct elf_symbol *symbol = name ? table_get(symbols, name) : NULL;
    uint32_t value = 0;
    if (symbol)
        elf_image_read(module->image, symbol->address, &value, sizeof value);
    return value;
}

/* Stripping takes their symbols, but they are the one long stretch of code that has no unwind tables. They start a
 * page, after some padding. */
static bool find_builtins(const struct module *module, struct v8_walk_layout *out)
{
    const struct frame_ranges *ranges = frame_ranges_of(module->image);
    for (size_t index = 1; index < ranges->count; index++) {
        uint64_t start = align_up(ranges->items[index - 1].end, PAGE_BYTES);
        uint64_t end = ranges->items[index].start;
        for (unsigned pages = 0; pages < MOST_PADDING && start + FEWEST_BUILTIN_BYTES < end;
             pages++, start += PAGE_BYTES) {
            const struct segment *segment = elf_image_segment_at(module->image, start);
            if (!segment || !elf_image_read(module->image, start, &out->builtins_word, sizeof out->builtins_word) ||
                !v8_starts_builtins(out->builtins_word))
                continue;
            out->builtins = start + module->bias;
            out->builtins_offset = segment_file_offset(segment, start);
            out->builtins_size = end - start;
            return true;
        }
    }
    return false;
}

static const char *read_build(struct snapshot *snapshot, const struct module *module, struct v8_layout *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table symbols = index_constants(&temporary, module_bare_image(module));
    if (read_constant(module, &symbols, "TaggedSize") != WORD_BYTES)
        return "this build of V8 compresses its pointers, or does not describe itself";
    for (size_t index = 0; index < COUNT_OF(constants); index++) {
        const char *const *names = constants[index].names;
        uint64_t value = read_constant(module, &symbols, names[0]) ?: read_constant(module, &symbols, names[1]);
        if (!value)
            return arena_format(&snapshot->arena, "this build of V8 lacks the symbol v8dbg_%s", names[0]);
        memcpy((char *)out + constants[index].offset, &value, sizeof value);
    }
    out->walk.function_shared /= WORD_BYTES;
    out->walk.shared_script = out->version->shared_script / WORD_BYTES;
    out->walk.scope_names = out->version->scope_names / WORD_BYTES;
    out->walk.page_record = out->version->page_record / WORD_BYTES;
    out->walk.page_heap = out->version->page_heap / WORD_BYTES;
    out->walk.code_size = out->version->code_size;
    out->walk.bytecode_start = out->version->bytecode_data - 1;
    out->walk.module = module->start;
    out->walk.module_size = module->end - module->start;
    out->image = module->image;
    out->bias = module->bias;
    return find_builtins(module, &out->walk) ? NULL : "V8's builtins cannot be found in its file";
}

static const char *explain_version(struct arena *arena, const char *number)
{
    static const char *const others[][2] = {{"10.2.", "18"}, {"11.8.", "21"}, {"12.9.", "23"}, {"14.1.", "25"}};
    for (size_t index = 0; index < COUNT_OF(others); index++)
        if (string_starts_with(number, others[index][0]))
            return arena_format(arena, "the layout of Node %s (V8 %s) is not known", others[index][1], number);
    return arena_format(arena, "the layout of V8 %s is not known", number);
}

bool v8_layout_read(struct snapshot *snapshot, struct v8_layout *out, const char **problem)
{
    *out = (struct v8_layout){0};
    uint64_t symbol = snapshot_find_symbol(snapshot, "_ZN2v88internal7Version15version_string_E");
    const struct module *module = space_module_at(snapshot->space, symbol);
    *problem = module && module->image ? NULL : "its version cannot be told, since its file or its symbols are missing";
    uint64_t text = *problem ? 0 : snapshot_integer(snapshot, symbol, WORD_BYTES);
    const char *number = text ? snapshot_string(snapshot, text, LONGEST_VERSION) : NULL;
    if (!number)
        return false;
    for (const struct v8_version *version = versions; version < versions + COUNT_OF(versions); version++)
        if (string_starts_with(number, version->number))
            out->version = version;
    *problem = out->version ? read_build(snapshot, module, out) : explain_version(&snapshot->arena, number);
    return !*problem;
}
