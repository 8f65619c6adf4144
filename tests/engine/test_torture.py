"""A few seconds of the torture test, and checks of the test itself. `scripts/test torture` runs it for longer."""

import sys

import pytest

from harness import ROOT
from harness.process import Failure, run
from harness.torture import activity_names, open_torture
from harness.torture_plan import draw_plan

# Between them they draw every activity and every build, and each way of starting and ending a tracer.
SEEDS = (63, 79, 99, 125, 140)
ATTACHED = next(seed for seed in SEEDS if not draw_plan(seed).launch and not draw_plan(seed).is_nobody)


@pytest.fixture
def torture():
    with open_torture() as opened:
        yield opened


def test_programs_give_their_untraced_output_while_tracers_come_and_go(torture):
    for seed in SEEDS:
        torture.try_seed(seed)
    assert sorted(torture.tally.activities) == sorted(activity_names())
    assert torture.tally.engines["process engine"] > 0 and torture.tally.firings > 0, str(torture.tally)


def test_the_output_depends_on_the_seed_and_not_on_time_or_load(torture, spawn):
    plans = [draw_plan(seed) for seed in SEEDS]
    alone = [run(torture.command(plan, 0), cwd=torture.folder, check=True) for plan in plans]
    together = [spawn(*torture.command(plan, 400), cwd=torture.folder) for plan in plans]
    assert [program.wait() for program in together] == alone
    assert len(set(alone)) == len(SEEDS)


def test_leaving_activities_out_changes_no_other(torture):
    plan = draw_plan(ATTACHED)
    whole = run(torture.command(plan, 0), cwd=torture.folder, check=True).rows
    name = whole[1][1]
    torture.without = [name]
    assert run(torture.command(plan, 0), cwd=torture.folder, check=True).rows == [r for r in whole if name not in r]


def replace_fathom(torture, commands):
    """The last argument is the program's id."""
    torture.fathom = torture.folder / "mock"
    torture.fathom.write_text(f"#!/bin/bash\n{commands}\n")
    torture.fathom.chmod(0o755)


@pytest.mark.parametrize("commands, complaint", [
    ('kill -KILL "${@: -1}"', "the traced program ended with status -9"),
    ("kill -TERM $$", "the tracer ended with status -15"),
    ("exit 1", "no clear refusal"),
])
def test_a_bad_tracer_is_reported_with_a_replay(torture, commands, complaint):
    replace_fathom(torture, commands)
    with pytest.raises(Failure, match=f"(?s){complaint}.*activities: .*tracer: .*torture --seed {ATTACHED}$"):
        torture.try_seed(ATTACHED)


def test_a_run_of_nothing_but_refusals_fails(torture):
    replace_fathom(torture, "echo 'fathom: not today' >&2; exit 1")
    result = run([sys.executable, "-m", "harness.torture", "--seed", ATTACHED], cwd=ROOT / "tests",
                 env={"FATHOM": str(torture.fathom)})
    assert result.status == 1
    assert "not today" in result.stdout and "nothing was tested" in result.stdout
