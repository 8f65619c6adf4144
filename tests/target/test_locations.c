/* What the tracer keeps for names stays bounded, and what is still needed keeps its name. */
#include "harness/unit.h"

#include "base/file.h"
#include "image/elf/elf_symbols.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/symbols/locations.h"
#include "target/symbols/symbolizer.h"

#include <fcntl.h>
#include <unistd.h>

static void fail_on_warning(__attribute__((unused)) void *context, const char *message)
{
    fail_msg("%s", message);
}

static size_t count_descriptors(void)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids descriptors = {0};
    assert_succeeds(procfs_list(AT_FDCWD, "/proc/self/fd", &arena, &descriptors));
    return descriptors.count;
}

/* As a probe would see this program in a process that has gone. */
static struct code_file *add_self(struct code_files *files, uint64_t key)
{
    char path[4096] = "";
    struct stat status = {0};
    struct stat mounts = {0};
    struct stat root = {0};
    assert_true(readlink("/proc/self/exe", path, sizeof path - 1) > 0 && stat(path, &status) == 0 &&
                stat("/proc/self/ns/mnt", &mounts) == 0 && stat("/", &root) == 0);
    const struct observed_file observation = {
        {.user = getuid(), .group = getgid(), .mount_namespace = mounts.st_ino, .root_inode = root.st_ino},
        path,
        status.st_ino,
        status.st_size,
        nanoseconds_of(status.st_mtim),
        nanoseconds_of(status.st_ctim)};
    return code_files_add_observed(files, key, &observation);
}

TEST(old_files_are_closed_and_leave_their_names)
{
    struct processes *processes = processes_create();
    size_t at_first = count_descriptors();
    struct symbolizer *symbolizer = symbolizer_create(processes, (struct warner){fail_on_warning});
    struct code_file *first = add_self(symbolizer->files, 1);
    uint64_t address = elf_symbol_named(first->module.image, "main")->address + 1;
    uint64_t word =
        locations_in_file(symbolizer->locations, (struct user_address){0x1000}, first, address, &(bool){false});
    for (uint64_t round = 1; round <= 60; round++) {
        for (uint64_t key = 0; key < 50; key++)
            add_self(symbolizer->files, 100 * round + key);
        code_files_review(symbolizer->files);
        locations_leave_files(symbolizer->locations, NAME_OF_FUNCTION);
        code_files_close_some(symbolizer->files);
    }
    assert_null(code_files_find(symbolizer->files, 1));
    assert_in_range(count_descriptors() - at_first, 1024, 1700);
    struct symbolic_address found = symbolizer_find(symbolizer, 0, word);
    assert_string_equal(found.symbol, "main");
    assert_int_equal(found.offset, 1);
    symbolizer_destroy(symbolizer);
    assert_int_equal(count_descriptors(), at_first);
    processes_destroy(processes);
}

TEST(locations_that_nothing_holds_are_used_again)
{
    struct locations *locations = locations_create(NULL, (struct warner){fail_on_warning});
    uint64_t held = locations_nowhere(locations, 7);
    uint64_t highest = 0;
    for (uint64_t address = 8; address < 300000; address++) {
        highest = larger(highest, locations_nowhere(locations, address));
        if (locations_are_too_many(locations)) {
            locations_mark(locations, held);
            locations_sweep(locations);
        }
    }
    assert_true(highest - LOCATION_MARK < 100000);
    assert_int_equal(locations_nowhere(locations, 7), held);
    assert_int_equal(locations_name(locations, held, NAME_OF_FUNCTION).address, 7);
    locations_destroy(locations);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_files_are_closed_and_leave_their_names),
        cmocka_unit_test(locations_that_nothing_holds_are_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
