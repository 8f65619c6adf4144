"""Holds the probes of generated programs against gdb, and against what the programs count themselves."""

import json
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness.process import run
from source_generator import FLOATS, generate

FIRST_SEED = int(os.environ.get("FATHOM_SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + (40 if os.environ.get("FATHOM_TEST_FULL") else 2))
MERGED_REPEATS = 191  # both compilers unroll a loop of this program, and merge the ends of its turns
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]


def build(program, folder, compiler, *flags):
    source = folder / "drawn.c"
    source.write_text(program.text)
    run([compiler, "-g", "-w", *flags, source, "-o", folder / "drawn"], check=True)
    return folder / "drawn"


def functions_of(binary):
    return {name: int(address, 16) for address,
            name in re.findall(r"(\w+) [Tt] (main|f\d\S*)", run(["nm", binary], check=True).stdout)
            if "cold" not in name}


def list_lines(fathom, program, binary):
    """The addresses of each line. A line that two copies of its function have at one address is left out."""
    listing = fathom.run("-ln", "pid$target:a.out:drawn.c:line-*", "-c", binary, check=True).stdout
    places = Counter()
    for function, line, addresses in re.findall(r"(\w+) line-(\d+) +of drawn.c, at((?: 0x\w+)+)", listing):
        if int(line) in program.readable:
            assert function == program.readable[int(line)][0]
            places.update((int(line), int(address, 16)) for address in addresses.split())
    return [place for place, count in places.items() if count == 1]


def ask_gdb(program, binary, places):
    wanted = defaultdict(list)
    for line, address in places:
        wanted[address].append([line, program.readable[line][0], [*program.readable[line][1]]])
    files = {"WANTED": str(binary.with_name("wanted")), "FOUND": str(binary.with_name("found"))}
    Path(files["WANTED"]).write_text(json.dumps({"lines": wanted, "functions": [*functions_of(binary).values()]}))
    run(["gdb", "-batch", "-nx", "-x", Path(__file__).with_name("gdb_values.py"), binary], check=True, env=files,
        timeout=300)
    visits, values = Counter(), {}
    for line, address, found in json.loads(Path(files["FOUND"]).read_text()):
        visits[line, address] += 1
        values.update({(line, address, visits[line, address], path): value for path, value in found.items()})
    return visits, values


def clause_for(program, line, path):
    kind = program.readable[line][1][path]
    letters = "%.17g" if kind in FLOATS else "%u" if kind.startswith("unsigned") else "%d"
    return f'pid$target:a.out:drawn.c:line-{line} {{ printf("{path} {letters}\\n", locals.{path}); }}'


def ask_fathom(fathom, program, binary, places):
    """A variable that a line has nowhere is a compile error, after which the script goes on without it."""
    clauses = ["pid$target:a.out:main:0 { bias = uregs[R_PC] - %d; }" % functions_of(binary)["main"]]
    for line in sorted({line for line, _ in places}):
        clauses.append(f'pid$target:a.out:drawn.c:line-{line} {{ printf("at {line} %d\\n", uregs[R_PC] - bias); }}')
        clauses += [clause_for(program, line, path) for path in program.readable[line][1]]
    script = binary.with_name("values.d")
    while True:
        script.write_text("\n".join(clauses))
        result = fathom.run("-qs", script, "-c", binary)
        refused = re.search(r"values.d:(\d+):\d+: cannot read (locals.\w+): it ", result.stderr)
        if not refused:
            break
        start = clauses[int(refused[1]) - 1].split("{")[0]
        clauses = [clause for clause in clauses
                   if not (clause.startswith(start) and re.search(refused[2] + r"\b", clause))]
    assert result.status == 0 and "left out" not in result.stderr, result.stderr
    visits, values, place = Counter(), {}, None
    for row in result.rows:
        if row[0] == "at":
            place = (int(row[1]), int(row[2]))
            visits[place] += 1
        else:
            values[(*place, visits[place], row[0])] = float(row[1]) if "." in row[1] or "e" in row[1] else int(row[1])
    return visits, values


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_values_at_lines_are_those_of_gdb(fathom, tmp_path, compiler, level):
    readable, missed = 0, []
    for seed in SEEDS:
        program = generate(seed)
        binary = build(program, tmp_path, compiler, level)
        places = list_lines(fathom, program, binary)
        their_visits, theirs = ask_gdb(program, binary, places)
        our_visits, ours = ask_fathom(fathom, program, binary, places)
        assert {place: our_visits[place] for place in their_visits} == their_visits, f"seed {seed}"
        known = {key: value for key, value in theirs.items() if value is not None}
        assert [(key, ours[key], known[key]) for key in known
                if ours.get(key, known[key]) != known[key]] == [], f"seed {seed}"
        readable += len(known)
        missed += [(seed, *key) for key in known if key not in ours]
    print(f"{compiler} {level}: read {readable - len(missed)} of {readable}")
    assert readable > 100 * len(SEEDS) and len(missed) <= readable * 0.05, missed[:20]


@pytest.mark.parametrize("compiler, level", [*BUILDS, ("gcc", "-O3")])
def test_calls_are_counted_and_nest(fathom, tmp_path, compiler, level):
    """Every function has an effect, so no call can be dropped. Only a count that Fathom has doubted may be off."""
    exact = 0
    for seed in [*SEEDS, MERGED_REPEATS]:
        program = generate(seed)
        truth = {name: int(count) for name,
                 count in run([build(program, tmp_path, "gcc", "-DCOUNTING")], check=True).rows}
        binary = build(program, tmp_path, compiler, level)
        entries = fathom.run("-vqn", "pid$target:a.out:f?:entry { @[probefunc] = count(); }", "-c", binary, check=True)
        counted = {row[0]: int(row[1]) for row in entries.rows if row[0] in truth}
        sure = [name for name in truth if f"`{name} " not in entries.stderr]
        assert {name: counted.get(name, 0) for name in sure} == {name: truth[name] for name in sure}, f"seed {seed}"
        exact += len(sure)

        open_calls = []
        for name, kind in fathom.trace('pid$target:a.out:f?:entry, pid$target:a.out:f?:return '
                                       '{ printf("%s %s\\n", probefunc, probename); }',
                                       "-c", binary).rows:
            if kind == "entry":
                assert not open_calls or name < open_calls[-1], f"seed {seed}"
                open_calls.append(name)
            else:
                assert open_calls and open_calls.pop() == name, f"seed {seed}"
        assert not open_calls, f"seed {seed}"
    print(f"{compiler} {level}: sure of {exact} of {5 * len(SEEDS) + 5}")
    assert exact >= 4 * len(SEEDS) + 3
