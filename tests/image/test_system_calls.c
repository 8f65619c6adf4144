/* Finds the system calls of this very program, which holds code of each shape below. */
#include "harness/unit.h"

#include "image/code/system_calls.h"
#include "image/elf/elf_symbols.h"

#include <fcntl.h>

// clang-format off
__asm__(".pushsection .text\n"
    FUNCTION("plain", "mov $317, %eax; mov $1, %edi; syscall; ret")
    FUNCTION("from_argument", "mov %rdi, %rax; syscall; ret")
    FUNCTION("by_two_paths", "mov $39, %eax; test %edi, %edi; jz 1f; mov $157, %eax; 1: syscall; ret")
    FUNCTION("after_a_call", "mov $39, %eax; call plain; syscall; ret")
    FUNCTION("old_style", "mov $172, %eax; int $0x80; ret")
    FUNCTION("only_its_bytes", "mov $0x050f, %eax; ret")
    ".popsection");
// clang-format on

/* mov $157, %eax; syscall */
const uint8_t lookalike[] = {0xb8, 157, 0, 0, 0, 0x0f, 0x05};

static struct elf_image *self;

static const struct call_site *site_in(const char *function)
{
    const struct elf_symbol *symbol = elf_symbol_named(self, function);
    VECTOR_EACH(site, system_call_sites_of(self))
        if (site->address - symbol->address < symbol->size)
            return site;
    return NULL;
}

TEST(a_number_is_known_only_if_every_path_gives_it)
{
    assert_int_equal(site_in("plain")->number, 317);
    assert_int_equal(site_in("from_argument")->number, CALL_SITE_ANY_NUMBER);
    assert_int_equal(site_in("by_two_paths")->number, CALL_SITE_ANY_NUMBER);
    assert_int_equal(site_in("after_a_call")->number, CALL_SITE_ANY_NUMBER);
}

TEST(a_32_bit_call_is_marked)
{
    assert_true(site_in("old_style")->is_32_bit);
    assert_false(site_in("plain")->is_32_bit);
}

TEST(bytes_inside_another_instruction_are_no_call)
{
    assert_null(site_in("only_its_bytes"));
}

/* This program is linked with its constants in the segment of its code. */
TEST(constants_beside_the_code_are_no_call)
{
    uint64_t address = elf_symbol_named(self, "lookalike")->address;
    assert_true(elf_image_segment_at(self, address)->executable);
    assert_null(site_in("lookalike"));
}

int main(void)
{
    static struct elf_pool pool;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_known_only_if_every_path_gives_it),
        cmocka_unit_test(a_32_bit_call_is_marked),
        cmocka_unit_test(bytes_inside_another_instruction_are_no_call),
        cmocka_unit_test(constants_beside_the_code_are_no_call),
    };
    assert_succeeds(elf_image_open(&pool, open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", &self));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
