/* Lets the process's own unwinder pass through the stub, as it must to run destructors when a thread is cancelled
 * there.
 *
 * An unwinder finds a module's rules through the sorted table in .eh_frame_hdr, which has no room for another entry.
 * But the stub lies after all functions, and so falls to the last entry. That is pointed at a copy of its own rules,
 * which is extended to the stub. glibc counts the slack as part of the module since 2.35. */
#include "target/ptrace/continuation_unwind.h"

#include "base/cursor.h"
#include "base/text.h"
#include "machine/registers.h"
#include "machine/stack_frame.h"
#include "target/process/thread_access.h"
#include "target/ptrace/continuation_stub.h"

#include <dwarf.h>

enum { LONGEST_RECORD = 512 };

struct table_header {
    uint8_t encodings[4];
    int32_t frames;
    uint32_t count;
};

struct record {
    uint32_t length;
    uint8_t bytes[LONGEST_RECORD];
};

static bool read_record(pid_t thread, uint64_t address, struct record *out)
{
    return thread_read(thread, address, &out->length, sizeof out->length) && out->length <= LONGEST_RECORD &&
           thread_read(thread, address + sizeof out->length, out->bytes, out->length);
}

/* The usual one, which holds no address and so can be copied. */
static bool is_plain_cie(const struct record *cie)
{
    static const uint8_t start[] = {
        0, 0, 0, 0, 1, 'z', 'R', 0, CIE_CODE_FACTOR, CIE_DATA_FACTOR, DWARF_PC, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4};
    return cie->length >= sizeof start && memcmp(cie->bytes, start, sizeof start) == 0;
}

/* Steps over one of the rules, and returns how far it advances in the code. */
static uint64_t skip_rule(struct cursor *rules)
{
    static const uint8_t numbers[] = {
        [DW_CFA_offset_extended] = 2,  [DW_CFA_restore_extended] = 1,   [DW_CFA_undefined] = 1,
        [DW_CFA_same_value] = 1,       [DW_CFA_register] = 2,           [DW_CFA_def_cfa] = 2,
        [DW_CFA_def_cfa_register] = 1, [DW_CFA_def_cfa_offset] = 1,     [DW_CFA_expression] = 1,
        [DW_CFA_def_cfa_sf] = 2,       [DW_CFA_offset_extended_sf] = 2, [DW_CFA_def_cfa_offset_sf] = 1};
    uint64_t code = cursor_integer(rules, 1);
    if (code >= DW_CFA_advance_loc) {
        if (code >= DW_CFA_offset && code < DW_CFA_restore)
            cursor_leb128(rules);
        return code < DW_CFA_offset ? code - DW_CFA_advance_loc : 0;
    }
    if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4)
        return cursor_integer(rules, (size_t)1 << (code - DW_CFA_advance_loc1));
    rules->failed |= code == DW_CFA_set_loc || code >= COUNT_OF(numbers);
    for (int count = 0; !rules->failed && count < numbers[code]; count++)
        cursor_leb128(rules);
    if (code == DW_CFA_expression || code == DW_CFA_def_cfa_expression)
        cursor_take(rules, cursor_leb128(rules));
    return 0;
}

static void add_word(struct text *out, uint64_t value)
{
    text_append(out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void add_advance(struct text *out, uint64_t distance)
{
    text_append(out, &(uint8_t){DW_CFA_advance_loc4}, 1);
    add_word(out, distance / CIE_CODE_FACTOR);
}

/* What lies between the last function and the stub had no rules, and so must still end a walk. */
static void add_stub_rules(struct text *out, uint64_t to_function_end, uint64_t to_stub)
{
    static const uint8_t none[] = {DW_CFA_undefined, DWARF_PC};
    add_advance(out, to_function_end);
    text_append(out, none, sizeof none);
    add_advance(out, to_stub);
    continuation_stub_add_rules(out);
}

/* Reads the FDE of the function at `function`, and its CIE. Gives its rules, with the stub's after them. */
static bool extend_rules(pid_t thread, uint64_t address, uint64_t function, uint64_t stub, struct record *cie,
                         struct text *out)
{
    struct record fde;
    if (!read_record(thread, address, &fde))
        return false;
    struct cursor rules = cursor_over(fde.bytes, fde.length);
    uint64_t cie_address = address + sizeof fde.length - cursor_integer(&rules, 4);
    cursor_integer(&rules, 4);
    uint64_t size = cursor_integer(&rules, 4);
    if (cursor_leb128(&rules) || rules.failed || !read_record(thread, cie_address, cie) || !is_plain_cie(cie))
        return false;
    text_append(out, rules.next, rules.left);
    uint64_t reached = 0;
    while (rules.left && !rules.failed)
        reached += skip_rule(&rules) * CIE_CODE_FACTOR;
    if (rules.failed || reached > size || function + size > stub)
        return false;
    add_stub_rules(out, size - reached, stub - function - size);
    return true;
}

/* The address of the table's last entry, which holds two offsets from the table: of a function and of its FDE. */
static uint64_t read_last_entry(pid_t thread, uint64_t table, int32_t entry[2])
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct table_header header;
    if (!table || !thread_read(thread, table, &header, sizeof header) ||
        memcmp(header.encodings, usual, sizeof usual) != 0 || !header.count)
        return 0;
    uint64_t address = table + sizeof header + (header.count - 1) * 2 * sizeof *entry;
    return thread_read(thread, address, entry, 2 * sizeof *entry) ? address : 0;
}

bool continuation_unwind_install(pid_t stopped_thread, const struct module_layout *module, uint64_t stub)
{
    enum { FDE_HEAD = 17 };
    int32_t entry[2];
    uint64_t entry_address = read_last_entry(stopped_thread, module->unwind_table, entry);
    if (!entry_address)
        return false;
    uint64_t function = module->unwind_table + entry[0];
    struct record cie;
    SCOPED(text_free) struct text rules = {0};
    if (!extend_rules(stopped_thread, module->unwind_table + entry[1], function, stub, &cie, &rules))
        return false;
    size_t cie_size = sizeof cie.length + cie.length;
    uint64_t start = (stub - cie_size - FDE_HEAD - rules.length) / sizeof(uint64_t) * sizeof(uint64_t);
    uint64_t fde = start + cie_size;

    SCOPED(text_free) struct text records = {0};
    text_append(&records, &cie, cie_size);
    add_word(&records, FDE_HEAD - sizeof(uint32_t) + rules.length);
    add_word(&records, records.length);
    add_word(&records, function - (start + records.length));
    add_word(&records, stub + continuation_stub_code().size - function);
    text_append(&records, "", 1);
    text_append(&records, rules.bytes, rules.length);
    entry[1] = (int32_t)(fde - module->unwind_table);
    return start >= module->code_end && thread_patch(stopped_thread, start, records.bytes, records.length) &&
           thread_patch(stopped_thread, entry_address + sizeof *entry, &entry[1], sizeof *entry);
}

uint64_t continuation_unwind_find(pid_t thread, const struct module_layout *module, uint64_t stub)
{
    int32_t entry[2];
    uint64_t fde = read_last_entry(thread, module->unwind_table, entry) ? module->unwind_table + entry[1] : 0;
    uint32_t distance = 0;
    if (fde < module->code_end || fde >= stub ||
        !thread_read(thread, fde + sizeof distance, &distance, sizeof distance))
        return 0;
    return fde + sizeof distance - distance;
}
