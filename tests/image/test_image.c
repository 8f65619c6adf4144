/* Reads this very program, which holds code of each shape below, and the machine's own libc and kernel. */
#include "harness/unit.h"

#include "arch/x86_64/code/decode.h"
#include "base/file.h"
#include "image/code/function_points.h"
#include "image/elf/debug_file.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/usdt_markers.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/kernel_image.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/eh_frame_check.h"

#include <bpf/btf.h>
#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define NAMELESS(label, code) label ": .cfi_startproc\n" code "\n.cfi_endproc\n"

// clang-format off
__asm__(".pushsection .text\n"
    FUNCTION("shape_leaf", "test %edi, %edi; je 1f; ret; 1: xor %eax, %eax; ret")
    FUNCTION("shape_conditional", "test %edi, %edi; jne shape_leaf; ret")
    FUNCTION("shape_plt", "jmp getppid@PLT")
    FUNCTION("shape_got", "jmp *getppid@GOTPCREL(%rip)")
    FUNCTION("shape_indirect", "jmp *16(%rdi,%rsi,8)")
    FUNCTION("shape_switch", "add %rsi, %rax; jmp *%rax; ret; ret")
    FUNCTION("shape_loop", "dec %edi; jne shape_loop; ret")
    FUNCTION("shape_data", "ret; .byte 0xc3, 0x06, 0xc3")
    FUNCTION("shape_garbage", "nop; .byte 0x06; ret")
    FUNCTION("shape_overlap", "je 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret")
    FUNCTION("shape_lock", "je 1f; lock; 1: incl (%rdi); ret")
    FUNCTION("shape_vector", "vmovq %xmm0, %rdx; ret")
    FUNCTION("shape_vector_argument", "shlx %rsi, %rdi, %rdi; ret")
    FUNCTION("shape_falls", "xor %esi, %esi; inc %edi; nop")
    FUNCTION("shape_named_cold", "je shape_named_cold.cold; ret")
    FUNCTION("shape_named_cold.cold", "ret")
    FUNCTION("shape_framed", "push %rbx; .cfi_def_cfa_offset 16; je .Lframed; pop %rbx; .cfi_def_cfa_offset 8; ret")
    NAMELESS(".Lframed", ".cfi_def_cfa_offset 16; pop %rbx; .cfi_def_cfa_offset 8; ret")
    FUNCTION("shape_rejoined", "je .Lrejoins; .Lrejoined: ret")
    NAMELESS(".Lrejoins", "jmp .Lrejoined")
    FUNCTION("shape_static_call", "jmp .Lstatic")
    NAMELESS(".Lstatic", "ret")
    FUNCTION("shape_trampoline", "mov $15, %rax; syscall")
    ".popsection");
// clang-format on

static struct elf_pool pool;
static struct arena arena;
static struct elf_image *self;

static struct elf_image *open_image(const char *path)
{
    struct elf_image *image = NULL;
    assert_succeeds(elf_image_open(&pool, open(path, O_RDONLY), path, &image));
    return image;
}

static struct function examine(const char *name)
{
    const struct elf_symbol *symbol = elf_symbol_named(self, name);
    assert_non_null(symbol);
    return function_examine(self, symbol->address, &arena);
}

/* The offsets of the exits, with ?N after one that tests the flags and * after one that may be a switch. */
static void assert_exits(const char *name, const char *expected)
{
    struct function function = examine(name);
    SCOPED(text_free) struct text found = {0};
    VECTOR_EACH(exit, &function.exits) {
        text_format(&found, "%s%d", found.length ? " " : "", (int)(exit->address - function.address));
        if (exit->condition == EXIT_IF_FLAGS)
            text_format(&found, "?%d", exit->condition_code);
        text_add(&found, exit->condition == EXIT_IF_LEAVES ? "*" : "");
    }
    assert_string_equal(function.problem ? function.problem : text_string(&found), expected);
}

TEST(returns_and_tail_calls_are_exits)
{
    assert_exits("shape_leaf", "4 7");
    assert_exits("shape_conditional", "2?5 4");
    assert_exits("shape_plt", "0");
    assert_exits("shape_got", "0");
    assert_exits("shape_indirect", "0*");
    assert_exits("shape_switch", "5 6");
    assert_exits("shape_loop", "2?5 4");
    assert_exits("shape_falls", "2");
    assert_exits("shape_static_call", "0");

    struct machine_operand target = examine("shape_indirect").exits.items[0].jump_target;
    assert_true(target.in_memory && target.base == 7 && target.index == 6 && target.scale == 8);
    assert_int_equal(target.displacement, 16);
}

TEST(cold_parts_belong_to_their_function_with_or_without_a_name)
{
    assert_exits("shape_named_cold", "2 3");
    assert_exits("shape_framed", "4 6");
    assert_exits("shape_rejoined", "2");
    assert_int_equal(elf_symbol_named(self, "shape_named_cold.cold")->kind, ELF_SYMBOL_COLD_PART);
}

TEST(doubtful_bytes_are_never_sites)
{
    assert_exits("shape_data", "0");
    assert_exits("shape_lock", "5");
    assert_exits("shape_garbage", "does not decode");
    assert_exits("shape_overlap", "does not decode");
    assert_exits("shape_trampoline", "is a signal trampoline");
    assert_exits("_start", "starts the program and has no caller");
}

TEST(an_entry_passes_a_vector_instruction_that_spares_the_arguments)
{
    struct function spares = examine("shape_vector");
    struct function spoils = examine("shape_vector_argument");
    assert_int_equal(spares.entry.address, spares.address + 5);
    assert_int_equal(spoils.entry.address, spoils.address);
}

TEST(an_address_gets_its_best_name)
{
    static const char *const aliases[][2] = {{"__libc_malloc", "malloc"}, {"cfree", "free"}, {"index", "strchr"}};
    struct elf_image *libc = open_image(LIBC);
    assert_string_equal(elf_image_soname(libc), "libc.so.6");
    assert_true(elf_symbols_of(libc)->is_stripped);
    for (size_t index = 0; index < COUNT_OF(aliases); index++)
        assert_string_equal(elf_symbol_at(libc, elf_symbol_named(libc, aliases[index][0])->address + 1)->name,
                            aliases[index][1]);
    assert_int_equal(elf_symbol_named(libc, "memcpy")->kind, ELF_SYMBOL_INDIRECT);
    assert_null(elf_symbol_at(libc, 1));
    assert_ptr_equal(open_image(LIBC), libc);
    elf_image_close(libc);
    elf_image_close(libc);
}

static bool read_everything(const void *bytes, size_t length)
{
    int copy = memfd_create("damaged", 0);
    assert_succeeds(file_write(copy, "a copy", bytes, length));
    struct elf_image *image = NULL;
    struct error *error = elf_image_open(&pool, copy, "a copy", &image);
    if (error) {
        assert_fails_with(error, "not a 64-bit x86 ELF file");
        return false;
    }
    SCOPED(arena_free) struct arena temporary = {0};
    elf_image_soname(image);
    markers_of(image);
    VECTOR_EACH(symbol, elf_symbols_of(image)) {
        struct function function = function_examine(image, symbol->address, &temporary);
        VECTOR_EACH(exit, &function.exits)
            assert_non_null(elf_image_segment_at(image, exit->address));
    }
    elf_image_close(image);
    return true;
}

TEST(a_damaged_file_costs_only_what_is_damaged)
{
    SCOPED(text_free) struct text file = {0};
    assert_succeeds(file_read("/lib/x86_64-linux-gnu/libresolv.so.2", SIZE_MAX, &file));
    assert_false(read_everything(file.bytes, 10));
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 300; round++) {
        SCOPED(arena_free) struct arena temporary = {0};
        char *copy = arena_copy(&temporary, file.bytes, file.length);
        for (int count = 0; count < 100; count++) {
            size_t near_an_end = sizeof(Elf64_Ehdr) + nrand48(seed) % 2048;
            size_t places[] = {near_an_end, file.length - near_an_end,
                               near_an_end + nrand48(seed) % (file.length - 4096)};
            copy[places[smaller(count % 20, 2)]] = (char)nrand48(seed);
        }
        assert_true(read_everything(copy, file.length));
        read_everything(copy, nrand48(seed) % file.length);
    }
}

static bool has_rules(const struct text *file)
{
    int copy = memfd_create("changed", 0);
    assert_succeeds(file_write(copy, "a copy", file->bytes, file->length));
    struct elf_image *image = NULL;
    assert_succeeds(elf_image_open(&pool, copy, "a copy", &image));
    assert_true(frame_ranges_of(image)->count > 0);
    bool found = frame_rules_of(image);
    elf_image_close(image);
    return found;
}

TEST(rules_that_could_take_gigabytes_are_not_used)
{
    enum { FIRST_PROGRAM = 17, FIRST_ENTRY_OF_INDEX = 16 };
    const uint8_t far_register[] = {DW_CFA_undefined, 0xff, 0xff, 0xff, 0x7f};
    struct elf_image *libc = open_image(LIBC);
    GElf_Shdr rules = {0};
    GElf_Shdr index = {0};
    assert_true(elf_image_named_section(libc, ".eh_frame", &rules) &&
                elf_image_named_section(libc, ".eh_frame_hdr", &index));
    elf_image_close(libc);
    SCOPED(text_free) struct text file = {0};
    assert_succeeds(file_read(LIBC, SIZE_MAX, &file));
    assert_true(has_rules(&file));
    file.bytes[index.sh_offset + FIRST_ENTRY_OF_INDEX] ^= 1;
    assert_false(has_rules(&file));
    file.bytes[index.sh_offset + FIRST_ENTRY_OF_INDEX] ^= 1;
    memcpy(file.bytes + rules.sh_offset + FIRST_PROGRAM, far_register, sizeof far_register);
    assert_false(has_rules(&file));

    uint8_t states[100];
    memset(states, DW_CFA_remember_state, sizeof states);
    assert_true(frame_program_is_bounded(cursor_over(states, 10), 4));
    assert_false(frame_program_is_bounded(cursor_over(states, sizeof states), 4));
}

TEST(marker_operands_take_every_form)
{
    enum { NONE = REGISTER_ZERO };
    int64_t leaf = (int64_t)elf_symbol_named(self, "shape_leaf")->address;
    const struct {
        const char *text;
        struct machine_operand expected;
    } forms[] = {
        {"-4@%r9d", {9, NONE, 0, 0, 4, true}},
        {"1@%bh", {3, NONE, 0, 8, 1}},
        {"1@%sil", {6, NONE, 0, 0, 1}},
        {"-2@$-5", {NONE, NONE, 0, 0, 2, true, false, -5}},
        {"8@-0x10(%rbp)", {5, NONE, 0, 0, 8, false, true, -16}},
        {"8f@(%rax,%r15,4)", {0, 15, 4, 0, 8, false, true}},
        {"4@64(,%rcx,8)", {NONE, 1, 8, 0, 4, false, true, 64}},
        {"4@4+shape_leaf(%rip)", {REGISTER_PC, NONE, 0, 0, 4, false, true, leaf + 4 - 100}},
        {"8(%rsp)", {4, NONE, 0, 0, 8, true, true, 8}},
    };
    struct machine_operand found;
    for (size_t index = 0; index < COUNT_OF(forms); index++) {
        const struct machine_operand *expected = &forms[index].expected;
        assert_true(marker_read_operand(self, 100, forms[index].text, &found));
        assert_memory_equal(&found, expected, offsetof(struct machine_operand, in_memory) + 1);
        assert_int_equal(found.displacement, expected->displacement);
    }
    static const char *const unreadable[] = {"8@%xmm0", "8@%fs:8", "3@%eax",     "8@absent(%rip)",
                                             "8@(%rax", "8@",      "8@(,%rax,3)"};
    for (size_t index = 0; index < COUNT_OF(unreadable); index++) {
        assert_false(marker_read_operand(self, 100, unreadable[index], &found));
        assert_true(found.base == NONE && !found.in_memory && !found.displacement);
    }
}

static struct error *read_symbol_list(const char *text, struct kallsyms **out)
{
    SCOPED(descriptor_close) int list = memfd_create("kallsyms", 0);
    assert_succeeds(file_write(list, "a list", text, strlen(text)));
    return kallsyms_read(arena_format(&arena, "/proc/self/fd/%d", list), out);
}

TEST(kernel_symbols_go_by_name_module_and_address)
{
    struct kallsyms *symbols = NULL;
    assert_fails_with(read_symbol_list("0000000000000000 T _stext\n", &symbols), "hides the kernel's addresses");
    assert_succeeds(read_symbol_list("0000000000001000 A per_cpu\nffffffff81000000 t setup\nffffffff81000100 T __copy\n"
                                     "ffffffff81000100 T copy\nffffffffc0000200 t last\t[disk]\n"
                                     "ffffffffc0000000 T setup\t[disk]\n",
                                     &symbols));
    uint64_t address = 0;
    assert_true(kallsyms_find(symbols, NULL, "setup", &address) && address == 0xffffffffc0000000);
    assert_true(kallsyms_find(symbols, "vmlinux", "setup", &address) && address == 0xffffffff81000000);
    assert_false(kallsyms_find(symbols, "disk", "copy", &address));

    struct symbolic_address found = kallsyms_symbolize(symbols, 0xffffffff81000108);
    assert_string_equal(arena_format(&arena, "%s`%s+%d", found.module, found.symbol, (int)found.offset),
                        "vmlinux`copy+8");
    assert_string_equal(kallsyms_symbolize(symbols, 0xffffffffc0000201).module, "disk");
    assert_null(kallsyms_symbolize(symbols, 0xffffffff90000000).module);
    assert_null(kallsyms_symbolize(symbols, 0x1000).symbol);
    kallsyms_destroy(symbols);
}

TEST(the_running_kernel_has_types_and_symbols)
{
    struct kernel_image *kernel = kernel_image_create();
    struct btf *types = NULL;
    assert_succeeds(kernel_image_types(kernel, NULL, &types));
    assert_true(btf__find_by_name_kind(types, "task_struct", BTF_KIND_STRUCT) > 0);
    assert_fails_with(kernel_image_types(kernel, "no_such_module", &types), "it must be loaded");

    uint64_t address = 0;
    struct error *error = kernel_image_find_symbol(kernel, "vmlinux", "schedule", &address);
    if (error) {
        assert_fails_with(error, "run as root");
    } else {
        assert_string_equal(kernel_image_symbolize(kernel, address + 1).symbol, "schedule");
        assert_fails_with(kernel_image_find_symbol(kernel, NULL, "no_such_thing", &address), "has no symbol");
    }
    kernel_image_destroy(kernel);
}

TEST(libdw_leaves_a_lack_of_memory_to_us)
{
    Dwarf *dwarf = debug_file_dwarf(debug_file_find(self, "/proc/self/exe", &(struct target_fs){0}));
    assert_non_null(dwarf);
    assert_true(dwarf_new_oom_handler(dwarf, (Dwarf_OOM)memory_exhausted) == (Dwarf_OOM)memory_exhausted);
}

TEST(what_the_decoder_remembers_is_what_it_would_decode)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    static uint8_t code[1 << 18];
    struct elf_image *libc = open_image(LIBC);
    assert_int_equal(elf_image_read(libc, elf_symbol_named(libc, "abort")->address, code, sizeof code), sizeof code);
    for (size_t offset = 0; offset < sizeof code; offset++) {
        struct x86_instruction ours;
        ZydisDecodedInstruction theirs;
        bool decodes =
            ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + offset, sizeof code - offset, &theirs));
        assert_int_equal(x86_decode(code + offset, sizeof code - offset, offset, &ours), decodes);
        if (decodes)
            assert_memory_equal(&ours.decoded, &theirs, sizeof theirs);
    }
    elf_image_close(libc);
}

int main(void)
{
    self = open_image("/proc/self/exe");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(returns_and_tail_calls_are_exits),
        cmocka_unit_test(cold_parts_belong_to_their_function_with_or_without_a_name),
        cmocka_unit_test(doubtful_bytes_are_never_sites),
        cmocka_unit_test(an_entry_passes_a_vector_instruction_that_spares_the_arguments),
        cmocka_unit_test(an_address_gets_its_best_name),
        cmocka_unit_test(a_damaged_file_costs_only_what_is_damaged),
        cmocka_unit_test(rules_that_could_take_gigabytes_are_not_used),
        cmocka_unit_test(marker_operands_take_every_form),
        cmocka_unit_test(kernel_symbols_go_by_name_module_and_address),
        cmocka_unit_test(the_running_kernel_has_types_and_symbols),
        cmocka_unit_test(libdw_leaves_a_lack_of_memory_to_us),
        cmocka_unit_test(what_the_decoder_remembers_is_what_it_would_decode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
