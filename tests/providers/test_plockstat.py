"""The plockstat provider, on each C library and both engines."""

import collections
import errno
import os

import pytest

from harness.libraries import LIBRARIES, compile_for

LOCKS = "plain recursive checked spinning inheriting standard shared".split()
EVENTS = r"""plockstat$target:::*-error, plockstat$target:::*-acquire /0/ {}
             plockstat$target::: /tid == pid/ { printf("%s %d %d %d\n", probename, arg0, arg1, arg2); }"""


def histories(result):
    """The events of each of the program's own locks, with their arguments."""
    start = next(int(row[1]) for row in result.rows if row[0] == "locks")
    events = collections.defaultdict(list)
    for name, lock, *rest in result.rows:
        if name != "locks" and 0 <= int(lock) - start < 64 * len(LOCKS):
            events[LOCKS[(int(lock) - start) // 64]].append(" ".join([name.split("-")[1], *rest]))
    return dict(events)


def expected(library):
    """musl spins for every mutex but one that inherits priorities, and glibc only for an adaptive one."""
    spins = ["spin 0 0", "spun 0 0"]
    usual = spins if library == "musl" else []
    waits = ["block 0 0", "blocked 1 0", "acquire 0 0", "release 0 0"]
    return {
        "recursive": ["acquire 0 0", "acquire 1 0", "release 1 0", "release 0 0"],
        "checked": ["acquire 0 0", *usual, f"error {errno.EDEADLK} 0", "release 0 0", "acquire 0 0", "release 0 0"],
        "standard": ["acquire 0 0", "release 0 0"],
        "plain": [*usual, "block 0 0", "blocked 0 0", f"error {errno.ETIMEDOUT} 0", *usual, *waits],
        "spinning": [*spins, *waits],
        "inheriting": waits,
        "shared": ["acquire 1 0", "release 1 0", "block 1 0", "blocked 1 0", f"error 1 {errno.ETIMEDOUT}",
                   "block 0 0", "blocked 0 1", "acquire 0 0", "release 0 0"],
    }


def builds():
    """FATHOM_TEST_FULL asks for every library, linking and engine."""
    if os.environ.get("FATHOM_TEST_FULL"):
        return [(library, linking, engine) for library in LIBRARIES for linking in ("-pie", "-static")
                for engine in ("process", "kernel")]
    return [("bookworm", "-pie", "process"), ("bookworm", "-static", "kernel"), ("unstable", "-pie", "process"),
            ("musl", "-pie", "kernel"), ("musl", "-static", "process")]


@pytest.mark.parametrize("library, linking, engine", builds())
def test_each_use_of_a_lock(fathom, library, linking, engine):
    result = fathom.trace(EVENTS, "-x", f"engine={engine}", "-c", compile_for(library, "lock_uses.c", linking))
    assert (histories(result), result.stderr) == (expected(library), "")


@pytest.mark.guest(programs=["lock_uses.c"])
def test_each_use_of_a_lock_under_older_uprobes(fathom, compile_program):
    result = fathom.trace(EVENTS, "-x", "engine=kernel", "-c", compile_program("lock_uses.c"))
    assert histories(result) == expected("bookworm")


@pytest.mark.parametrize("library", ["bookworm", "musl"])
def test_threads_that_contend_lose_no_event(fathom, library):
    result = fathom.trace("plockstat$target::: /tid != pid && arg0 % 512 == 0/ { @[probename] = count(); }",
                          "-c", f"{compile_for(library, 'lock_uses.c', '-pie')} 50000")
    counts = collections.Counter({name: int(count) for name, count in result.rows})
    assert counts["mutex-acquire"] == counts["mutex-release"] == 200000 and not result.stderr
    assert (counts["mutex-block"], counts["mutex-spin"]) == (counts["mutex-blocked"], counts["mutex-spun"])


def test_a_stack_leads_to_the_caller(fathom, compile_program):
    output = fathom.trace("plockstat*:::mutex-block { @[ustack()] = count(); }",
                          "-c", compile_program("lock_uses.c", "-O0")).stdout
    assert "`contend+" in output and "`main+" in output


def test_a_program_without_symbols_is_refused_with_the_cause(fathom, compile_program):
    result = fathom.run("-n", "plockstat$target:::", "-c", compile_program("lock_uses.c", "-static", "-s"))
    assert result.status == 1 and "static program without symbols" in result.stderr
