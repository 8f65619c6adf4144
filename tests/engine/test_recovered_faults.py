"""A program that recovers from a fault by its address finds the instruction where it left it."""

import pytest


@pytest.mark.parametrize("flags, output", [
    ((), ["fetched 0", "fetch_or_zero 1"]),
    (("-DAS_IF_ADA", "-fnon-call-exceptions"), ["fetched 0", "caught 11", "fetch_or_throw 1", "fetch_or_zero 1"]),
])
def test_a_probe_on_the_faulting_instruction_fires_and_changes_nothing(fathom, compile_program, flags, output):
    script = 'pid$target:a.out:fetch_or_*:entry { @[probefunc] = count(); } END { printa("%s %@d\\n", @); }'
    assert fathom.trace(script, "-c", compile_program("recovering.cc", *flags)).lines == output
