"""Runs scripts from the DTrace book and the DTraceToolkit, unchanged, in scripts/guest, each under a known workload,
and checks the values that they print. What each printed is kept in build/published. FATHOM names another binary."""
import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from .checks import Case, Output
from .table import CASES

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "build/published"


def result_file(script: str) -> Path:
    return RESULTS / (script.replace("/", "-") + ".json")


def run_in_guest(options: argparse.Namespace, scripts: list[str]) -> Iterator[str]:
    """Yields each script once its result is stored."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    sources = Path(__file__).parent
    subprocess.run(["cc", "-g", "-D_GNU_SOURCE", "-o", RESULTS / "workload", sources / "workload.c"], check=True)
    subprocess.run(["javac", "-d", RESULTS, sources / "Calls.java"], check=True)
    shutil.copy(sources / "calls.py", RESULTS)
    paths = [os.environ.get("FATHOM", ROOT / "build/fathom"), RESULTS, options.book, options.toolkit]
    command = shlex.join(["env", f"PYTHONPATH={ROOT}/scripts", "python3", "-m", "published_scripts.guest",
                          *(os.path.abspath(path) for path in paths), *scripts])
    guest = [str(ROOT / "scripts/guest"), "--kernel", options.kernel, "--timeout", str(300 + 60 * len(scripts))]
    with subprocess.Popen([*guest, command], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            script = json.loads(line)["script"]
            result_file(script).write_text(line)
            yield script


def faults_of(case: Case) -> list[str]:
    result = json.loads(result_file(case.script).read_text())
    output = Output(result["stdout"] + result["stderr"], result["facts"])
    return [fault for fault in (result["problem"], *(check(output) for check in case.checks)) if fault]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/published", description=__doc__)
    parser.add_argument("book", type=Path, help="a checkout of brendangregg/DTrace-book-scripts")
    parser.add_argument("toolkit", type=Path, help="a checkout of opendtrace/toolkit")
    parser.add_argument("words", nargs="*", help="run only the scripts whose names contain one of these")
    parser.add_argument("--kernel", choices=["6.1", "6.12"], default="6.1")
    parser.add_argument("--stored", action="store_true", help="run nothing, and check what the last runs printed")
    options = parser.parse_args()
    cases = {case.script: case for case in CASES if any(word in case.script for word in options.words or [""])}
    if not cases:
        parser.error("no script in the table has such a name")
    for script in cases:
        collection, _, path = script.partition("/")
        if not (getattr(options, collection) / path).is_file():
            parser.error(f"{getattr(options, collection)} has no {path}")

    ran = right = known = 0
    stored = (script for script in cases if result_file(script).exists())
    for script in stored if options.stored else run_in_guest(options, list(cases)):
        faults = faults_of(cases[script])
        if faults and cases[script].known:
            known += 1
            print(f"known {script}: {cases[script].known}", flush=True)
        else:
            print("WRONG" if faults else "right", script, *(f"\n      {fault}" for fault in faults), flush=True)
        ran += 1
        right += not faults
    print(f"{right} of {len(cases)} scripts printed the right values; {known} are known to be wrong; "
          f"{len(cases) - ran} did not run")
    return right + known != len(cases)


sys.exit(main())
