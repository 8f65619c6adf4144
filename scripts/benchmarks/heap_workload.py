"""The allocation-heavy runs on which the heap tools are measured."""

from collections.abc import Sequence

from benchmarks.measure import cost_of
from harness.process import Failure, Word

SQL = """
create table words as select value as number, printf('%x-%d', value * 2654435761 % 1000003, value) as word
    from generate_series(1, {rows});
create index by_word on words(word);
select count(*), max(length(joined)) from
    (select group_concat(upper(word) || replace(word, '-', '+')) as joined from words group by substr(word, 1, 4));
"""
PYTHON = """
import ast
source = open(ast.__file__).read()
print(sum(len(ast.unparse(ast.parse(source))) for _ in range({rounds})))
"""


def workloads(scale: int) -> dict[str, list[Word]]:
    return {"sqlite3": ["sqlite3", ":memory:", SQL.format(rows=20_000 * scale)],
            "python3": ["/usr/bin/python3", "-S", "-c", PYTHON.format(rounds=scale)]}


class Workload:
    """Times a command under a tool, and checks that it printed what it does alone."""

    def __init__(self, command: Sequence[Word]):
        self.command = command
        self.output = cost_of(command).result.stdout

    def milliseconds(self, *tool: Word) -> float:
        # Otherwise Python keeps its small objects in pools of its own.
        cost = cost_of(["env", "PYTHONMALLOC=malloc", *tool, *self.command])
        if self.output not in cost.result.stdout:
            raise Failure(f"under {tool} the output was {cost.result.stdout[:200]!r}, not {self.output!r}")
        return cost.seconds * 1000
