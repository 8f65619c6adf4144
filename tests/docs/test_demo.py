"""scripts/demo: following one request through Debian's own Apache."""

import re

from harness import ROOT
from harness.apache import PAGE
from harness.demo import follow_request
from harness.process import run
from harness.tracer import matched_probes

STEP = re.compile(r"^ *\d+ ( +)(->|<-) (\S+)", re.MULTILINE)


def test_a_request_is_followed_down_into_libc(fathom, apache):
    result = follow_request(fathom, apache)
    assert matched_probes(result.stderr) > 5000
    assert not re.search("drop|error", result.stderr)
    assert result.rows[0] == ["CPU", "FUNCTION"]

    steps = [(len(indent), arrow, name) for indent, arrow, name in STEP.findall(result.stdout)]
    top = steps[0][0]
    assert steps[0][1:] == ("->", "ap_run_create_connection")
    assert steps[-1][1:] == ("<-", "ap_run_process_connection")

    stack, callers = [], {}
    for indent, arrow, name in steps:
        if arrow == "->":
            callers.setdefault(name, []).append(list(stack))
            assert indent == top + 2 * len(stack), name
            stack.append(name)
        else:
            # glibc's memset and its kin jump into the middle of each other, and so return without an entry.
            is_entered = name == stack[-1] or not re.match(r"__mem\w+_unaligned", name)
            assert not is_entered or stack.pop() == name
            assert indent == top + 2 * len(stack), name

    [above_read] = callers["ap_read_request"]
    assert "ap_run_process_connection" in above_read
    assert any("ap_read_request" in above for above in callers["apr_palloc"])
    assert any("apr_socket_recv" in above for above in callers["read"])
    assert apache.fetch() == PAGE


def test_the_demo_prints_the_flow():
    result = run([ROOT / "scripts/demo"], check=True, timeout=600)
    assert "-> ap_read_request" in result.stdout
