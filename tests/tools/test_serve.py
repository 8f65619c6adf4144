"""fathom serve: its metrics, as Prometheus reads them; reloads; the text file; and profiles."""

import json
import os
import re
import shutil
import signal
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import EXAMPLES, ROOT, prometheus
from harness.process import AS_NOBODY, run
from harness.programs import PROGRAMS
from harness.serving import REQUEST, Work, parse_metrics, serving, working

BY_NAME = REQUEST + " { @requests[copyinstr(arg0)] = count(); }"


@pytest.fixture
def work():
    with working() as program:
        yield program


@pytest.fixture
def serve(work):
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(*arguments, "-p", work.pid))


def promtool(*arguments, stdin=""):
    result = run([prometheus.unpack().with_name("promtool"), *arguments], stdin=stdin)
    return result.status, result.stdout + result.stderr


def query(server, expression):
    status, body = server.get("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    assert status == 200, body
    return {tuple(row["metric"].values()): float(row["value"][1]) for row in json.loads(body)["data"]["result"]}


def reload(served, words="reloaded;"):
    before = served.process.stderr.count(words)
    served.process.signal(signal.SIGHUP)
    served.process.wait_until(lambda: served.process.stderr.count(words) > before, f"saying {words}")


def test_prometheus_adds_up_three_servers():
    """Each has other buckets in use, so the sum is right only if the empty ones are served too."""
    script = BY_NAME + REQUEST + " { @size = quantize(arg1); }"
    odd = b'a"} 1\nfathom_forged_total{b="\\n\t\x1b\xc3\xa9\xff'
    with ExitStack() as stack:
        works = [stack.enter_context(working()) for _ in range(3)]
        servers = [stack.enter_context(serving("-n", script, "-p", work.pid)) for work in works]
        for work, (value, times) in zip(works, [(5, 9000), (700, 800), (100_000, 197)]):
            work.call(b"get", value, times)
            work.call(odd, value)
        server = stack.enter_context(prometheus.serve([each.port for each in servers]))
        server.process.wait_until(lambda: query(server, "count(fathom_size_count > 0)") == {(): 3}, "scraping")
        assert query(server, "sum by (arg0) (fathom_requests_total)") == {
            ("get",): 9997, (odd[:-1].decode() + "\\377",): 3}
        assert query(server, "fathom_forged_total") == {}
        assert query(server, "sum(fathom_size_sum)") == {(): 5 * 9001 + 700 * 801 + 100_000 * 198}
        for quantile, low, high in (0.5, 3, 7), (0.95, 511, 1023), (0.99, 65535, 131071):
            assert low < query(server, f"histogram_quantile({quantile}, sum by (le) (fathom_size_bucket))")[()] <= high
        assert query(server, "sum(fathom_self_drops_total) + sum(fathom_self_faults_total)") == {(): 0}
        assert promtool("check", "metrics", stdin=servers[0].text()) == (0, "")


def test_the_examples_are_sound(fathom):
    fathom.run("-e", "-s", EXAMPLES / "serve/host.d", check=True)
    status, output = promtool("check", "config", EXAMPLES / "serve/prometheus.yml")
    assert status == 0 and "rules found" in output, output


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_each_function_has_its_type(serve, work, engine):
    served = serve("-x", f"engine={engine}", "-n", REQUEST + """ {
        @ = count(); @bytes_total = sum(arg1); @leastValue = min(arg1); @most = max(arg1); @mean = avg(arg1);
        @spread = stddev(arg1); @level = sum(arg1 > 5 ? 1 : -1); @line = lquantize(arg1, 0, 10, 5);
        @weighed["w"] = lquantize(arg1, 0, 5, 5, 3); @log["l"] = llquantize(arg1, 10, 1, 1, 2); }""")
    assert served.of_scripts().items() >= {"fathom_anonymous_total": 0, "fathom_line_count": 0}.items()
    assert "fathom_most" not in served.of_scripts()
    work.call(b"x", 4, 3)
    work.call(b"x", 60)
    assert served.of_scripts() == {
        "fathom_anonymous_total": 4, "fathom_bytes_total": 72, "fathom_least_value": 4, "fathom_most": 60,
        "fathom_mean": 18, "fathom_spread": 24, "fathom_level": -2,
        **{f'fathom_line_bucket{{le="{le}"}}': count for le, count in [(-1, 0), (4, 3), (9, 3), ("+Inf", 4)]},
        "fathom_line_sum": 72, "fathom_line_count": 4,
        **{f'fathom_weighed_bucket{{key1="w",le="{le}"}}': count for le, count in [(-1, 0), (4, 9), ("+Inf", 12)]},
        'fathom_weighed_count{key1="w"}': 12,
        **{f'fathom_log_bucket{{key1="l",le="{le}"}}': count for le, count in [(9, 3), (49, 3), (99, 4), ("+Inf", 4)]},
        'fathom_log_sum{key1="l"}': 72, 'fathom_log_count{key1="l"}': 4}
    text = served.text()
    assert all(f"# TYPE fathom_{line}\n" in text for line in ["bytes_total counter", "level gauge", "log histogram"])
    assert promtool("check", "metrics", stdin=text) == (0, "")


def test_negative_values_get_buckets_and_lower_no_counter(serve, work):
    served = serve("-n", REQUEST + " { @sum = sum(arg1); @q = quantize(arg1); }")
    work.call(b"x", 10)
    assert served.of_scripts()["fathom_sum_total"] == 10
    work.call(b"x", -3)
    values = served.of_scripts()
    assert (values["fathom_sum_total"], values["fathom_sum_deficit"], values["fathom_q_sum"]) == (10, 3, 7)
    buckets = [(series.split('"')[1], count) for series, count in values.items() if "_bucket" in series]
    assert buckets[:8] == [("-4", 0), ("-2", 1), ("-1", 1), ("0", 1), ("1", 1), ("3", 1), ("7", 1), ("15", 2)]


def test_labels_are_named_by_expressions_or_by_a_pragma(serve, work):
    served = serve("-n", "#pragma D labels @named what, size\n" + REQUEST + """ {
        this->le = 1; self->userName = "u"; @named[copyinstr(arg0), arg1] = count();
        @found[execname, curpsinfo->pr_uid, this->le, self->userName, (int)arg1, arg1, arg1 + 1, ufunc(uregs[R_PC]),
               ustack(1)] = count(); }""")
    work.call(b"x", 7)
    assert served.of_scripts() == {
        'fathom_named_total{what="x",size="7"}': 1,
        'fathom_found_total{execname="served_work",pr_uid="0",le_3="1",user_name="u",arg1="7",arg1_6="7",key7="8",'
        'ufunc="served_work`request",ustack="served_work`request"}': 1}


def test_keys_that_read_the_same_share_a_series(serve, work):
    served = serve("-n", BY_NAME)
    work.call(b"\xff")
    work.call(b"\\377")
    assert served.of_scripts() == {'fathom_requests_total{arg0="\\\\377"}': 2}


def test_a_script_that_prints_and_empties_keeps_its_counters(serve, work):
    served = serve("-qn", REQUEST + """ /arg1/ { @calls[arg1] = count(); @most = max(arg1); }""" + REQUEST + """
        /!arg1/ { printa("%d: %@d\\n", @calls); trunc(@calls); clear(@most); }""")
    for value, times in (9, 2), (0, 1):
        work.call(b"x", value, times)
    served.process.wait_for_output("9: 2\n")
    work.call(b"x", 5)
    assert served.of_scripts() == {'fathom_calls_total{arg1="9"}': 2, 'fathom_calls_total{arg1="5"}': 1,
                                   "fathom_most": 5}


def test_drops_and_faults_are_metrics(serve, work):
    served = serve("-x", "dynvarsize=1k", "-n", REQUEST + " { kept[arg1] = 1; @kept = sum(kept[arg1]); }",
                   "-n", REQUEST + " /arg1 < 7/ { trace(*(int *)8); }")
    work.do("keys", 0, 3000)
    values = served.metrics()
    assert values["fathom_self_faults_total"] == 7
    assert 0 < values['fathom_self_drops_total{kind="dynamic"}'] == 3000 - values["fathom_kept_total"]
    assert values["fathom_self_cpu_seconds_total"] > 0 and values["fathom_self_resident_memory_bytes"] > 1e6


def test_keys_overflow_and_expire_but_not_unseen(serve, work):
    served = serve("-x", "aggkeys=100", "--expire", "1ms", "-n", BY_NAME)
    work.do("keys", 0, 250)
    work.do("nap", 5)
    values = served.metrics()
    counts = [count for series, count in values.items() if series.startswith("fathom_requests")]
    assert sorted(counts) == [1] * 100 + [150] and values['fathom_self_drops_total{kind="key"}'] == 150
    assert "@requests has room for 100 keys" in served.process.stderr
    work.do("nap", 5)
    assert served.metrics()["fathom_self_expired_keys_total"] == 100
    work.call(b"new")
    assert served.of_scripts() == {'fathom_requests_total{overflow="true"}': 150,
                                   'fathom_requests_total{arg0="new"}': 1}


def test_a_reload_keeps_the_values_and_a_bad_one_keeps_the_script(serve, work, tmp_path):
    path = tmp_path / "served.d"
    path.write_text(BY_NAME + REQUEST + " { @old = count(); }")
    served = serve("-s", path)
    work.call(b"x", times=2)
    bad_scripts = {"{ @a = count() +; }": "served.d:1:", "{ @a = count(); @a_total = count(); }": "both be served",
                   "{ @a = count(); } fbt::no_such_function:entry { }": "no_such_function",
                   "{ @a = count(); }\n#pragma D option engine=process\n#pragma D option cpu=0": "run again",
                   None: "No such file"}
    for text, cause in bad_scripts.items():
        path.write_text(REQUEST + text) if text else path.unlink()
        reload(served, "the reload failed")
        served.metrics()
        assert cause in served.process.stderr
        work.call(b"x")
    assert served.of_scripts() == {'fathom_requests_total{arg0="x"}': 7, "fathom_old_total": 7}
    work.call(b"x")
    path.write_text(REQUEST + " { @new = count(); }" + BY_NAME)
    reload(served)
    work.call(b"x")
    assert served.of_scripts() == {'fathom_requests_total{arg0="x"}': 9, "fathom_new_total": 1}
    values = served.metrics()
    assert (values["fathom_self_reloads_total"], values["fathom_self_failed_reloads_total"]) == (1, 5)
    assert values["fathom_self_untraced_seconds_total"] > 0 and len(served.workers()) == 1
    assert served.process.stop(signal.SIGTERM).status == 0
    assert "memfd:fathom" not in Path(f"/proc/{work.pid}/maps").read_text()


def test_the_text_file_is_always_whole(fathom, spawn, work, tmp_path):
    path = tmp_path / "fathom.prom"
    server = spawn(fathom.path, "serve", "--textfile", path, "--every", "5ms", "-n", BY_NAME, "-p", work.pid)
    server.wait_until(path.exists, "writing")
    assert not any("socket" in os.readlink(link) for link in Path(f"/proc/{server.pid}/fd").glob("[3-6]"))
    for first in range(0, 2000, 100):
        work.do("keys", first, 100)
        assert path.read_text().splitlines()[-1].startswith("fathom_self_info{")
    work.process.wait()
    assert server.wait().status == 0 and list(tmp_path.iterdir()) == [path]
    values = parse_metrics(path.read_text())
    assert values['fathom_self_keys{aggregation="@requests"}'] == 2000 and values["fathom_self_tracing"] == 0
    assert promtool("check", "metrics", stdin=path.read_text()) == (0, "")


def test_the_worker_and_the_server_end_together(serve, work):
    served = serve("-n", BY_NAME)
    os.kill(served.workers()[0], signal.SIGKILL)
    assert served.process.wait().status == 1 and "ended by SIGKILL" in served.process.stderr
    served = serve("-n", BY_NAME)
    (worker,) = served.workers()
    served.process.stop(signal.SIGKILL)
    work.process.wait_until(lambda: not Path(f"/proc/{worker}/fd/0").exists(), "its tracer's end")
    assert serve("-n", BY_NAME, "--duration", "1ms").process.wait().status == 0


def test_pprof_reads_the_endpoint_and_shows_lines(serve, work, tmp_path):
    served = serve()
    source = (PROGRAMS / "served_work.c").read_text().splitlines()
    hot = next(number for number, line in enumerate(source, 1) if "the hot line" in line)
    with ThreadPoolExecutor() as pool:
        url = f"http://127.0.0.1:{served.port}/debug/pprof/profile?seconds=1"
        listing = pool.submit(run, ["go", "tool", "pprof", "-list", "burn", url], check=True,
                              env={"PPROF_TMPDIR": str(tmp_path), "no_proxy": "127.0.0.1"})
        served.process.wait_until(served.workers, "starting to sample")
        other = pool.submit(served.fetch, "/debug/pprof/profile?seconds=1")
        while not (listing.done() and other.done()):
            work.do("spin", 20, 0)
            work.do("nap", 10)
    (row,) = [row for row in listing.result().rows if f"{hot}:" in row]
    assert row[0].endswith("s") and "sink++;" in row
    assert other.result()[0] == 200 and other.result()[1].startswith(b"\x1f\x8b")
    work.process.wait()
    assert served.process.wait().status == 0


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "serve needs a script"),
    (["x.d"], 2, "put -s before a script"),
    (["-n", "BEGIN { @ = count(); }", "--listen", "example:80"], 2, "numeric address"),
    (["-n", "BEGIN { @ = count(); }", "--listen", "65536"], 2, "numeric address"),
    (["-n", "BEGIN { @ = count(); }", "--lisen", "0"], 2, "did you mean --listen?"),
    (["-n", "BEGIN { @ = count(); }", "--expire", "5"], 2, "with its unit"),
    (["-n", "BEGIN { @ = count(); }", "-c", "true"], 2, "starts no command"),
    (["-n", "BEGIN { @ = count(); }", "--textfile", "missing/x.prom"], 1, "missing"),
    (["-n", "BEGIN { trace(1); }", "--listen", "0"], 1, "no aggregation"),
    (["-n", "BEGIN { @self_keys = max(1); }", "--listen", "0"], 1, "own metrics"),
    (["-n", "#pragma D labels @a x y\nBEGIN { @a[1] = count(); }", "--listen", "0"], 1, "has 1 key, and this names 2"),
    (["-n", "#pragma D labels @b x\nBEGIN { @a[1] = count(); }", "--listen", "0"], 1, "no clause assigns to @b"),
    (["-n", "#pragma D labels @a x-y\nBEGIN { @a[1] = count(); }", "--listen", "0"], 1, "malformed pragma"),
    (["-n", "BEGIN { @ = count(); exit(7); }", "--listen", "0"], 7, "matched 1 probe"),
])
def test_what_ends_it_at_once(fathom, tmp_path, arguments, status, words):
    result = fathom.run("serve", *arguments, cwd=tmp_path)
    assert result.status == status and words in result.stderr, result.stderr


@pytest.mark.usefixtures("on_both_kernels")
def test_the_rights_of_the_unit_are_enough(spawn, compile_program, public_folder):
    """For another user's process, whose program has been deleted."""
    names = re.findall(r"CAP_(\w+)", (ROOT / "share/fathom.service").read_text())
    prefix = ["setpriv", "--no-new-privs", "--bounding-set", ",+".join(["-all", *names]).lower()]
    program = Path(shutil.copy(compile_program("served_work.c"), public_folder))
    work = Work(spawn(*AS_NOBODY, program))
    work.process.wait_for_output("done\n")
    program.unlink()
    script = BY_NAME + "sched:::sleep /pid == $target/ { @sleeps[stack(2), ustack(8)] = count(); }"
    script += "tick-10ms { @ticks = count(); }"
    with serving("-v", "-n", script, "-p", work.pid, prefix=prefix) as served:
        work.call(b"x", times=3)
        work.do("nap", 20)
        values = served.of_scripts()
        assert "memfd:fathom" in Path(f"/proc/{work.pid}/maps").read_text(), served.process.stderr
    assert values['fathom_requests_total{arg0="x"}'] == 3
    assert any('stack="vmlinux`' in series and "served_work`nap" in series for series in values)
