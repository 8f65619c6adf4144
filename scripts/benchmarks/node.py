"""how much a profile at 997 Hz slows Node"""

import tempfile
from pathlib import Path

from benchmarks.measure import interleave, judge, show
from benchmarks.python import RATE, seconds_under
from harness.nodes import node_of
from harness.process import FATHOM, Process, Word

# For each line of input it does the same work, thirty calls deep, and says how long that took.
WORKLOAD = """
function descend(depth) {
  if (depth)
    return descend(depth - 1) + 1;
  let total = 0;
  for (let number = 0; number < 2e8; number++)
    total = (total * 31 + number) | 0;
  return total;
}
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const start = performance.now();
  const total = descend(30);
  console.log(`${(performance.now() - start) / 1000} ${total} done ${line}`);
});
"""


def run(quick: bool) -> None:
    with Process([node_of("24"), "-e", WORKLOAD]) as target, tempfile.TemporaryDirectory() as name:
        output = Path(name, "stacks.folded")
        ours: list[Word] = [FATHOM, "profile", "--rate", RATE, "-o", output, "-p", target.pid]
        seconds_under(target, [], output)  # for the compilers to finish
        alone, profiled = interleave(1 if quick else 9, lambda: seconds_under(target, [], output),
                                     lambda: seconds_under(target, ours, output))
    added = show("slowed by Fathom", [100 * (each / base - 1) for each, base in zip(profiled, alone)], "%")
    judge("slowed by Fathom, in per cent", added, 2)
