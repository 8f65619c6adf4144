"""how much a profile at 997 Hz slows Node"""

from benchmarks.slowdown import measure_slowdown
from harness.nodes import node_of

WORKLOAD = """
function descend(depth) {
  if (depth)
    return descend(depth - 1) + 1;
  let total = 0;
  for (let number = 0; number < 6e6; number++)
    total = (total * 31 + number) | 0;
  return total;
}
function piece() {
  const start = performance.now();
  globalThis.total = descend(30);
  return (performance.now() - start) / 1000;
}
require("readline").createInterface({ input: process.stdin }).on("line", () => {
  console.log(Array.from({ length: 100 }, piece).join(" "), "done");
});
"""


def run(quick: bool) -> None:
    measure_slowdown([node_of("24"), "-e", WORKLOAD], quick)
