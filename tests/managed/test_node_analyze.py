"""fathom analyze on Node, live and from cores."""

import os
import re
import struct

import pytest

from harness import ROOT
from harness.diagnosis import analyze, dump, functions, kernel_core, settle
from harness.nodes import GALLERY, VERSIONS, account_in, in_container, inner_id, node_of
from harness.process import run


def place_of(function, comment):
    line = next(number for number, line in enumerate(GALLERY.read_text().splitlines(), 1)
                if line.endswith(f"// {comment}"))
    return f"{function} (gallery.js:{line})"


@pytest.fixture(params=VERSIONS)
def node(request):
    return node_of(request.param)


@pytest.fixture
def reports(fathom, tmp_path):
    def on(target):
        return [analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))]
    return on


@pytest.fixture
def crash(fathom, tmp_path, node):
    def of(*words):
        return analyze(fathom, dump(fathom, tmp_path, "--small", "--", node, *words))
    return of


def main_thread(report):
    return next(thread for thread in report["threads"] if thread["id"] == thread["process"])


def script_frames(report):
    return [frame for stack in report["stacks"] for frame in stack["frames"] if frame["managed"]]


def hold_account(report, target):
    ours = [f"{frame['function']} at {frame['file']}:{frame['line']}" for frame in script_frames(report)]
    assert ours == account_in(target.stdout.splitlines()[0])
    assert report["missing"] == [] and not any(frame["guess"] for each in report["stacks"] for frame in each["frames"])


@pytest.mark.parametrize("case", ["tiers", "given_up", "tiers_in_worker"])
def test_frames_are_those_that_v8_tells(reports, spawn, node, case):
    target = settle(spawn(node, GALLERY, case))
    has_maglev = run([node, "-p", "process.config.variables.v8_enable_maglev"]).stdout == "1\n"
    for report in reports(target):
        hold_account(report, target)
        assert [frame["function"] for frame in script_frames(report) if frame["inlined"]] == [
            "innermost", "inlined", "small"][:2 + has_maglev]
        names = functions(next(stack for stack in report["stacks"] if "Größe" in functions(stack)))
        assert names[names.index("Größe") - 1] == "Builtins_ArrayMap" and names[-1] in ("_start", "clone3")


def test_in_a_container(fathom, spawn, tmp_path, node):
    starter = settle(spawn(*in_container(tmp_path, node), GALLERY, "tiers"))
    report = analyze(fathom, "-p", inner_id(starter))
    hold_account(report, starter)
    assert report["verdict"] == "blocked" and "Builtins_ArrayMap" in functions(report["stacks"][0])


def test_a_hot_function(reports, spawn, node):
    target = spawn(node, GALLERY, "hot")
    target.wait_for_output("ready")
    for report in reports(target):
        assert report["verdict"] == "healthy" and main_thread(report)["place"].startswith("hot (gallery.js")


@pytest.mark.parametrize("case", ["idle", "sleep"])
def test_an_idle_server_is_healthy(reports, spawn, node, case):
    for report in reports(settle(spawn(node, GALLERY, case))):
        assert report["verdict"] == "healthy", report["summary"]


@pytest.mark.parametrize("case, verdict", [("stuck", "blocked"), ("both_stuck", "blocked"),
                                           ("worker_stuck", "unknown")])
def test_a_wait_that_has_no_owner(reports, spawn, node, case, verdict):
    """If any thread can still run JavaScript, it may yet notify."""
    for report in reports(settle(spawn(node, GALLERY, case))):
        waiter = next(thread for thread in report["threads"] if thread["place"] == place_of("stuck", "waiting"))
        assert report["verdict"] == verdict and "waits for Atomics.notify() on item" in report["summary"]
        assert waiter["object"].startswith("Atomics.notify() on item 2 of") and waiter["owners"] == []


def hold_refusal(report):
    assert report["verdict"] == "unhandled-exception"
    assert report["summary"].endswith(
        f'did not catch OrderError with "order 7 was refused", in {place_of("refuse", "throwing")}.')
    error, cause = report["crash"]["exceptions"]
    assert (error["type"], cause["type"], cause["message"]) == ("OrderError", "TypeError", "no such \N{SHARK}")
    assert f"refuse (gallery.js:{cause['frames'][0]['line']})" == place_of("refuse", "causing")


@pytest.mark.parametrize("words", ["uncaught", "rejected", "logged", "--abort-on-uncaught-exception uncaught",
                                   "--abort-on-uncaught-exception rejected"])
def test_an_exception_that_is_not_caught(crash, words):
    *flags, case = words.split()
    hold_refusal(crash(*flags, GALLERY, case))


def test_an_exception_of_a_worker(crash):
    assert crash(GALLERY, "uncaught_in_worker")["summary"].endswith(
        f'with "order 7 was refused", in {place_of("refuse", "throwing")}.')


def test_a_thrown_exception_is_chosen_by_its_type(fathom, tmp_path, node):
    """It is never unhandled, and a SyntaxError comes first."""
    core = dump(fathom, tmp_path, "--small", "--on", "exception=OrderError", "--", node, GALLERY, "caught")
    report = analyze(fathom, core)
    assert report["verdict"] == "thrown-exception" and script_frames(report)[0]["function"] == "refuse"
    assert report["summary"].endswith(f'OrderError with "order 7 was refused", in {place_of("refuse", "throwing")}.')


def test_any_value_can_be_thrown(crash):
    assert 'did not catch a string with "only words"' in crash(GALLERY, "text")["summary"]


def test_an_exception_in_a_module_of_a_process_that_runs(fathom, spawn, tmp_path, node):
    (tmp_path / "a b.mjs").write_text("console.log('ready');\r\nprocess.stdin.once('data', function late() {\r\n"
                                      "  null.field;\r\n});\r\n")
    target = settle(spawn(node, tmp_path / "a b.mjs"))
    watcher = fathom.start("dump", "--on", "crash", "--small", "-o", tmp_path / "core", "-p", target.pid, ready="")
    watcher.wait_until(lambda: "watching" in watcher.stderr, "starting")
    target.send()
    assert watcher.wait().status == 0 and target.wait().status == 1
    report = analyze(fathom, tmp_path / "core")
    assert re.search(r"did not catch TypeError with .*'field'.*late \(a b.mjs:3\)", report["summary"])
    assert report["crash"]["exceptions"][0]["frames"][0]["file"] == str(tmp_path / "a b.mjs")


def test_a_core_of_the_kernel(fathom, tmp_path, node):
    core = kernel_core(tmp_path, node, "--abort-on-uncaught-exception", GALLERY, "uncaught")
    if not core:
        pytest.skip("this machine sends cores elsewhere")
    report = analyze(fathom, core)
    core.unlink()
    hold_refusal(report)
    assert script_frames(report)[0]["function"] == "refuse"


def test_a_fault_in_an_addon_has_its_caller(crash, compile_program):
    report = crash(GALLERY, "fault", compile_program("node/addon.c", "-shared", "-fPIC", name="addon.node"))
    assert report["verdict"] == "null-dereference" and "in store_nowhere (addon.c:" in report["summary"]
    assert report["summary"].endswith(f"called from Node's {place_of('fault', 'faulting')}.")


def test_the_heap_is_exhausted(crash):
    report = crash("--max-old-space-size=16", "--max-semi-space-size=1", GALLERY, "exhaust")
    assert report["verdict"] == "heap-exhaustion" and "in exhaust (gallery.js" in report["summary"]


@pytest.mark.parametrize("flags", [[], ["--stack-size=100000"]])
def test_the_stack_overflows(crash, flags):
    """With the flag, the kernel's limit comes before V8's."""
    report = crash(*flags, GALLERY, "overflow")
    assert report["verdict"] == "stack-exhaustion" and " recurse (gallery.js" in report["summary"]


@pytest.mark.parametrize("case, status, output", [("traps", 0, "memory access out of bounds\n"), ("survived", 3, "")])
def test_what_is_handled_is_no_crash(fathom, tmp_path, node, case, status, output):
    result = fathom.run("dump", "-o", tmp_path / "core", "--", node, GALLERY, case)
    assert f"exited with status {status} before there was cause" in result.stderr and result.stdout == output


def test_the_tables_of_opcodes_are_the_builds_own(node):
    library = next(node.parent.parent.glob("lib/libnode.so.*"))
    symbols = run(["sh", "-c", 'nm -S "$0" | grep -E "kBytecodeSizesE$|OpcodeEE6counts$"', library], check=True).rows
    with library.open("rb") as file:  # its constants lie at their own addresses
        sizes, counts = (os.pread(file.fileno(), int(size, 16), int(address, 16)) for address, size, *_ in symbols)
    third = len(sizes) // 3
    tables = [sizes[:third], [wide - size for size, wide in zip(sizes[:third], sizes[third:])]]
    tables += [struct.unpack(f"{len(counts) // 4}i", counts)] if "=20" not in str(node) else []
    source = re.sub(r'"\s+"', "", (ROOT / "src/managed/node/layout.c").read_text())
    assert all(f'"{"".join(map(str, table))}"' in source for table in tables)


if os.environ.get("FATHOM_TEST_FULL"):
    def test_a_build_that_is_stripped(fathom, spawn, tmp_path, node):
        library = next(node.parent.parent.glob("lib/libnode.so.*"))
        run(["strip", "-o", tmp_path / library.name, library], check=True)
        loading = {"LD_LIBRARY_PATH": str(library.parent), "LD_PRELOAD": str(tmp_path / library.name)}
        target = settle(spawn(node, GALLERY, "tiers", env=loading))
        report = analyze(fathom, "-p", target.pid)
        hold_account(report, target)
        assert report["verdict"] in ("blocked", "unknown") and "Atomics.notify()" in report["summary"]
        assert "Builtins_ArrayMap" not in functions(report["stacks"][0])

    def test_a_version_that_is_not_known_is_named(fathom, spawn):
        report = analyze(fathom, "-p", settle(spawn(node_of("18"), GALLERY, "stuck")).pid)
        assert report["verdict"] == "unknown" and "the layout of Node 18 (V8 10.2." in report["missing"][0]
        assert not script_frames(report) and "v8::internal::Builtin_AtomicsWait" in functions(report["stacks"][0])
