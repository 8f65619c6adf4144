/* Matching probe descriptions against the providers. */
#include "harness/unit.h"

#include "base/text.h"
#include "image/kernel/kernel_image.h"
#include "providers/catalog.h"
#include "providers/definition/definition.h"
#include "target/process/processes.h"

#include <sys/syscall.h>

static struct arena arena;
static struct text warnings;
static struct catalog *catalog;
static pid_t apache, python;

static void note_warning(void *context, const char *message)
{
    text_format(context, "%s\n", message);
}

/* All four fields must be there. %d in the first is `process`. */
static struct probe_name pattern_of(const char *description, pid_t process)
{
    char *rest = arena_format(&arena, description, process);
    const char *provider = strsep(&rest, ":");
    const char *module = strsep(&rest, ":");
    const char *function = strsep(&rest, ":");
    return (struct probe_name){provider, module, function, rest};
}

static struct probes match(const char *description, pid_t process)
{
    struct probe_name pattern = pattern_of(description, process);
    struct probes probes = {0};
    assert_succeeds(catalog_match(catalog, &pattern, &arena, &probes));
    return probes;
}

static const struct probe *only(const char *description, pid_t process)
{
    struct probes probes = match(description, process);
    assert_int_equal(probes.count, 1);
    return probes.items[0];
}

static void assert_explained(const char *description, pid_t process, int field, const char *words)
{
    assert_int_equal(match(description, process).count, 0);
    struct probe_name pattern = pattern_of(description, process);
    struct mismatch mismatch = catalog_explain(catalog, &pattern);
    if (mismatch.field != field || !mismatch.advice || !strstr(mismatch.advice, words))
        fail_msg("%s: field %d, %s", description, mismatch.field, mismatch.advice);
}

TEST(ids_are_fixed_and_find_their_probes)
{
    assert_int_equal(only(":::BEGIN", 0)->id, 1);
    assert_int_equal(only("dtrace:::ERROR", 0)->id, 3);
    assert_int_equal(only("syscall::read:entry", 0)->id, 4);
    const struct probe *const probes[] = {only(":::END", 0), only("syscall::mseal:return", 0), only(":::tick-1", 0),
                                          only(":::tick-7s", 0), only("pid%d::malloc:entry", apache)};
    const struct probe *found = NULL;
    for (size_t index = 0; index < COUNT_OF(probes); index++) {
        assert_succeeds(catalog_find(catalog, probes[index]->id, &found));
        assert_ptr_equal(found, probes[index]);
    }
    assert_succeeds(catalog_find(catalog, 0, &found));
    assert_null(found);
    assert_succeeds(catalog_find(catalog, UINT32_MAX, &found));
    assert_null(found);
}

TEST(system_calls_have_the_kernels_numbers)
{
    assert_int_equal(only("syscall:vmlinux:openat:entry", 0)->sites.items[0].syscall_number, SYS_openat);
    assert_int_equal(only("::cachestat:return", 0)->sites.items[0].syscall_number, 451);
    assert_int_equal(match("syscall::getp[gp]id:", 0).count, 4);
    assert_true(match("syscall:::entry", 0).count > 380);
}

TEST(timers_and_counters_are_made_from_their_names)
{
    const struct sample_site *tick = &only(":::tick-2msec", 0)->sites.items[0].sample;
    const struct sample_site *profile = &only("profile:::profile-5000hz", 0)->sites.items[0].sample;
    const struct sample_site *faults = &only(":::page_faults-user-3", 0)->sites.items[0].sample;
    assert_true(tick->period == 2000000 && !tick->every_cpu);
    assert_true(profile->period == 200000 && profile->every_cpu);
    assert_true(faults->period == 3 && faults->exclude_kernel && !faults->exclude_user);
    assert_ptr_equal(only(":::tick-2msec", 0), only("profile:::tick-2msec", 0));
    assert_int_equal(match(":::tick-*", 0).count, 6);
    assert_int_equal(match("::read:tick-1s", 0).count, 0);
}

TEST(a_module_has_several_names)
{
    static const char *const names[] = {"pid%d:libc:malloc:entry", "pid%d:libc.so:malloc:entry",
                                        "pid%d:libc.so.6:malloc:entry", "p*%d:l?bc:mallo[c]:en*"};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        assert_ptr_equal(only(names[index], apache), only("pid%d::malloc:entry", apache));
    assert_ptr_equal(only("pid%d:a.out:ap_read_request:entry", apache),
                     only("pid%d:apache2:ap_read_request:entry", apache));
    assert_string_equal(only("pid%d:libapr-1.so.0:apr_palloc:entry", apache)->name.function, "apr_palloc");
}

TEST(a_wildcard_gives_each_address_one_entry)
{
    text_truncate(&warnings, 0);
    struct probes probes = match("pid%d:::entry", apache);
    assert_true(probes.count > 4000);
    for (size_t index = 1; index < probes.count; index++) {
        const struct instruction_site *before = &probes.items[index - 1]->sites.items[0].instruction;
        const struct instruction_site *site = &probes.items[index]->sites.items[0].instruction;
        assert_true(site->file != before->file || site->file_offset > before->file_offset);
    }
    assert_true(match("pid%d:::return", apache).count > 4000);
    assert_string_equal(text_string(&warnings), "left out some functions that cannot be probed; -v lists them\n");
    assert_string_equal(only("pid%d:libc:__libc_mallo?:entry", apache)->name.function, "__libc_malloc");
}

TEST(a_function_that_is_named_gets_the_reason_for_its_omission)
{
    match("pid%d:a.out::entry", apache);
    text_truncate(&warnings, 0);
    assert_int_equal(match("pid%d:a.out:_start:entry", apache).count, 0);
    assert_non_null(strstr(text_string(&warnings), "apache2`_start (starts the program"));
    assert_ptr_equal(strchr(text_string(&warnings), '\n'), warnings.bytes + warnings.length - 1);
}

TEST(static_probes_have_operands_types_and_semaphores)
{
    const struct probe *probe = only("python%d:::import-find-load-done", python);
    assert_ptr_equal(probe, only("py*n%d:::import-find-load-done", python));
    assert_int_equal(probe->argument_count, 2);
    assert_string_equal(probe->arguments[0].type, "uint64_t");
    assert_string_equal(probe->arguments[1].type, "int32_t");
    assert_int_not_equal(probe->sites.items[0].instruction.semaphore_offset, 0);
    assert_ptr_equal(probe->sites.items[0].instruction.file,
                     only("pid%d:a.out:Py_Main:entry", python)->sites.items[0].instruction.file);
}

TEST(a_mismatch_names_its_field_and_a_remedy)
{
    assert_explained("sycall:::entry", 0, 0, "did you mean syscall?");
    assert_explained("syscall::opeant:entry", 0, 2, "did you mean openat?");
    assert_explained("syscall::read:retrun", 0, 3, "did you mean return?");
    assert_explained("dtrace:::BEGNI", 0, 3, "did you mean BEGIN?");
    assert_explained(":::tick-0s", 0, 3, "at least 200us");
    assert_explained(":::profile-5001", 0, 3, "at least 200us");
    assert_explained(":::tick-1fortnight", 0, 3, "a unit");
    assert_explained("cpc:::page_fualts-all-1", 0, 3, "did you mean page_faults?");
    assert_explained(":::cpu_clock-both-100000", 0, 3, "user, kernel or all");
    assert_explained("cpc:::cpu_clock-all-9", 0, 3, "at least 10000");
    assert_explained("pid::main:entry", 0, 0, "pid$target");
    assert_explained("pid%d:libapr-2::entry", apache, 1, "did you mean libapr-1?");
    assert_explained("pid%d::ap_run_create_conection:entry", apache, 2, "did you mean ap_run_create_connection?");
    assert_explained("pid%d:a.out:read_request_line:entry", apache, 2, "apache2 is stripped");
    assert_explained("pid%d::malloc:enter", apache, 3, "entry, return, lines such as line-27, and offsets");
    assert_explained("pid%d::abort:return", apache, 3, "no instruction that returns");
    assert_explained("pyhton%d:::", python, 0, "did you mean python");
    assert_explained("python%d:::gc__start", python, 3, "did you mean gc-start?");
    assert_explained("python:::line", 0, 0, "python$target");
    assert_explained("python%d:::", INT32_MAX, 0, "no program has the pid");
}

TEST(a_definition_gives_each_argument_a_size)
{
    struct defined_probes probes = {0};
    assert_succeeds(
        definition_parse("shop.d",
                         "#include <stdint.h>\n#define X \\\n provider\n/* provider no { */ // provider\n"
                         "typedef unsigned short code_t; typedef struct { int provider; } item_t;\n"
                         "provider shop { probe idle(void); probe sold(int n, const char *, code_t,\n"
                         "unsigned char, unsigned long long, uint32_t, Oid, void (*)(int, int)) : (item_t *);"
                         "};\n#pragma D attributes Evolving/Evolving/ISA provider shop provider\n",
                         &arena, &probes));
    static const int sizes[] = {-4, 8, 2, 1, 8, 4, -8, 8};
    assert_int_equal(probes.count, 2);
    assert_int_equal(probes.items[0].arguments.count, 0);
    assert_int_equal(probes.items[1].arguments.count, COUNT_OF(sizes));
    for (size_t index = 0; index < COUNT_OF(sizes); index++)
        assert_int_equal(probes.items[1].arguments.items[index].size, sizes[index]);
}

TEST(a_bad_definition_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"BEGIN { }", "shop.d defines no provider"},
        {"provider shop {\nprobe a(int)\nprobe b(); };", "shop.d:3: expected ; before probe"},
        {"# 40 \"shop.d\"\nprovider shop { probe a(int,); };", "shop.d:40: expected a type before )"},
        {"provider shop { probe a(); probe a(int); };", "declared twice"},
        {"provider shop { probe a(int", "expected ) before the end of the file"},
        {"provider shop { probe a(x,x,x,x,x,x,x,x,x,x,x,x,x); };", "over 12 arguments"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_fails_with(definition_parse("shop.d", cases[index][0], &arena, &(struct defined_probes){0}),
                          cases[index][1]);
}

static pid_t hold(struct processes *processes, char *program)
{
    struct process *process = NULL;
    assert_succeeds(processes_launch(processes, (char *[]){program, NULL}, &process));
    return process_id(process);
}

int main(void)
{
    struct processes *processes = processes_create();
    struct kernel_image *kernel = kernel_image_create();
    python = hold(processes, "/usr/bin/python3");
    apache = hold(processes, "/usr/sbin/apache2");
    static bool has_told;
    has_told = false;
    static struct process_sets sets;
    sets = (struct process_sets){processes, .follows = &(bool){false}};
    catalog = catalog_create(&sets, kernel, (struct warner){note_warning, &warnings, false, &has_told});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_fixed_and_find_their_probes),
        cmocka_unit_test(system_calls_have_the_kernels_numbers),
        cmocka_unit_test(timers_and_counters_are_made_from_their_names),
        cmocka_unit_test(a_module_has_several_names),
        cmocka_unit_test(a_wildcard_gives_each_address_one_entry),
        cmocka_unit_test(a_function_that_is_named_gets_the_reason_for_its_omission),
        cmocka_unit_test(static_probes_have_operands_types_and_semaphores),
        cmocka_unit_test(a_mismatch_names_its_field_and_a_remedy),
        cmocka_unit_test(a_definition_gives_each_argument_a_size),
        cmocka_unit_test(a_bad_definition_is_refused_with_its_line),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    catalog_destroy(catalog);
    process_sets_free(&sets);
    kernel_image_destroy(kernel);
    processes_destroy(processes);
    return failures;
}
