"""1,000 attaches of the process engine to one loaded program, and 200 kills of the tracer"""

import re
from pathlib import Path

from benchmarks.measure import expect
from harness import endurance


def address_space(pid: int) -> str:
    return re.sub(r"\s+", " ", Path(f"/proc/{pid}/status").read_text().partition("VmSize:")[2].partition("\n")[0])


def run(quick: bool) -> None:
    cycles, kills = (20, 10) if quick else (1000, 200)
    with endurance.steady_load() as target:
        endurance.cycle(target)
        code, before = endurance.code_of(target.pid), address_space(target.pid)
        for _ in range(cycles):
            endurance.cycle(target)
        expect("files whose code is as it was", sum(endurance.code_of(target.pid)[name] == code[name] for name in code),
               len(code))
        print(f"  {cycles:,} cycles: address space{before} before,{address_space(target.pid)} after", flush=True)
        endurance.kill_at_random(target, kills, seed=2)
        endurance.cycle(target)
        expect("mappings left in the process", endurance.leftovers(target.pid), 0)
        print(f"  {kills} kills: the program kept working, and was traced again;",
              f"address space{address_space(target.pid)}")
