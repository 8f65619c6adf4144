"""Static probes: Debian's python3, <sys/sdt.h>, and programs built through -h and -G."""

import pytest

from harness.process import run
from harness.pythons import HAS_FUNCTION_PROBES, NO_FUNCTION_PROBES

DEFINITION = """
#include <stdint.h>
/* A shop. */
typedef unsigned short aisle_t;
provider shop2 {
    probe opened();
    probe item__sold(char *name, int change, aisle_t aisle, unsigned char flags) : (string, int);
    probe dozen(int, int, int, int, int, int, int, int, int, int, int, int64_t);
};
#pragma D attributes Evolving/Evolving/ISA provider shop2 provider
"""
SHOP = """
#include <stdio.h>
#include "shop.h"
#include "shop.h"

int main(int count, char **arguments)
{
    char name[] = "tea";
    (void)arguments;
    SHOP2_OPENED();
    do {
        SHOP2_ITEM_SOLD(name, -count, 65535, 200 + count);
        SHOP2_DOZEN(1, count + 1, 3, count + 3, 5, 6, 7, 8, 9, 10, count + 10, -12000000000);
        printf("enabled %d%d\\n", (int)SHOP2_ITEM_SOLD_ENABLED(), (int)SHOP2_OPENED_ENABLED());
        fflush(stdout);
    } while (count > 1 && getchar() != EOF);
    SHOP2_OPENED();
    return 0;
}
"""
SOLD = 'shop2$target:::item-sold { printf("%s %s %d %d %d\\n", probefunc, copyinstr(arg0), args[1], args[2], arg3); }'


@pytest.fixture
def workshop(tmp_path):
    (tmp_path / "shop.d").write_text(DEFINITION)
    (tmp_path / "main.c").write_text(SHOP)
    return tmp_path


@pytest.fixture
def build(fathom, workshop):
    def steps(compiler="gcc", *flags):
        strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wl,--fatal-warnings"]
        fathom.run("-h", "-s", "shop.d", cwd=workshop, check=True)
        run([compiler, *strict[:-1], *flags, "-c", "main.c"], cwd=workshop, check=True)
        fathom.run("-G", "-s", "shop.d", "main.o", cwd=workshop, check=True)
        run([compiler, *strict, *flags, "main.o", "shop.o", "-o", "shop"], cwd=workshop, check=True)
        return workshop / "shop"
    return steps


@pytest.mark.parametrize("command", ["gcc -O0 -std=gnu99", "gcc -O2", "gcc -O2 -flto", "gcc -O2 -static", "g++ -O2",
                                     "clang -O2"])
def test_a_program_built_with_h_and_g(fathom, build, command):
    program = build(*command.split())
    assert run([program], check=True).lines == ["enabled 00"]
    assert sorted(fathom.trace(SOLD, "-c", program).lines) == ["enabled 10", "main tea -1 65535 201"]


def test_twelve_arguments_in_a_stripped_program(fathom, build):
    arguments = ", ".join(f"args[{index}]" for index in range(12))
    result = fathom.trace(f'shop2$target:::dozen {{ printf("{"%d " * 12}\\n", {arguments}); }}',
                          "-c", build("gcc", "-O2", "-s"))
    assert "1 2 3 4 5 6 7 8 9 10 11 -12000000000" in result.lines


def test_a_probe_with_two_sites_is_one_probe(fathom, build):
    result = fathom.run("-n", "shop2$target:::opened { @ = count(); }", "-c", build(), check=True)
    assert "matched 1 probe" in result.stderr
    assert result.lines[-1] == "2"


@pytest.mark.parametrize("engine, ending", [("kernel", 2), ("kernel", 9), ("process", 2)])
def test_the_semaphore_is_up_only_while_traced(fathom, build, spawn, engine, ending):
    target = spawn(build(), "loop")
    target.wait_for_output("enabled 00\n")
    tracer = fathom.start("-x", f"engine={engine}", "-n", SOLD, "-p", target.pid)
    target.send()
    target.wait_for_output("enabled 10\n")
    tracer.stop(ending)
    target.wait_until(lambda: target.send() or target.stdout.endswith("enabled 00\n"), "seeing the probe go off")


def test_the_object_serves_a_program_that_uses_sdt_h(fathom, workshop):
    (workshop / "other.c").write_text("""
        #define _SDT_HAS_SEMAPHORES 1
        #include <sys/sdt.h>
        extern volatile unsigned short shop2_opened_semaphore;
        int stock[4] = {5, -6, 7, 8};
        int main(int count, char **arguments)
        {
            if (shop2_opened_semaphore)
                DTRACE_PROBE3(shop2, opened, stock[1], stock[count + 1], arguments[0][0]);
        }
    """)
    fathom.run("-G", "-s", "shop.d", "-fPIC", "-DPIC", "-o", "probes.o", cwd=workshop, check=True)
    run(["gcc", "-O2", "other.c", "probes.o", "-o", "other"], cwd=workshop, check=True)
    result = fathom.trace('shop2$target:::opened { printf("%d %d %c", arg0, arg1, arg2); }', "-c", workshop / "other")
    assert result.lines == ["-6 7 /"]


def test_a_note_follows_code_that_was_moved_after_linking(fathom, build, workshop):
    program = build("gcc", "-O2")
    run(["objcopy", "--dump-section", ".note.stapsdt=notes", program], cwd=workshop, check=True)
    notes = bytearray((workshop / "notes").read_bytes())
    start = 0
    while start < len(notes):
        for field in range(start + 20, start + 44, 8):
            notes[field:field + 8] = (int.from_bytes(notes[field:field + 8], "little") + 0x7000).to_bytes(8, "little")
        start += 20 + (int.from_bytes(notes[start + 4:start + 8], "little") + 3) // 4 * 4
    (workshop / "notes").write_bytes(notes)
    run(["objcopy", "--update-section", ".note.stapsdt=notes", program], cwd=workshop, check=True)
    assert sorted(fathom.trace(SOLD, "-c", program).lines) == ["enabled 10", "main tea -1 65535 201"]


@pytest.mark.skipif(not HAS_FUNCTION_PROBES, reason=NO_FUNCTION_PROBES)
@pytest.mark.parametrize("engine", ["process", "kernel"])
@pytest.mark.parametrize("beside", ["", "python$target:::line {}"])
def test_python_function_entries(fathom, tmp_path, engine, beside):
    script = tmp_path / "greet.py"
    script.write_text("def greet():\n    pass\n\n\nfor _ in range(7):\n    greet()\n")
    result = fathom.trace(beside + ' python$target:::function-* /copyinstr(arg1) == "greet"/'
                          '{ @[probename, basename(copyinstr(arg0)), args[2]] = count(); }',
                          "-x", f"engine={engine}", "-c", f"/usr/bin/python3 -S {script}")
    assert sorted(result.rows) == [["function-entry", "greet.py", "1", "7"], ["function-return", "greet.py", "2", "7"]]


@pytest.mark.parametrize("arguments, words", [
    (("-h", "-s", "broken.d"), "broken.d:2: expected ) before ;"),
    (("-G", "-s", "shop.d", "absent.o"), "cannot read absent.o"),
    (("-G", "-s", "shop.d", "-o", "main.c", "main.c"), "would replace the input"),
    (("-h", "-s", "shop.d", "-o", "no/such/shop.h"), "cannot create no/such/shop.h"),
])
def test_a_failure_writes_nothing(fathom, workshop, arguments, words):
    (workshop / "broken.d").write_text("provider shop {\nprobe opened(int;\n};\n")
    before = {file: file.read_bytes() for file in workshop.iterdir()}
    result = fathom.run(*arguments, cwd=workshop)
    assert result.status == 1
    assert words in result.stderr
    assert {file: file.read_bytes() for file in workshop.iterdir()} == before


def test_an_argument_that_cannot_be_read_is_a_fault_only_where_it_is_used(fathom, tmp_path):
    (tmp_path / "main.c").write_text('#include <sys/sdt.h>\nint main(void) {\n'
                                     '    __asm__(STAP_PROBE_ASM(shop, weighed, 8@%xmm0 4@$5)); return 0; }\n')
    run(["gcc", "main.c"], cwd=tmp_path, check=True)
    lost, known = (fathom.run("-qn", f'shop$target:::weighed {{ printf("got %d", {argument}); }}', "-c",
                              tmp_path / "a.out", check=True) for argument in ("arg0", "arg1"))
    assert "got" not in lost.stdout and "while reading its arguments" in lost.stderr
    assert known.lines == ["got 5"] and "only arg0, which is at 8@%xmm0" in known.stderr
