"""compile scripts of 200 and of 2,000 clauses"""

import tempfile
from pathlib import Path

from benchmarks.measure import cost_of, interleave, judge, show
from harness.process import FATHOM

CLAUSE = """
syscall::read:entry
/arg0 == {number} && execname != "name{number}"/
{{
    self->size = arg2 * {number} + total;
    total += self->size;
    @sizes[execname, {number}] = quantize(self->size);
    printf("clause {number}: %s read %d\\n", execname, self->size);
}}
"""


def write_script(folder: str, clauses: int) -> Path:
    path = Path(folder, f"{clauses}.d")
    path.write_text("int64_t total;\n" + "".join(CLAUSE.format(number=number) for number in range(clauses)))
    return path


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        short, long = write_script(folder, 200), write_script(folder, 2000)
        few, many = interleave(1 if quick else 11,
                               lambda: cost_of([FATHOM, "-e", "-s", short]),
                               lambda: cost_of([FATHOM, "-e", "-s", long]))
    base = show("time, 200 clauses", [cost.seconds * 1e3 for cost in few], "ms")
    judge("time, ratio", show("time, 2,000 clauses", [cost.seconds * 1e3 for cost in many], "ms") / base, 10)
    base = show("memory, 200 clauses", [cost.megabytes for cost in few], "MB")
    judge("memory, ratio", show("memory, 2,000 clauses", [cost.megabytes for cost in many], "MB") / base, 10)
