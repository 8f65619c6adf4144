"""flow, profile and dis on many processes. Uprobes for a set of processes trap all who have the file, so whatever may
use them runs in the guest."""

import collections
import contextlib
import gzip
import json
import os
import signal
from http.client import HTTPConnection

import pytest

from harness import services
from harness.browser import browse
from harness.prefork import Prefork, container_cgroup, inner_id, status_of, unique_copy, watching
from harness.process import AS_NOBODY, NOBODY

IN_PROCESS = ("-x", "engine=process")
IN_GUEST = pytest.mark.guest(programs=["prefork"])
ENGINES = [pytest.param(IN_PROCESS, id="process"), pytest.param(("-x", "engine=kernel"), id="kernel", marks=IN_GUEST)]


@pytest.fixture
def program(public_folder):
    return unique_copy(public_folder)


def finish(tracer):
    result = tracer.stop()
    assert result.status == 0, result.stderr
    assert "cannot follow" not in result.stderr and "error" not in result.stderr
    return result


def calls_by_process(flow):
    """The depth and the name of each call."""
    calls = collections.defaultdict(list)
    for thread in flow["threads"]:
        calls[thread["pid"]] += [(call["depth"], flow["functions"][call["function"]]["name"])
                                 for call in thread["calls"]]
    return dict(calls)


def outermost(flow):
    return {pid: [name for depth, name in calls if depth == 0] for pid, calls in calls_by_process(flow).items()}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_request_is_shown_in_whichever_worker_takes_it(program, spawn, engine):
    server = Prefork(spawn(program, 3, NOBODY))
    only = [] if engine == IN_PROCESS else ["--only", program.name]  # thousands of uprobes take minutes in the guest
    with watching("flow", "--from", "handle_request", "--json", "-x", "follow", *engine, *only,
                  "-p", server.pid) as tracer:
        first, second, newborn = server.order("r0", "r0"), server.order("t1"), server.order("f3", "r3", "x3")
        flow = json.loads(finish(tracer).stdout)
    assert (flow["version"], "pid" in flow) == (2, False)
    assert outermost(flow) == {first: ["handle_request"] * 2, second: ["handle_request"],
                               newborn: ["handle_request"] * 2}
    assert (1, "parse_request") in calls_by_process(flow)[first]
    assert any(depth > 1 and name == "getppid" for depth, name in calls_by_process(flow)[newborn])
    assert {thread["command"] for thread in flow["threads"]} == {program.name}
    assert [thread["tid"] == thread["pid"] for thread in flow["threads"]] == [True, False, True]


def test_every_format_names_the_process(program, spawn, tmp_path):
    server = Prefork(spawn(program, 2))
    workers = [server.order("r0"), server.order("r1")]
    made = {}
    for extension in ["txt", "json", "folded", "html", "dot", "pprof"]:
        path = tmp_path / f"flow.{extension}"
        with watching("flow", "--from", "handle_request", "-o", path, "-p", workers[0], "-p", workers[1]) as tracer:
            server.order("r0", "r1")
            finish(tracer)
        made[extension] = path.read_text() if extension != "pprof" else gzip.decompress(path.read_bytes())
    events = json.loads(made["json"])["traceEvents"]
    for pid in workers:
        label = f"{program.name} (pid {pid})"
        assert f"{label}, thread {pid}: " in made["txt"] and label in made["html"]
        assert f"{label};{program.name}`handle_request " in made["folded"]
        assert label in made["dot"] and label.encode() in made["pprof"]
        assert {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": program.name}} in events
    assert [event["pid"] for event in events if event["name"] == "handle_request"] == workers
    with browse() as browser:
        browser.open(tmp_path / "flow.html")
        page = browser.evaluate("document.body.innerText")
        assert "2 processes" in page and f"(pid {workers[1]}), thread" in page and not browser.errors()


def test_coroutines_at_one_address_stay_in_their_processes(program, spawn):
    server = Prefork(spawn(program, 2))
    with watching("flow", "--only", "on_coroutine", "--hide", "syscall", "--json", "-x", "follow", *IN_PROCESS,
                  "-p", server.pid) as tracer:
        first, second = server.order("o0"), server.order("o1")
        server.order("o0")
        flow = json.loads(finish(tracer).stdout)
    assert {thread["pid"]: [call.get("end") for call in thread["calls"]] for thread in flow["threads"]} == \
        {first: [None], second: ["unfinished"]}


@pytest.mark.parametrize("hidden", [[], ["--hide", "syscall"]])
def test_a_new_program_gets_a_heading_of_its_own(fathom, program, hidden):
    only = ["--only", "handle_request", "--only", "libc`execve", "--only", "libc`fork"]
    result = fathom.run("flow", "--json", *only, "-Z", *hidden, "-x", "follow", *IN_PROCESS, "--", "sh", "-c",
                        f"exec {program} 1", stdin="E0 r0\n", check=True)
    flow = json.loads(result.lines[-1])
    shell, master, worker = flow["threads"]
    assert (shell["command"], shell["pid"]) == ("sh", master["pid"])
    assert master["command"] == worker["command"] == program.name
    assert [name for _, name in calls_by_process(flow)[worker["pid"]]].count("handle_request") == 2


def test_a_worker_that_has_gone_is_not_charged_for_the_rest_of_the_run(program, spawn):
    server = Prefork(spawn(program, 3))
    with watching("flow", "--json", "-x", "follow", *IN_PROCESS, "-p", server.pid) as tracer:
        exited, killed = server.order("x0"), server.order("c1")
        stays = server.order(*["n2"] * 10)
        flow = json.loads(finish(tracer).stdout)
    ends = {thread["pid"]: max(call["start"] + call["duration"] for call in thread["calls"])
            for thread in flow["threads"]}
    assert max(ends[exited], ends[killed]) < ends[stays] - 500e6


def test_one_process_is_shown_as_ever_and_its_workers_are_mentioned(program, spawn):
    server = Prefork(spawn(program, 1))
    with watching("flow", "--json", "-p", server.pid) as tracer:
        server.order("r0")
        result = finish(tracer)
    flow = json.loads(result.stdout)
    assert (flow["version"], flow["pid"], set(flow["threads"][0])) == (1, server.pid, {"tid", "calls"})
    assert "has children that run the same program; to see what they do, give -x follow" in result.stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_a_name_is_waited_for(program, spawn, engine):
    with watching("flow", "--from", "handle_request", "--only", program.name, "--json", *engine,
                  "--name", program.name) as tracer:
        assert f"there is no process named {program.name} yet" in tracer.stderr
        server = Prefork(spawn(program, 0))
        if engine == IN_PROCESS:
            tracer.wait_until(lambda: "before it was found" in tracer.stderr, "finding it")
        worker = server.order("f0", "r0")
        assert outermost(json.loads(finish(tracer).stdout)) == {worker: ["handle_request"]}


@IN_GUEST
def test_a_container_is_traced_from_outside_by_its_cgroup(program, spawn):
    with container_cgroup() as (cgroup, launcher):
        server = Prefork(spawn(*launcher, program, 2))
        with (watching("flow", "--from", "handle_request", "--only", program.name, "--json",
                       "--cgroup", cgroup) as flow,
              watching("dis", "parse_request", "--json", "--cgroup", cgroup) as dis):
            inner = [server.order("r0"), server.order("f2", "r2", "r2")]
            calls, counts = outermost(json.loads(finish(flow).stdout)), json.loads(finish(dis).stdout)
        assert [inner_id(pid) for pid in calls] == inner and not set(calls) & set(inner)
        server.process.wait()
    assert [len(names) for names in calls.values()] == [1, 2]
    assert {pid: hits for pid, (hits, _) in counts_by_process(counts).items()} == dict(zip(calls, [1, 2], strict=True))


def test_nginx():
    with services.nginx() as worker:
        master = status_of(worker.pid, "PPid")
        with watching("flow", "--from", "ngx_http_process_request", "--json", "-x", "follow", *IN_PROCESS,
                      "-p", master) as tracer:
            assert [worker.ask() for _ in range(3)] == [worker.answer] * 3
            os.kill(master, signal.SIGHUP)
            tracer.wait_until(lambda: worker.pid not in services.children_of(master), "reloading")
            [successor] = services.children_of(master)
            assert [worker.ask() for _ in range(2)] == [worker.answer] * 2
            flow = json.loads(tracer.stop().stdout)
    assert {pid: names.count("ngx_http_process_request") for pid, names in outermost(flow).items()} == \
        {worker.pid: 3, successor: 2}
    assert {thread["command"] for thread in flow["threads"]} == {"nginx"}


def test_apache_while_its_pool_grows():
    with (services.apache_master() as server,
          watching("flow", "--from", "ap_process_request", "--only", "ap_*", "--hide", "syscall", "--json", "-x",
                   "follow", *IN_PROCESS, "-p", server.process.pid) as tracer,
          contextlib.ExitStack() as connections):
        for _ in range(5):  # each keeps its worker
            connection = connections.enter_context(contextlib.closing(HTTPConnection("127.0.0.1", server.port)))
            for _ in range(2):
                connection.request("GET", "/index.html")
                assert connection.getresponse().read().decode() == services.PAGE
        flow = json.loads(finish(tracer).stdout)
    assert sum(outermost(flow).values(), []) == ["ap_process_request"] * 10 and len(outermost(flow)) > 2


def test_calls_are_profiled_by_process_without_root(program, spawn, public_folder):
    server = Prefork(spawn(*AS_NOBODY, program, 2))
    with watching("profile", "--calls", "--only", program.name, "-x", "follow", "-p", server.pid,
                  launcher=AS_NOBODY) as tracer:
        burner, napper = server.order("b0", "r0"), server.order("n1", "r1", "r1")
        rows = finish(tracer).rows
    assert [row[-2] for row in rows if row[-1] == f"{program.name}`handle_request"] == ["3"]
    costliest = {int(row[3]): row[5] for row in rows if len(row) == 7 and row[4] == program.name}
    assert (costliest[burner], costliest[napper]) == (f"{program.name}`burn", f"{program.name}`nap")


def weights_by_process(profile, function):
    weights = collections.Counter()
    for stack in profile["stacks"]:
        frames = [profile["functions"][frame] for frame in stack["frames"]]
        assert frames[0]["pid"] == stack["pid"]
        weights[stack["pid"]] += stack["self"] * any(frame["name"] == function for frame in frames)
    return +weights


@IN_GUEST
@pytest.mark.parametrize("choice", ["all", "name", "follow", "ids"])
def test_samples_are_kept_by_process(program, spawn, tmp_path, choice):
    server, other = Prefork(spawn(program, 2)), Prefork(spawn(unique_copy(tmp_path), 1))
    chosen = {server.order("r0"), server.order("r1")}
    flags = {"all": ["--all"], "name": ["--name", program.name], "follow": ["-x", "follow", "-p", server.pid],
             "ids": ["-p", min(chosen), "-p", max(chosen)]}[choice]
    with watching("profile", "--rate", 97, "--json", *flags) as tracer:
        server.order("b0", "b1")
        stranger, newborn = other.order("b0"), server.order("f2", "b2")
        profile = json.loads(tracer.stop().stdout)
    chosen |= {"all": {stranger, newborn}, "ids": set()}.get(choice, {newborn})
    assert (profile["version"], set(weights_by_process(profile, "burn"))) == (2, chosen)


@IN_GUEST
def test_waits_are_kept_by_process(program, spawn):
    server = Prefork(spawn(program, 2))
    with watching("profile", "--off-cpu", "--json", "--name", program.name) as tracer:
        once, thrice = server.order("n0"), server.order("n1", "n1", "n1")
        naps = weights_by_process(json.loads(tracer.stop().stdout), "nap")
    assert set(naps) == {once, thrice} and naps[once] > 90e6 and naps[thrice] > 270e6


def counts_by_process(report):
    """How often the function was entered, and its one branch taken."""
    [branch] = [each for each in report["instructions"] if "taken" in each]
    assert report["instructions"][0]["hits"] == sum(share["hits"] for share in report["instructions"][0]["processes"])
    assert branch["taken"] == sum(share["taken"] for share in branch["processes"]) and "line" in branch
    return {share["pid"]: (share["hits"], share["taken"]) for share in branch["processes"]}


@pytest.mark.parametrize("engine", ENGINES)
def test_instructions_are_counted_by_process(program, spawn, engine):
    server = Prefork(spawn(program, 2, NOBODY))
    with watching("dis", "parse_request", "--json", "-x", "follow", *engine, "-p", server.pid) as tracer:
        even, odd, newborn = server.order("r0", "r0", "t0"), server.order("r1", "r1"), server.order("f2", "x2")
        counts = counts_by_process(json.loads(finish(tracer).stdout))
    assert counts in ({even: (3, 3), odd: (2, 0), newborn: (1, 1)}, {even: (3, 0), odd: (2, 2), newborn: (1, 0)})


def test_one_listing_serves_several_ids(program, spawn):
    server = Prefork(spawn(program, 2))
    first, second = server.order("r0"), server.order("r1")
    with watching("dis", "parse_request", "-p", first, "-p", second) as tracer:
        server.order("r0", "r1", "r1")
        result = finish(tracer)
    assert result.stdout.count("`parse_request\n") == 1
    assert {int(row[3]): (row[1], row[4]) for row in result.rows[-2:]} == \
        {first: ("1", program.name), second: ("2", program.name)}


def test_a_function_that_comes_later_is_listed_in_full(fathom, program):
    result = fathom.run("dis", "parse_request", "-Z", "--json", "-x", "follow", *IN_PROCESS, "--", "sh", "-c",
                        f"{program} 2; true", stdin="r0 r1 r1\n", check=True)
    counts = counts_by_process(json.loads(result.lines[-1]))
    assert sorted(hits for hits, _ in counts.values()) == [1, 2]


@pytest.mark.parametrize(("words", "message"), [
    (["flow", "--all"], "flow does not take --all"), (["leaks", "--all"], "leaks does not take --all"),
    (["profile", "--calls", "--all"], "profile --calls does not take --all"),
    (["dump", "--on", "crash", "--all"], "dump does not take --all"),
    (["flow", "--name", "a", "-p", "1"], "give either -p or a command, or a selector"),
    (["dis", "f", "--name", "a", "--name", "b"], "--name can be given only once"),
    (["profile", "--all", "--name", "a"], "--all cannot be given with"),
    (["leaks", "--name", "/usr/sbin/nginx"], "--name takes a name as ps -e shows it"),
    (["dump", "--count", "2", "--", "true"], "--count is for many processes"),
    (["dump", "-x", "bufsize=1m", "--", "true"], "cannot be set here"),
    (["analyze", "-p", "1", "-p", "2"], "more than one target"), (["guard", "--name", "a"], "there is no flag --name"),
])
def test_misuse(fathom, words, message):
    result = fathom.run(*words)
    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize("command", [["flow"], ["leaks"], ["dis", "main"]])
def test_a_name_that_never_turns_up(fathom, program, command):
    result = fathom.run(*command, *IN_PROCESS, "--duration", "100ms", "--name", program.name)
    assert f"no process ever matched: there was none named {program.name}" in result.stderr
