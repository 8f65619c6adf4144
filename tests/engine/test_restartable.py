"""No engine runs an instruction of a restartable sequence from a copy, where the kernel would not protect it."""

import pytest

THREADS = 4


@pytest.fixture(params=["__rseq_cs", ".data"])
def per_cpu(request, compile_program):
    """The section's name is only a convention."""
    return compile_program("per_cpu.c", f'-DDESCRIPTORS="{request.param}"')


@pytest.mark.parametrize("options", [(), ("-xengine=kernel",)])
def test_a_return_just_after_the_commit_is_counted_and_loses_nothing(fathom, per_cpu, options):
    result = fathom.trace("pid$target::add_one:return { @ = count(); }", *options, "-c", f"{per_cpu} 50000")
    assert result.lines == ["lost 0", str(THREADS * 50000)]


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_instruction_probes_leave_the_sequence_out_and_say_so(fathom, per_cpu, engine):
    result = fathom.trace("pid$target::add_one: { @ = count(); }", f"-xengine={engine}", "-c", f"{per_cpu} 5000")
    assert result.lines[0] == "lost 0" and int(result.lines[1]) >= THREADS * 5000
    told = next(line for line in result.stderr.splitlines() if "restartable sequence" in line)
    assert "per_cpu:add_one:b," in told  # its first instruction


def test_attaching_and_detaching_lose_nothing(fathom, spawn, per_cpu):
    target = spawn(per_cpu, 5_000_000)
    script = "pid$target::add_one:entry /++seen == 100/ { exit(0); }"
    rounds = 0
    while target.running and rounds < 10:
        rounds += fathom.run("-xengine=process", "-n", script, "-p", target.pid).status == 0
    assert rounds and target.wait().lines == ["lost 0"]
