"""memory of serve and profile --every, under ever-new keys, process churn, scrapes and reloads (takes --seconds)"""

import shutil
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import expect, judge, show
from benchmarks.soak import growth, kilobytes
from harness.own_files import use_own_c_library
from harness.process import FATHOM, Failure, Process
from harness.programs import compile_program
from harness.serving import Served, serving, working

SECONDS = 50
KEYS, CHILDREN = 500, 5  # in each second
ALLOWED_GROWTH = 1024  # kB
ALLOWED_DESCRIPTORS = 2 * 256 * 2  # each of two samplers remembers 256 processes, for their perf maps

SCRIPT = """
pid$target:a.out:request:entry
{
    @all = count();
    @by_name[copyinstr(arg0)] = count();
}
pid$target:a.out:request:entry /copyinstr(arg0) == "child"/
{
    @by_process[pid, ustack(2)] = quantize(arg1);
}
"""


def memory(processes: list[int]) -> int:
    """Pages of files come and go with the machine's other work."""
    return sum(kilobytes(f"/proc/{pid}/status", "RssAnon", "RssShmem") for pid in processes)


def descriptors(processes: list[int]) -> int:
    return sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in processes)


def reload(served: Served) -> None:
    reloads = served.process.stderr.count("reloaded")
    served.process.signal(signal.SIGHUP)
    served.process.wait_until(lambda: served.process.stderr.count("reloaded") > reloads, "reloading")


def run(quick: bool) -> None:
    use_own_c_library()
    seconds = 12 if quick else SECONDS
    samples: dict[str, list[int]] = {"serve": [], "profile": [], "descriptors": []}
    with tempfile.TemporaryDirectory() as name:
        program = Path(shutil.copy(compile_program("served_work.c"), f"{name}/c{Path(name).name}"))
        target = ["--name", program.name]
        with (working(program) as work, serving("-n", SCRIPT, "--expire", "3s", *target) as served,
              Process([FATHOM, "profile", "--rate", 97, "--every", "1s", "--keep", 5, "-o", f"{name}/cpu.pprof",
                       *target]) as profiler, ThreadPoolExecutor() as pool):
            start, rounds = time.monotonic(), 0
            while time.monotonic() - start < seconds:
                profile = pool.submit(served.fetch, "/debug/pprof/profile?seconds=1")  # which also paces the rounds
                work.do("nap", 100)
                work.do("keys", rounds * KEYS, KEYS)
                work.do("children", CHILDREN)
                work.do("spin", 5, 5)
                rounds += 1
                metrics = served.metrics()
                if profile.result()[0] != 200:
                    raise served.process.failure("served no profile")
                if rounds in (1, 2):  # early, since a new worker would hide what an old one had grown by
                    reload(served)
                processes = [served.process.pid, *served.workers()]
                samples["serve"].append(memory(processes))
                samples["profile"].append(memory([profiler.pid]))
                samples["descriptors"].append(descriptors([*processes, profiler.pid]))
            elapsed = time.monotonic() - start
            if profiler.stop().status != 0 or served.process.stop().status != 0:
                raise Failure(f"a run failed:\n{profiler.stderr}\n{served.process.stderr}")
        expect("files kept", len(list(Path(name).glob("cpu-*.pprof"))), 5)
    print(f"  {elapsed:,.0f} s: {rounds * KEYS:,} keys, {rounds * CHILDREN:,} processes,",
          f"{rounds:,} scrapes and profiles; {metrics['fathom_self_expired_keys_total']:,.0f} keys expired")
    expect("drops", int(sum(count for series, count in metrics.items() if "drops_total" in series)), 0)
    expect("calls", int(metrics["fathom_all_total"]), rounds * (KEYS + CHILDREN))
    show("serve, CPU", [100 * metrics["fathom_self_cpu_seconds_total"] / elapsed], "%")
    for what in "serve", "profile":
        show(f"{what}, at the end", samples[what][-1:], "kB")
        print(f"  {what}, by tenths of the run:", *samples[what][::max(rounds // 10, 1)])
        judge(f"{what}, growth in kB", growth(samples[what]), ALLOWED_GROWTH)
    judge("growth in descriptors", growth(samples["descriptors"]), ALLOWED_DESCRIPTORS)
