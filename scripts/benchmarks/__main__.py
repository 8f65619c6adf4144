"""Measures Fathom, beside Debian's bpftrace where that can do the same work."""

import argparse
import importlib
import os
import sys

from harness.process import Failure

BENCHMARKS = ["startup", "syscalls", "overhead", "attach", "large", "pausing", "probes", "growth", "serving",
              "backends", "endurance", "scaling", "throughput", "churn", "diagnose", "profiling", "python", "pages",
              "leaks", "heap", "guard", "truss", "events", "java", "node", "soak",
              "scraping", "continuous", "unattended", "dotnet",
              "kernel_debug"]


def main() -> int:
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in BENCHMARKS}
    summaries = {name: (module.__doc__ or "").partition("\n")[0] for name, module in modules.items()}
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="benchmarks:\n" + "\n".join(f"  {name:14}{summary}" for name, summary in summaries.items()))
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run; all of them if none is named")
    parser.add_argument("--quick", action="store_true", help="a short form: it checks the benchmark, not the figure")
    parser.add_argument("--seconds", type=int, help="how long to run, for the benchmarks that take it")
    options = parser.parse_args()
    for module in modules.values():
        if options.seconds and hasattr(module, "SECONDS"):
            setattr(module, "SECONDS", options.seconds)
    for name in set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {name}; there are {', '.join(BENCHMARKS)}")

    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs")
    status = 0
    for name in options.names or BENCHMARKS:
        print(f"\n{name}: {summaries[name]}", flush=True)
        try:
            modules[name].run(options.quick)
        except Failure as failure:
            print(f"bench: {name} failed: {failure}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
