#include "providers/process/values/expression_steps.h"

#include "image/dwarf/die.h"
#include "image/dwarf/expression.h"
#include "machine/thread_variables.h"

#include <dwarf.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), MOST_BRANCHES = 32 };

/* Of a word on the stack, which is kept extended to 64 bits. The size is 0 for DWARF's generic type. */
struct word_type {
    uint8_t size;
    bool is_signed, is_floating;
};

struct translation {
    struct step_builder *builder;
    const struct frame_view *frame;
    Dwarf_Attribute *attribute;
    struct word_type types[RT_STEP_STACK + 1]; /* by depth */
    struct branch {
        size_t step;
        uint64_t target; /* an offset in the expression */
        unsigned depth;
    } branches[MOST_BRANCHES];
    size_t branch_count;
};

static void add(struct translation *translation, enum rt_operation operation, uint64_t operand)
{
    steps_add(translation->builder, operation, operand);
}

static void add_with(struct translation *translation, enum rt_operation operation, uint64_t constant)
{
    add(translation, RT_STEP_CONSTANT, constant);
    add(translation, operation, 0);
}

static void refuse(struct translation *translation)
{
    steps_fail(translation->builder, "has a location that no probe can work out");
}

static struct word_type *top_type(struct translation *translation, uint64_t below)
{
    unsigned depth = translation->builder->depth;
    return &translation->types[below < depth ? depth - below : 0];
}

static void give_type(struct translation *translation, struct word_type type)
{
    if (type.size && type.size < WORD)
        add(translation, type.is_signed ? RT_STEP_SIGN_EXTEND : RT_STEP_ZERO_EXTEND, type.size);
    *top_type(translation, 0) = type;
}

static struct word_type type_named(struct translation *translation, const Dwarf_Op *operation)
{
    Dwarf_Die entry;
    if (!translation->attribute || dwarf_getlocation_die(translation->attribute, operation, &entry) != 0) {
        refuse(translation);
        return (struct word_type){0};
    }
    uint64_t encoding = die_number(&entry, DW_AT_encoding);
    uint64_t size = die_number(&entry, DW_AT_byte_size);
    if (!size || size > WORD || (size & (size - 1)) || die_number(&entry, DW_AT_bit_size) ||
        (encoding == DW_ATE_float ? size < sizeof(float)
                                  : encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float))
        refuse(translation);
    return (struct word_type){size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char,
                              encoding == DW_ATE_float};
}

static void add_swap(struct translation *translation)
{
    add(translation, RT_STEP_PICK, 1);
    add(translation, RT_STEP_PICK, 1);
    add(translation, RT_STEP_PUT, 2);
    add(translation, RT_STEP_PUT, 0);
    struct word_type top = *top_type(translation, 0);
    *top_type(translation, 0) = *top_type(translation, 1);
    *top_type(translation, 1) = top;
}

/* The top word goes under the next two. */
static void add_rotation(struct translation *translation)
{
    const struct word_type types[] = {*top_type(translation, 1), *top_type(translation, 2), *top_type(translation, 0)};
    for (size_t index = 0; index < COUNT_OF(types); index++)
        add(translation, RT_STEP_PICK, 2);
    add(translation, RT_STEP_PUT, 4);
    add(translation, RT_STEP_PUT, 1);
    add(translation, RT_STEP_PUT, 1);
    for (size_t index = 0; index < COUNT_OF(types); index++)
        *top_type(translation, index) = types[index];
}

static void add_pick(struct translation *translation, uint64_t below)
{
    struct word_type type = *top_type(translation, below);
    add(translation, RT_STEP_PICK, below);
    *top_type(translation, 0) = type;
}

static void add_comparison(struct translation *translation, uint8_t atom, struct word_type type)
{
    if (type.size == WORD && !type.is_signed && atom != DW_OP_eq && atom != DW_OP_ne) {
        add_with(translation, RT_STEP_XOR, INT64_MIN);
        add_swap(translation);
        add_with(translation, RT_STEP_XOR, INT64_MIN);
        add_swap(translation);
    }
    if (atom == DW_OP_gt || atom == DW_OP_le)
        add_swap(translation);
    add(translation, atom == DW_OP_eq || atom == DW_OP_ne ? RT_STEP_EQUAL : RT_STEP_LESS, 0);
    if (atom == DW_OP_ne || atom == DW_OP_le || atom == DW_OP_ge)
        add_with(translation, RT_STEP_XOR, true);
}

/* The generic type divides with a sign, and gives remainders without. */
static void add_division(struct translation *translation, uint8_t atom, struct word_type type)
{
    if (atom == DW_OP_div) {
        add(translation, !type.size || type.is_signed ? RT_STEP_DIVIDE : RT_STEP_UNSIGNED_DIVIDE, 0);
    } else if (!type.is_signed) {
        add(translation, RT_STEP_UNSIGNED_REMAINDER, 0);
    } else {
        add(translation, RT_STEP_PICK, 1);
        add(translation, RT_STEP_PICK, 1);
        add(translation, RT_STEP_DIVIDE, 0);
        add(translation, RT_STEP_MULTIPLY, 0);
        add(translation, RT_STEP_SUBTRACT, 0);
    }
}

/* A shift to the right chooses its own kind of extension, whatever the type. */
static void add_right_shift(struct translation *translation, bool is_signed, struct word_type type)
{
    if (type.size && type.size < WORD && type.is_signed != is_signed) {
        add_swap(translation);
        add(translation, is_signed ? RT_STEP_SIGN_EXTEND : RT_STEP_ZERO_EXTEND, type.size);
        add_swap(translation);
    }
    add(translation, is_signed ? RT_STEP_SIGNED_SHIFT_RIGHT : RT_STEP_SHIFT_RIGHT, 0);
}

static uint64_t sign_of(struct word_type type)
{
    return UINT64_C(1) << (8 * (type.size ?: WORD) - 1) % 64;
}

static void add_float_operation(struct translation *translation, uint8_t atom, struct word_type type)
{
    if (memcmp(&type, top_type(translation, 0), sizeof type) != 0 ||
        (atom != DW_OP_plus && atom != DW_OP_minus && atom != DW_OP_mul && atom != DW_OP_div))
        refuse(translation);
    if (atom == DW_OP_minus)
        add_with(translation, RT_STEP_XOR, sign_of(type));
    add(translation,
        atom == DW_OP_mul   ? RT_STEP_FLOAT_MULTIPLY
        : atom == DW_OP_div ? RT_STEP_FLOAT_DIVIDE
                            : RT_STEP_FLOAT_ADD,
        type.size);
}

static void add_binary(struct translation *translation, uint8_t atom)
{
    static const uint8_t plain[UINT8_MAX + 1] = {
        [DW_OP_plus] = RT_STEP_ADD,      [DW_OP_minus] = RT_STEP_SUBTRACT, [DW_OP_mul] = RT_STEP_MULTIPLY,
        [DW_OP_and] = RT_STEP_AND,       [DW_OP_or] = RT_STEP_OR,          [DW_OP_xor] = RT_STEP_XOR,
        [DW_OP_shl] = RT_STEP_SHIFT_LEFT};
    struct word_type type = *top_type(translation, 1);
    bool compares = atom >= DW_OP_eq && atom <= DW_OP_ne;
    if (type.is_floating || top_type(translation, 0)->is_floating)
        add_float_operation(translation, atom, type);
    else if (plain[atom])
        add(translation, plain[atom], 0);
    else if (compares)
        add_comparison(translation, atom, type);
    else if (atom == DW_OP_div || atom == DW_OP_mod)
        add_division(translation, atom, type);
    else if (atom == DW_OP_shr || atom == DW_OP_shra)
        add_right_shift(translation, atom == DW_OP_shra, type);
    else if (atom == DW_OP_implicit_pointer || atom == DW_OP_GNU_implicit_pointer)
        steps_fail(translation->builder, OPTIMISED_OUT);
    else
        refuse(translation);
    give_type(translation, compares ? (struct word_type){0} : type);
}

static void add_unary(struct translation *translation, const Dwarf_Op *operation)
{
    struct word_type type = *top_type(translation, 0);
    uint64_t sign = sign_of(type);
    if (type.is_floating && operation->atom != DW_OP_neg && operation->atom != DW_OP_abs) {
        refuse(translation);
    } else if (type.is_floating) {
        add_with(translation, operation->atom == DW_OP_neg ? RT_STEP_XOR : RT_STEP_AND,
                 operation->atom == DW_OP_neg ? sign : ~sign);
    } else if (operation->atom == DW_OP_plus_uconst) {
        add_with(translation, RT_STEP_ADD, operation->number);
    } else if (operation->atom != DW_OP_abs) {
        add_with(translation, operation->atom == DW_OP_neg ? RT_STEP_MULTIPLY : RT_STEP_XOR, UINT64_MAX);
    } else if (!type.size || type.is_signed) {
        add(translation, RT_STEP_PICK, 0);
        add_with(translation, RT_STEP_SIGNED_SHIFT_RIGHT, 63);
        add_with(translation, RT_STEP_OR, 1);
        add(translation, RT_STEP_MULTIPLY, 0);
    }
    give_type(translation, type);
}

static void add_conversion(struct translation *translation, const Dwarf_Op *operation, bool keeps_bits)
{
    struct word_type from = *top_type(translation, 0);
    struct word_type to = operation->number ? type_named(translation, operation) : (struct word_type){0};
    if (!keeps_bits && from.is_floating && to.is_floating && from.size != to.size)
        add(translation, RT_STEP_FROM_OTHER_FLOAT, to.size);
    else if (!keeps_bits && from.is_floating && !to.is_floating)
        add(translation, RT_STEP_TRUNCATE, from.size);
    else if (!keeps_bits && !from.is_floating && to.is_floating)
        add(translation, from.is_signed ? RT_STEP_FROM_SIGNED : RT_STEP_FROM_UNSIGNED, to.size);
    give_type(translation, to);
}

static void add_typed_constant(struct translation *translation, const Dwarf_Op *operation)
{
    struct word_type type = type_named(translation, operation);
    Dwarf_Attribute inner;
    Dwarf_Block block = {0};
    uint64_t word = 0;
    if (translation->builder->failure || dwarf_getlocation_attr(translation->attribute, operation, &inner) != 0 ||
        dwarf_formblock(&inner, &block) != 0 || block.length > sizeof word)
        refuse(translation);
    else
        memcpy(&word, block.data, block.length);
    add(translation, RT_STEP_CONSTANT, word);
    give_type(translation, type);
}

static uint64_t indexed_number(struct translation *translation, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    uint64_t number = 0;
    if (!translation->attribute || dwarf_getlocation_attr(translation->attribute, operation, &inner) != 0 ||
        (dwarf_formaddr(&inner, &number) != 0 && dwarf_formudata(&inner, &number) != 0))
        refuse(translation);
    return number;
}

/* Its operand is a register, perhaps with a type. */
static void add_entry_value(struct translation *translation, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!translation->attribute || dwarf_getlocation_attr(translation->attribute, operation, &inner) != 0 ||
        dwarf_getlocation(&inner, &operations, &count) != 0)
        count = 0;
    bool is_typed = count == 1 && (operations->atom == DW_OP_regval_type || operations->atom == DW_OP_GNU_regval_type);
    int number = is_typed ? (int)smaller(operations->number, INT16_MAX) : expression_register(operations, count);
    if (number < 0)
        steps_fail(translation->builder, OPTIMISED_OUT);
    else
        frame_add_entry_value(translation->builder, translation->frame, number, NULL);
    give_type(translation, is_typed ? type_named(translation, operations) : (struct word_type){0});
}

static void add_passed_parameter(struct translation *translation, const Dwarf_Op *operation)
{
    Dwarf_Die parameter;
    if (!translation->attribute || dwarf_getlocation_die(translation->attribute, operation, &parameter) != 0)
        refuse(translation);
    else
        frame_add_entry_value(translation->builder, translation->frame, -1, &parameter);
}

/* The loader decides where a library's lie, and may do so for each thread. */
static void add_thread_address(struct translation *translation)
{
    const struct site_state *site = translation->builder->site;
    GElf_Phdr segment = {0};
    for (int index = 0; segment.p_type != PT_TLS && gelf_getphdr(elf_image_handle(site->image), index, &segment);)
        index++;
    if (!site->is_program || segment.p_type != PT_TLS)
        steps_fail(translation->builder, "is a thread-local variable of a library");
    add(translation, RT_STEP_THREAD_POINTER, 0);
    add(translation, RT_STEP_ADD, 0);
    add_with(translation, RT_STEP_ADD, thread_variables_offset(&segment));
}

/* For the operations that leave a word of the generic type. Returns whether it is one. */
static bool add_generic(struct translation *translation, const Dwarf_Op *operation)
{
    struct step_builder *builder = translation->builder;
    uint8_t atom = operation->atom;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        add(translation, RT_STEP_CONSTANT, atom - DW_OP_lit0);
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        add(translation, RT_STEP_CONSTANT, operation->number);
        return true;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        add(translation, RT_STEP_CONSTANT, indexed_number(translation, operation));
        return true;
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index: {
        uint64_t address = atom == DW_OP_addr ? operation->number : indexed_number(translation, operation);
        if (!address) /* the linker has dropped it */
            steps_fail(builder, OPTIMISED_OUT);
        steps_add_address(builder, address);
        return true;
    }
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx:
        frame_add_register(builder, translation->frame,
                           atom == DW_OP_bregx ? operation->number : (uint64_t)atom - DW_OP_breg0);
        add_with(translation, RT_STEP_ADD, atom == DW_OP_bregx ? operation->number2 : operation->number);
        return true;
    case DW_OP_fbreg:
        frame_add_base(builder, translation->frame);
        add_with(translation, RT_STEP_ADD, operation->number);
        return true;
    case DW_OP_call_frame_cfa:
        frame_add_cfa(builder, translation->frame);
        return true;
    case DW_OP_deref:
    case DW_OP_deref_size:
        add(translation, RT_STEP_LOAD, atom == DW_OP_deref ? WORD : smaller(operation->number, WORD));
        return true;
    case DW_OP_GNU_parameter_ref:
        add_passed_parameter(translation, operation);
        return true;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        add_thread_address(translation);
        return true;
    default:
        return false;
    }
}

/* A branch's operand is a number of bytes from the end of the branch. */
static void add_branch(struct translation *translation, const Dwarf_Op *operation)
{
    if (operation->atom == DW_OP_skip)
        add(translation, RT_STEP_CONSTANT, true);
    size_t step = steps_add_branch(translation->builder);
    if ((int16_t)operation->number < 0 || translation->branch_count == MOST_BRANCHES)
        refuse(translation);
    else
        translation->branches[translation->branch_count++] =
            (struct branch){step, operation->offset + 3 + (int16_t)operation->number, translation->builder->depth};
}

static void land_branches(struct translation *translation, uint64_t offset)
{
    for (size_t index = translation->branch_count; index-- > 0;) {
        struct branch *branch = &translation->branches[index];
        if (branch->target > offset)
            continue;
        steps_land(translation->builder, branch->step);
        translation->builder->depth = branch->depth;
        *branch = translation->branches[--translation->branch_count];
    }
}

static void add_operation(struct translation *translation, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return add_pick(translation, operation->atom == DW_OP_pick ? operation->number : operation->atom == DW_OP_over);
    case DW_OP_drop:
        return add(translation, RT_STEP_DROP, 0);
    case DW_OP_swap:
        return add_swap(translation);
    case DW_OP_rot:
        return add_rotation(translation);
    case DW_OP_bra:
    case DW_OP_skip:
        return add_branch(translation, operation);
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
    case DW_OP_plus_uconst:
        return add_unary(translation, operation);
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return add_conversion(translation, operation, false);
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        return add_conversion(translation, operation, true);
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        return add_typed_constant(translation, operation);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        frame_add_register(translation->builder, translation->frame, operation->number);
        return give_type(translation, type_named(translation, operation));
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        add(translation, RT_STEP_LOAD, smaller(operation->number, WORD));
        return give_type(translation, type_named(translation, operation));
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return add_entry_value(translation, operation);
    default:
        if (add_generic(translation, operation))
            *top_type(translation, 0) = (struct word_type){0};
        else
            add_binary(translation, operation->atom);
    }
}

enum rt_operation expression_add(struct step_builder *builder, const struct frame_view *frame,
                                 Dwarf_Attribute *attribute, const Dwarf_Op *operations, size_t count)
{
    struct translation translation = {builder, frame, attribute};
    unsigned depth = builder->depth;
    if (expression_register(operations, count) >= 0) {
        frame_add_register(builder, frame, expression_register(operations, count));
        return RT_STEP_IN_WORD;
    }
    bool is_value = count && operations[count - 1].atom == DW_OP_stack_value;
    for (size_t index = 0; index < count - is_value && !builder->failure; index++) {
        land_branches(&translation, operations[index].offset);
        if (operations[index].atom != DW_OP_nop)
            add_operation(&translation, &operations[index]);
    }
    land_branches(&translation, UINT64_MAX);
    if (builder->depth <= depth)
        steps_fail(builder, OPTIMISED_OUT);
    while (!builder->failure && builder->depth > depth + 1)
        steps_add(builder, RT_STEP_PUT, 0);
    return is_value ? RT_STEP_IN_WORD : RT_STEP_IN_MEMORY;
}
