/* Plans patches for this very program, which holds code of each shape below. */
#include "harness/unit.h"

#include "engine/process/patch/sweep.h"
#include "engine/process/patch/windows.h"
#include "image/elf/elf_symbols.h"

#include <fcntl.h>

#define SHAPE(name, code) ".p2align 5, 0x90\n" FUNCTION(name, code)
#define LONG_NOP ".byte 0x0f, 0x1f, 0x84, 0, 0x90, 0x90, 0x90, 0x90\n"

// clang-format off
__asm__(".pushsection .text\n"
    SHAPE("padded", "ret") LONG_NOP
    SHAPE("padded_by_a_target", "ret") ".Ltarget:" LONG_NOP
    SHAPE("jumps_into_padding", "jmp .Ltarget + 4")
    SHAPE("whole", "mov $1, %eax; ret")
    SHAPE("overlapped", ".byte 0x48")
    FUNCTION("overlapping", "sub $8, %esp; add $8, %esp; ret")
    ".popsection");
// clang-format on

static struct elf_image *self;
static struct code_map map;
static struct arena arena;

static bool can_patch(const char *function)
{
    return windows_capture(&map, elf_symbol_named(self, function)->address, false, &arena, &(struct windows){0});
}

TEST(a_jump_covers_padding_unless_a_branch_lands_inside_it)
{
    assert_true(can_patch("padded"));
    assert_false(can_patch("padded_by_a_target"));
}

TEST(an_instruction_in_which_a_function_starts_stays)
{
    assert_true(can_patch("whole"));
    assert_false(can_patch("overlapped"));
}

int main(void)
{
    static struct elf_pool pool;
    assert_succeeds(elf_image_open(&pool, open("/proc/self/exe", O_RDONLY), "this program", &self));
    assert_succeeds(code_map_create(self, NULL, &arena, &map));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_covers_padding_unless_a_branch_lands_inside_it),
        cmocka_unit_test(an_instruction_in_which_a_function_starts_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
