"""the time that `fathom truss` adds to a command, beside strace"""

import re
import tempfile
from pathlib import Path

from benchmarks.measure import cost_of, expect, interleave, judge, show
from harness.process import FATHOM, Failure, Word

GOAL = 1 / 20


def seconds_under(tracer: list[Word], command: list[Word], log: Path, call: str, times: int) -> float:
    """From the tracer's start to its exit, with every call decoded and written to a file."""
    seconds = cost_of([*tracer, "-o", log, *(["--"] if tracer[0] == FATHOM else []), *command]).seconds
    text = log.read_text()
    if "lost" in text:
        raise Failure("calls were lost")
    expect(f"{tracer[0]}'s {call}", len(re.findall(rf"^{call}.* = \d+$", text, re.MULTILINE)), times)
    log.unlink()
    return seconds


def compare_on(title: str, command: list[Word], call: str, times: int, log: Path, rounds: int) -> None:
    print(f"  {title}")
    alone, ours, theirs = interleave(rounds, lambda: cost_of(command).seconds,
                                     lambda: seconds_under([FATHOM, "truss"], command, log, call, times),
                                     lambda: seconds_under(["strace"], command, log, call, times))
    untraced, with_fathom, with_strace = (show(label, [seconds * 1e3 for seconds in column], "ms") for label, column in
                                          (("untraced", alone), ("Fathom", ours), ("strace", theirs)))
    judge("added time, ratio", (with_fathom - untraced) / (with_strace - untraced), GOAL)


def run(quick: bool) -> None:
    blocks, files, passes, rounds = (5000, 100, 10, 1) if quick else (500000, 2000, 250, 3)
    with tempfile.TemporaryDirectory() as name:
        log, folder = Path(name, "log"), Path(name, "files")
        folder.mkdir()
        for index in range(files):
            (folder / f"file{index}").touch()
        show("`true`, from start to exit", [cost_of([FATHOM, "truss", "-o", log, "--", "true"]).seconds * 1e3
                                            for _ in range(rounds)], "ms")
        compare_on(f"dd copies {blocks:,} blocks of 512 bytes",
                   ["dd", "if=/dev/zero", "of=/dev/null", f"count={blocks}", "status=none"], r"write\(1,", blocks, log,
                   rounds)
        compare_on(f"find looks at {files * passes:,} files", ["find", *[folder] * passes, "-size", "+100"],
                   r'newfstatat\(\d+, "file', files * passes, log, rounds)
