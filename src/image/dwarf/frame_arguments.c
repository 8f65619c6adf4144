#include "image/dwarf/frame_arguments.h"

#include "base/text.h"
#include "image/dwarf/die.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

enum { LONGEST_TEXT = 60, DEEPEST_NESTING = 32 };

static struct location locate(struct dwarf_machine machine, Dwarf_Attribute *attribute, uint64_t address)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!attribute || dwarf_getlocation_addr(attribute, address, &operations, &count, 1) != 1)
        return (struct location){0};
    machine.attribute = attribute;
    return expression_run(&machine, operations, count);
}

static struct source_frame *outermost(const struct activation *activation)
{
    return &activation->frames->items[activation->frames->count - 1];
}

static struct dwarf_machine with_frame_base(const struct activation *activation)
{
    struct dwarf_machine machine = activation->machine;
    Dwarf_Attribute attribute;
    Dwarf_Attribute *base = dwarf_attr(&outermost(activation)->scope, DW_AT_frame_base, &attribute);
    machine.frame_base = locate(machine, base, activation->address).value;
    return machine;
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *entry, Dwarf_Die *out)
{
    return die_referent(entry, DW_AT_type, out) && die_peel_type(out, out);
}

static const char *format_number(struct arena *arena, uint64_t encoding, uint64_t bits, size_t size)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } real = {bits};
    unsigned spare = 64 - 8 * size;
    if (encoding == DW_ATE_float)
        return arena_format(arena, "%g", size == sizeof(float) ? real.narrow : real.wide);
    if (encoding == DW_ATE_boolean && bits <= 1)
        return bits ? "true" : "false";
    if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
        return arena_format(arena, "%" PRId64, (int64_t)(bits << spare) >> spare);
    return arena_format(arena, "%" PRIu64, bits);
}

static const char *format_enumeration(struct arena *arena, Dwarf_Die *type, uint64_t bits, size_t size)
{
    Dwarf_Die child;
    for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        Dwarf_Word value = 0;
        if (dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &value) == 0 &&
            (value ^ bits) << (64 - 8 * size) == 0)
            return dwarf_diename(&child);
    }
    return format_number(arena, DW_ATE_signed, bits, size);
}

static void read_text(const struct dwarf_machine *machine, Dwarf_Die *pointer, uint64_t address, struct arena *arena,
                      struct argument *out)
{
    Dwarf_Die target;
    if (!type_of(pointer, &target) || die_number(&target, DW_AT_encoding) != DW_ATE_signed_char)
        return;
    char text[LONGEST_TEXT];
    size_t length = 0;
    char next = 1;
    while (machine->memory.read(machine->memory.context, address + length, &next, 1) && next && length < sizeof text)
        text[length++] = next;
    if (length || !next)
        out->text = arena_copy(arena, text, length);
    out->text_is_cut = out->text && next;
}

static void read_value(const struct dwarf_machine *machine, Dwarf_Die *type, struct location location,
                       struct arena *arena, struct argument *out)
{
    int tag = dwarf_tag(type);
    bool is_pointer = tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    int size = is_pointer ? (int)sizeof(uint64_t) : dwarf_bytesize(type);
    uint64_t bits = 0;
    if ((!is_pointer && tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || size > (int)sizeof bits) {
        out->value = "...";
    } else if (size <= 0 || !location_read(machine, location, size, &bits)) {
        out->value = NULL;
    } else if (is_pointer) {
        out->value = arena_format(arena, "0x%" PRIx64, bits);
        read_text(machine, type, bits, arena, out);
    } else if (tag == DW_TAG_enumeration_type) {
        out->value = format_enumeration(arena, type, bits, size);
    } else {
        out->value = format_number(arena, die_number(type, DW_AT_encoding), bits, size);
    }
}

static struct argument read_argument(const struct dwarf_machine *machine, Dwarf_Die *parameter, uint64_t address,
                                     struct arena *arena)
{
    Dwarf_Attribute attribute;
    struct argument argument = {dwarf_formstring(dwarf_attr_integrate(parameter, DW_AT_name, &attribute))};
    struct location location = locate(*machine, dwarf_attr(parameter, DW_AT_location, &attribute), address);
    if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &location.value) == 0)
        location.kind = LOCATION_VALUE;
    Dwarf_Die type;
    if (type_of(parameter, &type))
        read_value(machine, &type, location, arena, &argument);
    return argument;
}

struct arguments arguments_of(const struct activation *activation, size_t index, struct arena *arena)
{
    struct arguments arguments = {0};
    struct source_frame *frame = &activation->frames->items[index];
    if (!frame->has_scope)
        return arguments;
    struct dwarf_machine machine = with_frame_base(activation);
    Dwarf_Die declaration = die_declaration(&frame->scope);
    Dwarf_Die child;
    for (int end = dwarf_child(&declaration, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        Dwarf_Die parameter = die_concrete(&frame->scope, &child);
        struct argument argument = read_argument(&machine, &parameter, activation->address, arena);
        if (argument.name)
            VECTOR_PUSH(arena, &arguments, argument);
    }
    return arguments;
}

static bool find_call(Dwarf_Die *parent, uint64_t return_address, int depth, Dwarf_Die *out)
{
    Dwarf_Die child;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        Dwarf_Attribute attribute;
        Dwarf_Addr address = 0;
        unsigned name = tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) {
            if (find_call(&child, return_address, depth + 1, out))
                return true;
        } else if (dwarf_formaddr(dwarf_attr(&child, name, &attribute), &address) == 0 && address == return_address) {
            *out = child;
            return true;
        }
    }
    return false;
}

static const char *linked_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(function, DW_AT_name, &attribute));
}

/* After a tail call, the callee is not the function that was called, and got other arguments. */
static bool calls(Dwarf_Die *call, Dwarf_Die *callee)
{
    Dwarf_Die called;
    if (!die_referent(call, DW_AT_call_origin, &called) && !die_referent(call, DW_AT_abstract_origin, &called))
        return false;
    const char *wanted = linked_name(&called);
    const char *found = linked_name(callee);
    return wanted && found && string_equals(wanted, found);
}

struct registers arguments_passed(const struct activation *caller, const struct activation *callee)
{
    struct registers passed = {0};
    Dwarf_Die call;
    if (!outermost(caller)->has_scope || !outermost(callee)->has_scope ||
        !find_call(&outermost(caller)->scope, caller->address + 1, 0, &call) ||
        !calls(&call, &outermost(callee)->scope))
        return passed;
    struct dwarf_machine machine = with_frame_base(caller);
    Dwarf_Die child;
    for (int end = dwarf_child(&call, &child); !end; end = dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_getlocation(dwarf_attr(&child, DW_AT_location, &attribute), &operations, &count) != 0)
            continue;
        int number = expression_register(operations, count);
        unsigned name = dwarf_hasattr(&child, DW_AT_call_value) ? DW_AT_call_value : DW_AT_GNU_call_site_value;
        struct location value = locate(machine, dwarf_attr(&child, name, &attribute), caller->address);
        if (number >= 0 && number < DWARF_REGISTERS && value.kind != LOCATION_UNKNOWN)
            registers_set(&passed, number, value.value);
    }
    return passed;
}
