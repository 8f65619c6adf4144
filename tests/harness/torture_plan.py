"""Draws from a seed what the torture test does to a program. The program draws its activities from it too."""

import random
import signal
from dataclasses import dataclass

# The flags of each build of the program, and how often it is drawn.
BUILDS = {
    "pie": (("-fPIE", "-pie"), 3),
    "no-pie": (("-fno-PIE", "-no-pie", "-fno-omit-frame-pointer"), 2),
    "static": (("-static", "-DWITHOUT_DLOPEN"), 2),
    "swapcontext": (("-fPIE", "-pie", "-DWITH_SWAPCONTEXT"), 2),
}

EVERY_FUNCTION = "pid$target:::entry, pid$target:::return"
PROGRAM_AND_LIBC = "pid$target:a.out::entry, pid$target:a.out::return, pid$target:libc::entry, pid$target:libc::return"
PROGRAM = "pid$target:a.out::entry, pid$target:a.out::return"
FUNCTIONS = ("mix", "compute", "work")

# Each has its own clause, so that a bad address in one does not keep the others from running.
READINGS = {
    "copyinstr": "@lengths = sum(strlen(copyinstr(arg0)));",
    "ustack": "@stacks[ustack()] = count();",
    "execname": "@names[execname] = count();",
    "timestamp": "@latest = max(timestamp);",
    "vtimestamp": "@longest = max(vtimestamp);",
}


@dataclass(frozen=True)
class Trace:
    probes: str
    readings: tuple[str, ...]
    options: tuple[str, ...]

    @property
    def script(self) -> str:
        actions = ["@fired = count();", *(READINGS[name] for name in self.readings)]
        clauses = [f"{self.probes} {{ {action} }}" for action in actions]
        discard = "trunc(@stacks);" if "ustack" in self.readings else ""
        return "\n".join([*clauses, f'END {{ printa("fired %@d\\n", @fired); {discard} }}'])

    def __str__(self) -> str:
        return " ".join([*self.options, f"'{self.probes}' reading {', '.join(self.readings)}"])


@dataclass(frozen=True)
class Attach:
    pause: float  # seconds before it starts
    trace: Trace
    waits_for_probes: bool  # otherwise the signal can come in the middle of the attach
    seconds: float
    signals: tuple[signal.Signals, ...]  # SIGKILL after SIGINT can come in the middle of the detach
    gap: float  # seconds between the signals

    def __str__(self) -> str:
        ending = f" and {self.gap:.3f} s later ".join(number.name for number in self.signals)
        start = "matched" if self.waits_for_probes else "began"
        return f"-p {self.trace}; {ending}, {self.seconds:.3f} s after it {start}"


@dataclass(frozen=True)
class Inspect:
    pause: float
    command: tuple[str, ...]

    def __str__(self) -> str:
        return f"{' '.join(self.command)} -p"


@dataclass(frozen=True)
class Plan:
    seed: int
    build: str
    milliseconds: int
    is_nobody: bool  # the program and its tracers
    launch: Trace | None  # with -c
    steps: tuple[Attach | Inspect, ...]  # one after another, for as long as the program lives


def draw_trace(chance: random.Random, is_nobody: bool) -> Trace:
    function = chance.choice(FUNCTIONS)
    probes = chance.choice([f"pid$target:a.out:{function}:entry", f"pid$target:a.out:{function}:return",
                            PROGRAM, PROGRAM_AND_LIBC, PROGRAM_AND_LIBC, EVERY_FUNCTION])
    readings = tuple(name for name in READINGS if chance.random() < 0.7) or ("copyinstr",)
    options = chance.choices([(), ("-x", "follow"), ("-x", "engine=kernel")], [5, 3, 0 if is_nobody else 1.5])[0]
    return Trace(probes, readings, options)


def draw_step(chance: random.Random, is_nobody: bool) -> Attach | Inspect:
    pause = chance.uniform(0, 0.08)
    if chance.random() < 0.15:
        return Inspect(pause, chance.choice([("analyze",), ("dump", "-o", "core"), ("dump", "--small", "-o", "core")]))
    trace, waits = draw_trace(chance, is_nobody), chance.random() < 0.7
    signals = chance.choices([(signal.SIGINT,), (signal.SIGKILL,), (signal.SIGINT, signal.SIGKILL)], [6, 3, 1])[0]
    return Attach(pause, trace, waits, chance.uniform(0, 0.3 if waits else 0.15), signals, chance.uniform(0, 0.03))


def draw_plan(seed: int) -> Plan:
    chance = random.Random(seed)
    build = chance.choices(list(BUILDS), [weight for _, weight in BUILDS.values()])[0]
    milliseconds, is_nobody = chance.randint(1200, 2000), chance.random() < 0.25
    if chance.random() < 0.2:
        return Plan(seed, build, milliseconds, is_nobody, draw_trace(chance, is_nobody), ())
    return Plan(seed, build, milliseconds, is_nobody, None, tuple(draw_step(chance, is_nobody) for _ in range(20)))
