"""fathom analyze on crashes."""

import json
import os
import random
import shutil
import signal
import struct

import pytest

from harness.diagnosis import BUILDS, analyze, assert_agrees_with_gdb, dump, functions, kernel_core, settle
from harness.process import run

UNPROTECTED = ["-fno-stack-protector", "-fno-stack-clash-protection"]
GALLERY = {
    "null": ("null-dereference", "read address 0x8"),
    "thread-null": ("null-dereference", "read address 0x8"),
    "handler": ("null-dereference", "read address 0x8"),
    "wild": ("wild-pointer", "0x123456789008"),
    "noncanonical": ("wild-pointer", "0x6b6b6b6b6b6b6b73"),
    "read-only": ("read-only-write", "wrote to"),
    "call-null": ("bad-call", "null pointer"),
    "call-data": ("bad-call", "not code"),
    "call-noncanonical": ("bad-call", "0x6b6b6b6b6b6b6b6b"),
    "recursion": ("stack-exhaustion", "recursion"),
    "thread-recursion": ("stack-exhaustion", "recursion"),
    "huge-frame": ("stack-exhaustion", "out of stack"),
    "divide": ("division-by-zero", "by zero"),
    "divide-overflow": ("arithmetic-fault", "did not fit"),
    "assert": ("failed-assertion", "balance > 0"),
    "double-free": ("heap-corruption", "double free detected"),
    "smash": ("smashed-stack", "0x4141414141414141"),
    "smash-low": ("smashed-stack", "0x41414141"),
    "bus": ("bus-error", "memfd:empty"),
    "trap": ("illegal-instruction", "trap"),
    "abort": ("abort", "called abort()"),
    "throw": ("uncaught-exception", 'std::out_of_range ("no shelf 13")'),
    "throw-own": ("uncaught-exception", "shop::sold_out"),
    "rethrow": ("uncaught-exception", "std::out_of_range"),
    "abort-in-catch": ("abort", "while handling"),
}


@pytest.fixture
def build(compile_program):
    def compile_for(fault, *flags):
        is_cxx = "throw" in fault or "catch" in fault
        return compile_program("faults.cc" if is_cxx else "crashes.c", *UNPROTECTED, *flags)
    return compile_for


def assert_verdict(report, fault):
    verdict, words = GALLERY[fault]
    assert report["verdict"] == verdict and words in report["summary"], report["summary"]
    lost = [words.partition(",")[0] for words in report["missing"]]
    assert lost == (["the place of the first throw was lost as the exception unwound"] if fault == "rethrow" else [])


@pytest.mark.parametrize("flavour", BUILDS)
@pytest.mark.parametrize("fault", GALLERY)
def test_gallery(fathom, build, tmp_path, fault, flavour):
    program = build(fault, *BUILDS[flavour])
    whole = analyze(fathom, dump(fathom, tmp_path, "--", program, fault))
    assert_verdict(whole, fault)
    small = analyze(fathom, dump(fathom, tmp_path, "--small", "--", program, fault))
    assert_verdict(small, fault)
    assert small["signature"] == whole["signature"]


@pytest.mark.parametrize("fault", ["call-null", "call-data"])
def test_a_bad_call_is_blamed_on_its_caller(fathom, build, tmp_path, fault):
    assert ", in call_at (crashes.c:" in analyze(fathom, dump(fathom, tmp_path, "--", build(fault), fault))["summary"]


@pytest.mark.parametrize("fault", GALLERY)
def test_the_kernels_cores(fathom, build, tmp_path, fault):
    core = kernel_core(tmp_path, build(fault), fault)
    if not core:
        pytest.skip("this machine's core_pattern or limits send cores elsewhere")
    assert_verdict(analyze(fathom, core), fault)


@pytest.mark.parametrize("fault", ["thread-null", "read-only", "thread-recursion", "call-data", "assert", "throw"])
def test_gdbs_cores(fathom, build, tmp_path, fault):
    core = tmp_path / "core"
    run(["gdb", "-nx", "-batch", "-ex", "run", "-ex", f"gcore {core}", "--args", build(fault), fault], check=True)
    assert_verdict(analyze(fathom, core), fault)


@pytest.mark.parametrize("fault", ["null", "assert", "double-free", "recursion"])
def test_static_and_stripped(fathom, build, tmp_path, fault):
    assert_verdict(analyze(fathom, dump(fathom, tmp_path, "--", build(fault, "-static", "-s"), fault)), fault)


@pytest.mark.parametrize("flavour", BUILDS)
@pytest.mark.parametrize("fault", ["thread-null", "handler", "call-null", "recursion", "double-free", "throw"])
def test_stacks_agree_with_gdb(fathom, build, tmp_path, fault, flavour):
    program = build(fault, *BUILDS[flavour])
    core = dump(fathom, tmp_path, "--", program, fault)
    assert_agrees_with_gdb(analyze(fathom, core), program, core)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_evidence(fathom, compile_program, tmp_path, compiler):
    core = dump(fathom, tmp_path, "--", compile_program("crashes.c", compiler=compiler), "null")
    lines = fathom.run("analyze", core, check=True).lines
    assert lines[0].startswith("Null dereference: ") and "in price_of (crashes.c:" in lines[0]
    marked = [line for line in lines if line.startswith("=>")]
    assert "= order->price;" in marked[0] and "8(%rdi)" in marked[1]
    assert any("price_of(order=0x0)" in line and "[inlined]" in line for line in lines)
    assert any("total(order=0x0" in line and "count=3" in line for line in lines)
    assert any("rdi 0000000000000000" in line for line in lines)


def test_recursion_is_folded(fathom, build, tmp_path):
    text = fathom.run("analyze", dump(fathom, tmp_path, "--", build("", "-O0"), "recursion"), check=True).stdout
    assert "the 2 frames above repeat" in text and " main(" in text and len(text.splitlines()) < 70


def test_signatures_tell_bugs_apart(fathom, build, tmp_path):
    faults = ["null", "thread-null", "wild", "assert"]
    assert len({analyze(fathom, dump(fathom, tmp_path, "--", build(""), fault))["signature"] for fault in faults}) == 4


def test_faults_in_one_function_differ(fathom, compile_program, tmp_path):
    program = compile_program("one_function.c")
    read, write = (analyze(fathom, dump(fathom, tmp_path, "--", program, *words)) for words in ([], ["write"]))
    assert read["verdict"] == write["verdict"] == "null-dereference" and read["signature"] != write["signature"]


def test_a_thread_that_a_watchdog_aborts_did_not_call_abort(fathom, spawn, compile_program, tmp_path):
    target = settle(spawn(compile_program("one_function.c"), "watch", "dog"))
    watcher = spawn(fathom.path, "dump", "--on", "crash", "-o", tmp_path / "core", "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    settle(target).send()
    watcher.wait()
    assert "was sent SIGABRT by its own process, in sleep_for_ever" in analyze(fathom, tmp_path / "core")["summary"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-fstack-protector-all"]])
def test_a_smashed_stack_is_rebuilt_as_a_guess(fathom, build, tmp_path, flags):
    report = analyze(fathom, dump(fathom, tmp_path, "--", build("", *flags), "smash"))
    stack = report["stacks"][0]
    guessed = [frame["function"] for frame in stack["frames"] if frame["guess"] and not frame["inlined"]]
    assert report["verdict"] == "smashed-stack" and not stack["complete"]
    assert "copy_name" in functions(stack) and guessed[:2] == ["serve", "smash"] and "main" in guessed


@pytest.mark.parametrize("options", [[], ["-X", "faulthandler"]])
def test_python(fathom, tmp_path, options):
    core = dump(fathom, tmp_path, "--", "/usr/bin/python3", *options, "-c", "import ctypes; ctypes.string_at(0)")
    report = analyze(fathom, core)
    assert report["verdict"] == "null-dereference" and report["crash"]["handled"] == bool(options)
    assert {"ffi_call", "Py_BytesMain"} <= set(functions(report["stacks"][0]))
    assert_agrees_with_gdb(report, "/usr/bin/python3", core)


def test_a_signal_from_outside_is_no_bug(fathom, build, spawn, tmp_path):
    target = settle(spawn(build(""), "null", "wait"))
    watcher = spawn(fathom.path, "dump", "--on", "crash", "-o", tmp_path / "core", "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    target.signal(signal.SIGABRT)
    assert watcher.wait().status == 0
    assert f"was sent SIGABRT by process {os.getpid()}" in analyze(fathom, tmp_path / "core")["summary"]


def module(report, name):
    return next(each for each in report["modules"] if each["name"] == name)


def test_missing_and_replaced_programs_and_the_sysroot(fathom, build, tmp_path):
    program = tmp_path / "shop"
    shutil.copy(build(""), program)
    core = dump(fathom, tmp_path, "--", program, "null")
    assert module(analyze(fathom, core), "shop")["build_id"] in run(["readelf", "-n", program]).stdout
    kept = tmp_path / "root" / program.relative_to("/")
    kept.parent.mkdir(parents=True)
    program.rename(kept)
    for state, words in ("missing", "No such file"), ("differs", "is not the file that the process had loaded"):
        result = fathom.run("analyze", "--json", core, check=True)
        report = json.loads(result.stdout)
        assert words in result.stderr and "--sysroot" in result.stderr
        assert module(report, "shop")["file"] == state and report["verdict"] == "null-dereference"
        assert report["stacks"][0]["frames"][0]["function"] is None
        shutil.copy(build("", "-O0"), program)
    report = analyze(fathom, "--sysroot", tmp_path / "root", core)
    assert module(report, "shop")["file"] == "matches" and "price_of" in report["summary"]


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_debug_file_is_used_only_if_it_matches(fathom, build, tmp_path, flags):
    program, debug = tmp_path / "shop", tmp_path / "shop.debug"
    run(["objcopy", "--only-keep-debug", build("", *flags), debug], check=True)
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", build("", *flags), program], check=True)
    core = dump(fathom, tmp_path, "--", program, "null")
    good = analyze(fathom, core)
    assert module(good, "shop")["debug"] == "matches" and "price_of (crashes.c" in good["summary"]
    run(["objcopy", "--only-keep-debug", build("", "-O0", *flags), debug], check=True)
    bad = analyze(fathom, core)
    assert module(bad, "shop")["debug"] == "differs" and "crashes.c" not in bad["summary"]
    assert "does not match" in bad["missing"][0] and bad["signature"] == good["signature"]


def test_a_debug_file_is_found_by_build_id(fathom, build, tmp_path):
    run(["objcopy", "--strip-all", build(""), tmp_path / "shop"], check=True)
    core = dump(fathom, tmp_path, "--", tmp_path / "shop", "null")
    identity = module(analyze(fathom, core), "shop")["build_id"]
    debug = tmp_path / f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    debug.parent.mkdir(parents=True)
    shutil.copy(build(""), debug)
    assert "price_of" in analyze(fathom, "--sysroot", tmp_path / "root", core)["summary"]


def test_a_truncated_core_gives_what_it_has(fathom, build, tmp_path):
    core = dump(fathom, tmp_path, "--", build(""), "null")
    os.truncate(core, core.stat().st_size // 4)
    report = analyze(fathom, core)
    assert report["verdict"] == "null-dereference" and "price_of" in report["summary"]
    assert "is truncated" in report["missing"][0] and "lacks the stack of 1" in report["missing"][1]
    os.truncate(core, 200)
    result = fathom.run("analyze", core)
    assert result.status == 1 and "is truncated" in result.stderr


def test_files_that_are_no_cores_of_ours(fathom, build, tmp_path):
    arm = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HH", 4, 183) + bytes(44)
    for contents, words in [(b"", "is empty"), (b"hello\n", "no ELF header"), (b"\x1f\x8b\x08", "gzip -d"),
                            (build("").read_bytes(), "it is a program"), (arm, "another architecture (AArch64)")]:
        (tmp_path / "file").write_bytes(contents)
        result = fathom.run("analyze", tmp_path / "file")
        assert result.status == 1 and words in result.stderr and not result.stdout
    assert "not a regular file" in fathom.run("analyze", tmp_path).stderr
    assert "No such file" in fathom.run("analyze", tmp_path / "absent").stderr


def test_a_damaged_core_never_crashes_the_analysis(fathom, build, tmp_path):
    core = dump(fathom, tmp_path, "--small", "--", build("", "-static", "-s"), "thread-null")
    whole, chance = core.read_bytes(), random.Random(1)
    for _ in range(int(os.environ.get("FATHOM_DAMAGE_ROUNDS", 150))):
        damaged = bytearray(whole)
        for _ in range(chance.choice([3, 30, 300])):
            damaged[chance.randrange(chance.choice([4096, 24000, len(whole)]))] = chance.choice([0, 1, 0x7f, 0xff])
        core.write_bytes(damaged)
        result = fathom.run("analyze", "--json", core)
        assert result.status in (0, 1) and (result.stderr if result.status else json.loads(result.stdout)), result


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,noseparate-code"]], ids=["apart", "together"])
def test_a_file_is_no_mismatch_for_lack_of_a_build_id(fathom, build, tmp_path, flags):
    program, whole = tmp_path / "shop", build("", "-Wl,--build-id=none", *flags)
    run(["strip", whole, "-o", program], check=True)
    core = dump(fathom, tmp_path, "--", program, "null")
    program.unlink()  # its process may not have gone yet
    shutil.copy(whole, program)
    report = analyze(fathom, core)
    assert module(report, "shop")["file"] == "unverified" and "price_of (crashes.c" in report["summary"]
    shutil.copy(build("", "-Wl,--build-id=none", "-O0", *flags), program)
    assert module(analyze(fathom, core), "shop")["file"] == "differs"


@pytest.mark.parametrize("kept", [0, 64 + 13 * 56], ids=["nothing", "headers"])
def test_nor_when_the_core_has_zeros_in_its_place(fathom, build, tmp_path, kept):
    core = dump(fathom, tmp_path, "--small", "--", build(""), "null")
    page, contents = build("").read_bytes()[:4096], core.read_bytes()
    assert page in contents
    core.write_bytes(contents.replace(page, page[:kept].ljust(4096, b"\0")))
    report = analyze(fathom, core)
    assert module(report, "crashes")["file"] == "unverified" and "price_of" in report["summary"]
