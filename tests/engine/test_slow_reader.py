"""Whatever holds up the tracer's output does not hold up the process, nor cost it a firing."""

import shlex

import pytest

# It says that it has finished by making a file, which is all that the reader waits for.
PROGRAM = """import ctypes, os, sys, time, _ctypes
libc = ctypes.CDLL(None)
for number in range(30000):
    libc.abs(number)
time.sleep(0.3)
for _ in range(3):
    if sys.argv[2] == "fork" and os.fork():
        os.wait()
        continue
    library = ctypes.CDLL("libbz2.so.1.0")
    library.BZ2_bzlibVersion()
    _ctypes.dlclose(library._handle)
    if sys.argv[2] == "fork":
        os._exit(0)
open(sys.argv[1], "w")
"""
COUNT = 'pid$target:libbz2*:BZ2_bzlibVersion:entry { @ = count(); } END { printa("\\ncalls %@d\\n", @); }'


@pytest.mark.parametrize("way", ["load", "fork"])
@pytest.mark.parametrize("clause", [
    '{ printf("%d is a number\\n", arg0); }',
    "/arg0 < 5000/ { trace(copyinstr(8)); }",
    '/arg0 == 29999/ { system("until [ -e DONE ]; do sleep 0.05; done"); }',
], ids=["output", "messages", "command"])
def test_libraries_and_children_get_their_probes_meanwhile(fathom, spawn, tmp_path, clause, way):
    done = tmp_path / "done"
    (tmp_path / "program.py").write_text(PROGRAM)
    script = f"pid$target:libc:abs:entry {clause} {COUNT}".replace("DONE", str(done))
    command = [fathom.path, "-Zqw", *["-xfollow"] * (way == "fork"), "-n", script,
               "-c", f"/usr/bin/python3 {tmp_path}/program.py {done} {way}"]
    reader = f"until [ -e {done} ]; do sleep 0.05; done; grep -aE 'calls|held up|waiting'"
    assert spawn("sh", "-c", f"{shlex.join(map(str, command))} 2>&1 | ({reader})").wait().lines == ["calls 3"]
