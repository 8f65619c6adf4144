"""Ways to hold a script's output against a workload.

A pattern is a regular expression for a whole line, in which each run of white space is one space. `{pid}` stands for a
fact of the run, and `{port+1}` for a sum. A check returns what is wrong, or "".
"""
import collections
import re
from typing import Callable

Facts = dict[str, int]


class Output:
    def __init__(self, text: str, facts: Facts) -> None:
        self.lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        self.facts = facts

    def fill(self, pattern: str) -> str:
        return re.sub(r"\{([a-z]\w*)(\+\d+)?\}", lambda found: str(self.facts[found[1]] + int(found[2] or 0)), pattern)

    def matches(self, pattern: str) -> list[re.Match[str]]:
        return [found for found in map(re.compile(self.fill(pattern)).fullmatch, self.lines) if found]

    def buckets(self, title: str, above: int = -1) -> dict[int, int]:
        """The buckets that are not empty and are above a value, summed over the histograms with this title."""
        counts: dict[int, int] = collections.defaultdict(int)
        inside = False
        for line in self.lines:
            row = re.fullmatch(r"(?:[<>]=? )?(-?\d+) \|@* (\d+)", line)
            if row and inside and int(row[2]) and int(row[1]) > above:
                counts[int(row[1])] += int(row[2])
            elif not row and not line.startswith("value -"):
                inside = bool(re.fullmatch(self.fill(title), line.partition(" value -")[0]))
        return dict(counts)


Check = Callable[[Output], str]


class Case:
    """A script, the workload that it watches, and what it must print. With no workload, the script ends by itself.

    `linger` is how many seconds the script runs on after the work, for one that prints at intervals. `known` is
    why a script is known to be wrong: it is still run, and counted as wrong."""

    def __init__(self, script: str, workload: str, *checks: Check, arguments: str = "", linger: float = 0,
                 known: str = "") -> None:
        self.script, self.workload, self.checks = script, workload, checks
        self.arguments, self.linger, self.known = arguments, linger, known


def compare(what: str, seen: object, wanted: object) -> str:
    return "" if seen == wanted else f"{what}: {seen}, and not {wanted}"


def line(pattern: str, times: int = 1) -> Check:
    return lambda output: compare(f"lines like '{output.fill(pattern)}'", len(output.matches(pattern)), times)


def first(pattern: str, wanted: str) -> Check:
    return lambda output: compare(f"the first line like '{output.fill(pattern)}'",
                                  next((found[0] for found in output.matches(pattern)), None), output.fill(wanted))


def hottest(pattern: str) -> Check:
    """The top frame of the last stack, which has the most samples."""
    def check(output: Output) -> str:
        top = next((text for before, text in reversed(list(zip(output.lines, output.lines[1:])))
                    if "`" in text and "`" not in before), "")
        return "" if re.fullmatch(pattern, top) else compare("the hottest frame", top, pattern)
    return check


def total(pattern: str, wanted: int, tolerance: float = 0) -> Check:
    """The sum of the pattern's group over all lines, for a script that prints at intervals."""
    def check(output: Output) -> str:
        seen = sum(int(found[1]) for found in output.matches(pattern))
        close = abs(seen - wanted) <= wanted * tolerance
        return "" if close else compare(f"the sum of '{output.fill(pattern)}'", seen, wanted)
    return check


def between(pattern: str, bounds: Callable[[Facts], tuple[float, float]]) -> Check:
    """One line matches, and its group is within the bounds. A decimal point in it is ignored."""
    def check(output: Output) -> str:
        low, high = bounds(output.facts)
        values = [int(found[1].replace(".", "")) for found in output.matches(pattern)]
        right = len(values) == 1 and low <= values[0] <= high
        return "" if right else f"'{output.fill(pattern)}': {values}, and not one value from {low} to {high}"
    return check


def histogram(title: str, wanted: dict[int, int], above: int = -1) -> Check:
    return lambda output: compare(f"the histogram '{output.fill(title)}'", output.buckets(title, above), wanted)


def events(title: str, wanted: int) -> Check:
    """The count in a histogram of times, whose buckets no workload can fix."""
    return lambda output: compare(f"events in '{output.fill(title)}'", sum(output.buckets(title).values()), wanted)


def peak(title: str, wanted: int, above: int = -1) -> Check:
    """The fullest bucket of a histogram of samples, among those above a value."""
    def check(output: Output) -> str:
        counts = output.buckets(title, above)
        fullest = sorted(counts, key=counts.__getitem__)[-1:]
        return compare(f"the peak of '{output.fill(title)}'", fullest, [wanted])
    return check
