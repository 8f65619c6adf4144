"""Traces programs that are drawn from seeds, and holds the output of each against its untraced run.

A seed fixes the program, and what the tracers do to it and when. It does not fix how threads are scheduled, so a replay
may need several tries.
"""

import argparse
import contextlib
import difflib
import itertools
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.own_files import use_own_c_library
from harness.process import AS_NOBODY, FATHOM, NOBODY, Failure, Process, Result, Word, run
from harness.programs import PROGRAMS, compile_program
from harness.torture_plan import BUILDS, Attach, Inspect, Plan, Trace, draw_plan
from harness.tracer import MATCHED

SOURCES = PROGRAMS / "torture"
ENGINE = re.compile(r"using (?:the )?(process engine|kernel engine|both engines)")
FIRED = re.compile(r"\bfired (\d+)$", re.MULTILINE)
BAD_END = re.compile(r"pid \d+ (exited with status|terminated by) .*")
STARTED = re.compile(r"^start (\S+)$", re.MULTILINE)


@dataclass
class Tally:
    programs: int = 0
    firings: int = 0  # a tracer that is killed reports none
    kills: int = 0
    inspections: int = 0
    engines: Counter[str] = field(default_factory=Counter)
    activities: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)

    @property
    def is_evidence(self) -> bool:
        return self.programs > 0 and self.firings > 0

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"

        return "\n".join([f"programs: {self.programs}", f"activities: {listed(self.activities)}",
                          f"attaches: {listed(self.engines)}", f"firings counted: {self.firings}",
                          f"tracers killed: {self.kills}", f"dumps and analyses: {self.inspections}",
                          f"refusals: {self.refusals.total()}",
                          *(f"{count:7} {cause}" for cause, count in self.refusals.most_common())])


def build_program(build: str) -> Path:
    others = sorted(file for file in SOURCES.glob("*.c") if file.name not in ("main.c", "library.c"))
    return compile_program(SOURCES / "main.c", *others, *BUILDS[build][0], name=f"torture-{build}")


def activity_names() -> list[str]:
    return run([build_program("pie"), "list"], check=True).lines


def without_noise(stderr: str) -> list[str]:
    """A clause that takes every first argument for a string meets many bad addresses."""
    return [line for line in stderr.splitlines() if not re.search(r"error on enabled probe|drops? on CPU|^\t|^$", line)]


class Torture:
    """Keeps the programs, Fathom and all that they write in `folder`, which is open to the user nobody."""

    def __init__(self, folder: Path, without: Sequence[str] = ()):
        self.folder, self.without, self.tally = folder, without, Tally()
        folder.chmod(0o755)
        self.fathom = shutil.copy(FATHOM, folder / "fathom")
        library = compile_program(SOURCES / "library.c", "-shared", "-fPIC", name="library.so")
        self.library = shutil.copy(library, folder)

    def command(self, plan: Plan, milliseconds: int) -> list[Word]:
        program = self.folder / f"torture-{plan.build}"
        if not program.exists():
            shutil.copy(build_program(plan.build), program)
        return [program, plan.seed, milliseconds, self.library, ",".join(self.without) or "none"]

    def try_seed(self, seed: int) -> None:
        """A difference, or a tracer that crashes or hangs, is a Failure that says how to replay it."""
        with Trial(self, draw_plan(seed)) as trial:
            try:
                trial.run()
            except Failure as failure:
                raise Failure(trial.report(failure)) from None


class Trial(contextlib.ExitStack):
    """One program's life. No tracer is cleared away before its end, since that would kill the tracer's helper too."""

    def __init__(self, torture: Torture, plan: Plan):
        super().__init__()
        self.torture, self.plan, self.tally = torture, plan, torture.tally
        self.activities: list[str] = []
        self.history: list[tuple[str, Process]] = []
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=torture.folder)))
        if plan.is_nobody:
            os.chown(self.folder, NOBODY, NOBODY)

    def start(self, command: Sequence[Word]) -> Process:
        return self.enter_context(Process([*(AS_NOBODY if self.plan.is_nobody else ()), *command], cwd=self.folder))

    def run_untraced(self, milliseconds: int) -> Result:
        program = self.start(self.torture.command(self.plan, milliseconds))
        result = program.wait()
        if result.status != 0:
            raise program.failure(f"ended with status {result.status} untraced, so the fault is the test's")
        return result

    def run(self) -> None:
        """Given no time, the program does each thing once, and prints the same."""
        expected = self.run_untraced(0)
        self.activities = STARTED.findall(expected.stdout)
        found = self.launch(self.plan.launch) if self.plan.launch else self.attach_until_it_ends()
        if found is None:
            return
        self.tally.programs += 1
        self.tally.activities.update(self.activities)
        if found != expected:
            is_steady = self.run_untraced(self.plan.milliseconds) == expected
            lines = difflib.unified_diff(expected.lines, found.lines, "untraced", "traced", n=1, lineterm="")
            raise Failure("\n".join([
                f"the traced program ended with status {found.status}" if found.status else "the output differs",
                *([] if is_steady else ["two untraced runs differ too, so the fault is the test's"]),
                *(line for number, line in enumerate(lines) if number < 10 or line.startswith("+")), found.stderr]))

    def start_fathom(self, what: str, *arguments: Word) -> Process:
        tracer = self.start([self.torture.fathom, *arguments])
        self.history.append((what, tracer))
        return tracer

    def start_trace(self, what: str, trace: Trace, *target: Word) -> Process:
        """The small buffer bounds the reports of bad addresses."""
        (self.folder / "trace").unlink(missing_ok=True)
        flags = ("-v", "-Z", "-b", "16k", "-o", "trace", *trace.options)
        return self.start_fathom(what, *flags, "-n", trace.script, *target)

    def launch(self, trace: Trace) -> Result | None:
        """Gives None if Fathom refused to start the program."""
        command = " ".join(map(str, self.torture.command(self.plan, self.plan.milliseconds)))
        tracer = self.start_trace(f"-c {trace}", trace, "-c", command)
        result = tracer.wait()
        self.judge_trace(result, ())
        if result.status != 0 and not result.stdout:
            return None
        bad_end = BAD_END.search(result.stderr)
        return Result(0, result.stdout, bad_end[0] if bad_end else "")

    def attach_until_it_ends(self) -> Result:
        target = self.start(self.torture.command(self.plan, self.plan.milliseconds))
        target.wait_for_output("ready\n")
        for step in self.plan.steps:
            time.sleep(step.pause)
            if not target.running:
                break
            if isinstance(step, Attach):
                self.attach(step, target)
            else:
                self.inspect(step, target)
        return target.wait()

    def attach(self, step: Attach, target: Process) -> None:
        tracer = self.start_trace(str(step), step.trace, "-p", target.pid)
        if step.waits_for_probes:
            tracer.wait_until(lambda: not tracer.running or MATCHED.search(tracer.stderr), "matching probes")
        for number, delay in zip(step.signals, (step.seconds, step.gap)):
            time.sleep(delay)
            tracer.signal(number)
        self.judge_trace(tracer.wait(), step.signals)

    def inspect(self, step: Inspect, target: Process) -> None:
        result = self.start_fathom(str(step), *step.command, "-p", target.pid).wait()
        if result.status == 0:
            self.tally.inspections += 1
        else:
            self.note_refusal(result)

    def judge_trace(self, result: Result, signals: Sequence[int]) -> None:
        engine, has_begun = ENGINE.search(result.stderr), MATCHED.search(result.stderr)
        if has_begun and engine:
            self.tally.engines[engine[1]] += 1
        if result.status == 0:
            output = self.folder / "trace"
            if output.exists():
                self.tally.firings += sum(map(int, FIRED.findall(output.read_text(errors="replace"))))
        elif result.status == -signal.SIGKILL and signal.SIGKILL in signals:
            self.tally.kills += 1
        elif result.status == -signal.SIGINT and signal.SIGINT in signals and not has_begun:
            pass  # it had yet to install its handler
        elif has_begun:
            raise Failure(f"the tracer ended with status {result.status} after tracing had begun")
        else:
            self.note_refusal(result)

    def note_refusal(self, result: Result) -> None:
        messages = [line for line in without_noise(result.stderr) if line.startswith("fathom: ")]
        if result.status != 1 or not messages:
            raise Failure(f"the tracer ended with status {result.status}, which is no clear refusal")
        self.tally.refusals[re.sub(r"\b0x\w+|\d+", "N", messages[-1].removeprefix("fathom: "))[:200]] += 1

    def report(self, failure: Failure) -> str:
        plan, without = self.plan, ",".join(self.torture.without)
        lines = [f"seed {plan.seed}: {str(failure).strip()}",
                 f"program: {plan.build}, for {plan.milliseconds} ms, as {'nobody' if plan.is_nobody else 'root'}",
                 f"activities: {' '.join(self.activities)}"]
        for what, tracer in self.history:
            messages = [line for line in without_noise(tracer.stderr) if " left out " not in line]
            lines += [f"tracer: {what}", *(f"    {line[:300]}" for line in messages[-6:])]
        replay = f"replay: scripts/test torture --seed {plan.seed}"
        return "\n".join([*lines, f"{replay} --without {without}" if without else replay])


@contextlib.contextmanager
def open_torture(without: Sequence[str] = ()) -> Iterator[Torture]:
    with tempfile.TemporaryDirectory(prefix="fathom-torture-") as folder:
        yield Torture(Path(folder), without)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test torture", description=__doc__)
    parser.add_argument("--seconds", type=float, help="how long to go on; by default 60, or with --seed one program")
    parser.add_argument("--seed", type=int, help="that of the first program, and the next count up; by default random")
    parser.add_argument("--repeat", action="store_true", help="give every program the same seed")
    parser.add_argument("--keep-going", action="store_true", help="go on after a failure")
    parser.add_argument("--without", type=lambda text: text.split(","), default=[], metavar="ACTIVITY,...",
                        help="leave these activities out; the others stay as they were drawn")
    arguments = parser.parse_args()
    if arguments.seed is not None and not 0 <= arguments.seed < 2**63:
        parser.error("the seed must be from 0 to 2^63 - 1")
    known = activity_names()
    for name in arguments.without:
        if name not in known:
            parser.error(f"there is no activity '{name}'; there are {', '.join(known)}")
    if arguments.seconds is None:
        arguments.seconds = 60 if arguments.seed is None or arguments.repeat else 0
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.environ.pop("DEBUGINFOD_URLS", None)
    use_own_c_library()
    first = random.randrange(10**9) if arguments.seed is None else arguments.seed
    print(f"starting at seed {first}", flush=True)
    deadline, failed = time.monotonic() + arguments.seconds, []
    with open_torture(arguments.without) as torture:
        for seed in itertools.count(first, 0 if arguments.repeat else 1):
            try:
                torture.try_seed(seed)
            except Failure as failure:
                print(failure, end="\n\n", flush=True)
                failed.append(str(seed))
            if time.monotonic() >= deadline or (failed and not arguments.keep_going):
                break
        print(torture.tally)
        if failed:
            print(f"failed seeds: {' '.join(failed)}")
        elif not torture.tally.is_evidence:
            print("nothing was tested: no probe was seen to fire")
        return 0 if torture.tally.is_evidence and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
