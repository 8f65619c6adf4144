"""Firings that are under way at once, by the thousand or on one value, lose nothing and see nothing half done."""

import re
import statistics

import pytest

from harness.process import run

WORK = "pid$target:a.out:work:entry"
both_engines = pytest.mark.parametrize("engine", ["kernel", "process"])


def test_thousands_of_threads_can_be_in_probes_at_once(fathom, compile_program):
    threads = 3000
    script = f"""{WORK} {{ @calls[copyinstr(arg0)] = count(); }}
        {WORK} /copyinstr(arg0) == "plain"/ {{
            @a[arg1] = sum(arg2); @b[arg1] = min(arg2); @c[arg1] = max(-arg2); @d[arg1] = stddev(arg2 << 30); }}
        END {{ printa("%s %@d\\n", @calls); printa("%d %@d %@d %@d %@d\\n", @a, @b, @c, @d); }}"""
    result = fathom.trace(script, "-xengine=process", "-c", f"{compile_program('crowd.c')} park {threads}")
    assert result.stderr == "" and result.rows[:2] == [["stepped", str(threads)], ["plain", str(100 * threads)]]
    numbers = range(1, threads + 1)
    rows = sorted([int(field) for field in row] for row in result.rows[2:])
    assert [row[:4] for row in rows] == [[key, sum(numbers), 1, -1] for key in range(100)]
    assert [row[4] for row in rows] == [pytest.approx(statistics.pstdev(numbers) * 2**30)] * 100


def test_jumps_out_of_probes_do_not_use_up_the_room_for_others(fathom, compile_program):
    """A process with a limit on its addresses gets only 448 scratch areas."""
    jumps = 1000
    result = run(["prlimit", f"--as={4 << 30}:", fathom.path, "-qn", f"{WORK} {{ @[copyinstr(arg0)] = count(); }}",
                  "-xengine=process", "-c", f"{compile_program('crowd.c')} jump {jumps}"], check=True)
    assert result.rows == [["plain", str(jumps)]]
    reports = re.findall(r"(\d+) dropped firings?; (.*)", result.stderr)
    assert all("jumped out" in cause for _, cause in reports)
    # A few jumps come while the probe is still looking for room, which is before the firing begins.
    assert 0.95 * jumps < sum(int(count) for count, _ in reports) <= jumps


def race(fathom, compile_program, engine, script):
    rounds = {"kernel": 20000, "process": 200000}[engine]
    result = fathom.trace(script.replace("ON ", "pid$target:a.out:"), f"-xengine={engine}",
                          "-c", f"{compile_program('racing.c')} {rounds}")
    assert result.stderr == ""
    return rounds, {row[0]: int(row[1]) for row in result.rows}


@both_engines
@pytest.mark.parametrize("declaration, place, free", [
    ("", "v[arg0]", "v[arg0] = NULL"),
    ("struct s { long n; string text; }; struct s v[long];", "v[arg0].text", "v[arg0] = 0"),
], ids=["string", "member"])
def test_a_string_in_an_array_is_read_whole(fathom, compile_program, engine, declaration, place, free):
    rounds, seen = race(fathom, compile_program, engine, f"""{declaration}
        ON put:entry {{ {place} = copyinstr(arg1); }}
        ON drop:entry {{ {free}; }}
        ON get:entry {{ this->s = {place}; }}
        ON get:entry {{ @[this->s == NULL || this->s == "" ? "none" : this->s[0] == 'A' + arg0 && strlen(this->s) == 200
            && this->s[1] == this->s[100] && this->s[1] == this->s[199] ? "whole" : "torn"] = count(); }}""")
    assert set(seen) == {"none", "whole"} and sum(seen.values()) == 4 * rounds and seen["whole"] > rounds


@both_engines
def test_threads_that_store_into_different_members_keep_each_others_values(fathom, compile_program, engine):
    rounds, seen = race(fathom, compile_program, engine, """struct s { long of[2]; char more[200]; }; struct s v[long];
        BEGIN { v[0].of[0] = 0; }
        ON put:entry { v[0].of[arg2] += 1; }
        ON get:entry { @[v[0].of[arg2] == arg3 ? "kept" : "lost"] = count(); }""")
    assert seen == {"kept": 4 * rounds}
