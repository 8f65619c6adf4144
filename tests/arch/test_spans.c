/* A map that is made around a few places must know all that leads to them, as the map of the whole file does. */
#include "harness/unit.h"

#include "engine/process/patch/sweep.h"
#include "engine/process/patch/windows.h"
#include "image/elf/elf_symbols.h"

#include <fcntl.h>

enum { ROUNDS = 12, PLACES = 40, LEADS = CODE_PINNED | CODE_BRANCHED_TO };

#define FAR ".skip 1 << 17, 0xcc\n"

// clang-format off
__asm__(".pushsection .text\n"
    FUNCTION("reached", "inc %eax; .Lby_call: inc %eax; .Lby_lea: inc %eax; .Lby_table: inc %eax; .Lby_branch: inc %eax;"
                        ".Lby_nothing: ret")
    FAR
    FUNCTION("reaching", "call .Lby_call; lea .Lby_lea(%rip), %rax; jz .Lby_branch;"
                         "lea .Ltable(%rip), %rdx; jmp *%rdx")
    FUNCTION("misleading", ".byte 0x48, 0xb8, 0xe8; .long .Lby_nothing - . - 4; .byte 0, 0, 0; ret")
    FAR
    ".section .rodata; .p2align 2; .Ltable: .long reaching - .Ltable, .Lby_table - .Ltable, 0\n"
    ".popsection");
// clang-format on

TEST(each_kind_of_reference_is_found_from_afar)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct elf_pool pool = {0};
    struct elf_image *self = NULL;
    struct code_map map;
    assert_succeeds(elf_image_open(&pool, open("/proc/self/exe", O_RDONLY), "this program", &self));
    uint64_t start = elf_symbol_named(self, "reached")->address;
    assert_succeeds(code_map_create(self, &(struct wanted_addresses){&start, 1}, &arena, &map));
    assert_false(code_map_has(&map, elf_symbol_named(self, "reaching")->address + PAGE_BYTES * 16));
    for (uint64_t step = 1; step <= 5; step++)
        assert_int_equal((code_map_marks(&map, start + 2 * step) & LEADS) != 0, step < 5);
    elf_image_close(self);
}

/* The whole map follows a table on into the next for as long as that seems to lead to instructions, and so has a few
 * pins that nothing needs. Returns whether this may be one. */
static bool compare_marks(const struct code_map *whole, const struct code_map *part, uint64_t address)
{
    unsigned all = code_map_marks(whole, address);
    unsigned known = code_map_marks(part, address);
    size_t sources = 0;
    size_t known_sources = 0;
    code_map_sources(whole, address, &sources);
    code_map_sources(part, address, &known_sources);
    bool is_sound = (all & CODE_STARTS) == (known & CODE_STARTS) &&
                    (all & ~known & (CODE_BRANCHED_TO | CODE_STAYS)) == 0 && (known & ~all & CODE_IS_PADDING) == 0 &&
                    (known & CODE_PINNED || sources == known_sources);
    if (!is_sound)
        fail_msg("at %llx the whole map has %x, and the part %x", (unsigned long long)address, all, known);
    return all & ~known & CODE_PINNED;
}

static bool can_capture(const struct code_map *map, uint64_t address)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct code_map copy = *map;
    copy.marks = arena_copy(&arena, map->marks, map->end - map->start);
    return windows_capture(&copy, address, true, &arena, &(struct windows){0});
}

static void compare_maps(const char *path)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct elf_pool pool = {0};
    struct elf_image *image = NULL;
    struct code_map whole;
    unsigned lost = 0;
    unsigned unpinned = 0;
    uint64_t random = 1;
    assert_succeeds(elf_image_open(&pool, open(path, O_RDONLY), path, &image));
    assert_succeeds(code_map_create(image, NULL, &arena, &whole));
    for (unsigned round = 0; round < ROUNDS; round++) {
        SCOPED(arena_free) struct arena temporary = {0};
        struct wanted_addresses wanted = {0};
        struct code_map part;
        while (wanted.count < PLACES) {
            random = random * 6364136223846793005 + 1442695040888963407;
            uint64_t address = whole.start + (random >> 33) % (whole.end - whole.start);
            if (code_map_marks(&whole, address) & CODE_STARTS)
                VECTOR_PUSH(&temporary, &wanted, address);
        }
        assert_succeeds(code_map_create(image, &wanted, &temporary, &part));
        assert_false(spans_are_all(&part));
        VECTOR_EACH(range, &part.usable)
            for (uint64_t address = range->start; address < range->end; address++)
                unpinned += compare_marks(&whole, &part, address);
        VECTOR_EACH(address, &wanted)
            lost += can_capture(&whole, *address) && !can_capture(&part, *address);
    }
    assert_in_range(lost, 0, ROUNDS * PLACES / 100);
    assert_in_range(unpinned, 0, ROUNDS);
    elf_image_close(image);
}

TEST(in_a_library_with_hand_written_code)
{
    compare_maps("/usr/lib/x86_64-linux-gnu/libc.so.6");
}

TEST(in_a_library_with_cold_parts_and_exceptions)
{
    compare_maps("/usr/lib/x86_64-linux-gnu/libstdc++.so.6");
}

TEST(in_a_program_at_a_fixed_address)
{
    compare_maps("/usr/bin/python3");
}

TEST(in_a_library_without_unwind_tables)
{
    compare_maps("/usr/lib/x86_64-linux-musl/libc.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_reference_is_found_from_afar),
        cmocka_unit_test(in_a_library_with_hand_written_code),
        cmocka_unit_test(in_a_library_with_cold_parts_and_exceptions),
        cmocka_unit_test(in_a_program_at_a_fixed_address),
        cmocka_unit_test(in_a_library_without_unwind_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
