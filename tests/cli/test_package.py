"""The Debian package, unpacked, and the help that it and the program give."""

import re

import pytest

from harness import BUILD, EXAMPLES, ROOT
from harness.process import FATHOM, run

BUILD_LIMIT = 600


@pytest.fixture(scope="module")
def package():
    run([ROOT / "scripts/package", "deb"], check=True, timeout=BUILD_LIMIT)
    (path,) = BUILD.glob("fathom_*.deb")
    return path


@pytest.fixture(scope="module")
def usr(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run(["dpkg-deb", "--extract", package, folder], check=True)
    return folder / "usr"


@pytest.fixture(scope="module")
def manual(usr):
    """With each paragraph on one line."""
    source = run(["zcat", usr / "share/man/man1/fathom.1.gz"], check=True).stdout
    result = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=1000n"], stdin=source, check=True)
    assert result.stderr == ""
    return result.stdout


@pytest.fixture(scope="module")
def commands():
    """Those that do a job, as the program lists them."""
    listed = re.findall(r"^  (\w+) ", run([FATHOM, "--help"], check=True).stdout.split("Commands:")[1], re.MULTILINE)
    return [name for name in listed if name not in ("help", "version", "fathom")]


def field(package, name):
    return run(["dpkg-deb", "--field", package, name], check=True).stdout.strip()


def test_it_depends_on_each_library_and_on_no_compiler(package, usr):
    needed = re.findall(r"NEEDED +(\S+)", run(["objdump", "-p", usr / "bin/fathom"], check=True).stdout)
    found = run(["dpkg-query", "--search", *(f"/lib/x86_64-linux-gnu/{name}" for name in needed),
                 *(f"/usr/lib/x86_64-linux-gnu/{name}" for name in needed)]).lines
    owners = {line.split(":")[0] for line in found}
    assert len(found) == len(needed)
    assert "libbpf1" in owners
    opened = {"libedit2", "libmicrohttpd12"}
    assert {item.split()[0] for item in field(package, "Depends").split(", ")} == owners | opened
    assert {"cpp", "libdebuginfod1"} <= set(field(package, "Suggests").split(", "))


def test_its_version_is_the_programs(package, usr):
    assert run([usr / "bin/fathom", "-V"], check=True).lines == [f"fathom {field(package, 'Version')}"]


def test_it_has_one_program_and_leaves_the_name_dtrace_alone(package, usr):
    assert [path.name for path in (usr / "bin").iterdir()] == ["fathom"]
    assert list(usr.rglob("*dtrace*")) == []
    entries = run(["dpkg-deb", "--contents", package], check=True).rows
    assert {(mode, owner) for mode, owner, *_ in entries} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")}


def test_it_has_the_examples_the_pages_and_completion(usr):
    documents = usr / "share/doc/fathom"
    for source in [*EXAMPLES.rglob("*.d"), *(ROOT / "docs").iterdir(), *ROOT.glob("lib/*.d"), ROOT / "README.md"]:
        assert (documents / source.relative_to(ROOT)).read_bytes() == source.read_bytes()
    assert "R_PC" in (documents / "lib/registers.d").read_text()
    for path in "bash-completion/completions/fathom", "zsh/vendor-completions/_fathom", "fathom/complete":
        assert (usr / "share" / path).is_file()


def test_its_unit_is_sound_and_nothing_enables_it(package, usr, tmp_path):
    unit = tmp_path / "fathom.service"
    unit.write_text((usr / "lib/systemd/system/fathom.service").read_text().replace("=fathom ", f"={usr}/bin/fathom "))
    verdict = run(["systemd-analyze", "verify", "--man=no", unit], check=True)
    assert "fathom" not in verdict.stdout + verdict.stderr
    assert list(usr.rglob("*.wants")) == [] and "postinst" not in run(["dpkg-deb", "--info", package]).stdout


def test_the_program_is_small_and_stripped(usr):
    assert (usr / "bin/fathom").stat().st_size < 3_000_000
    assert not re.search(r"\.symtab|\.debug_", run(["readelf", "-SW", usr / "bin/fathom"], check=True).stdout)


def test_the_program_needs_no_other_but_for_the_preprocessor(usr, tmp_path):
    script = 'syscall::exit_group:entry /pid == $target/ { printf("%s %d", curpsinfo->pr_fname, ENOENT); }'
    bare = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}}
    assert run([usr / "bin/fathom", "-qn", script, "-c", "/bin/true"], check=True, **bare).lines == ["true 2"]
    refused = run([usr / "bin/fathom", "-Cs", "-"], stdin="BEGIN { }", **bare)
    assert refused.status == 1 and "install cpp" in refused.stderr


def test_the_manual_says_all_that_the_help_does(usr, manual, commands):
    text = " ".join(manual.split())
    for words in [[], *([name] for name in commands)]:
        lines = run([usr / "bin/fathom", *words, "--help"], check=True).lines
        said = [" ".join(line.removeprefix("Usage:").split()) for line in lines if line != "Commands:"]
        assert [line for line in said if line not in text] == []


def test_the_manuals_link_gives_dtrace(usr, manual, tmp_path):
    (command,) = re.findall(r"ln -s .*", manual)
    run(["sh", "-c", command.replace("/usr/local/bin", str(tmp_path))], env={"PATH": f"{usr}/bin:/usr/bin"}, check=True)
    assert run([tmp_path / "dtrace", "-n", "BEGIN { exit(0); }"], check=True).stderr.startswith("dtrace: ")


def test_every_command_has_help_that_ends_in_an_example(fathom, commands):
    assert {"flow", "kernel", "doctor"} <= set(commands)
    for name in commands:
        text = fathom.run(name, "--help", check=True).stdout
        assert re.fullmatch(rf"(?s)Usage: fathom {name} .*\n\nFor example[^\n]*:\n  fathom {name} [^\n]+\n", text)
        assert max(map(len, text.splitlines())) <= 120
        assert fathom.run("help", name, check=True).stdout == fathom.run(name, "-h", check=True).stdout == text
    for name in "help", "version":
        assert fathom.run(name, "--help", check=True).stdout == fathom.run("--help", check=True).stdout


def test_the_help_has_exactly_the_flags_that_a_command_takes(fathom, commands):
    shared = {"--json", "--duration", "--name", "--cgroup", "--all", "--help"}
    for name in commands:
        taken = set(re.findall(r'\{"(--?[a-z][-a-z]*)"', (ROOT / f"src/cli/commands/{name}.c").read_text()))
        described = set(re.findall(r"(?<![\w-])--[a-z][-a-z]*", fathom.run(name, "--help", check=True).stdout))
        assert {flag for flag in taken if flag.startswith("--")} == described - (shared - taken)


def test_the_examples_are_good_usage(fathom, commands):
    """--help is obeyed only once the flags around it have been read."""
    for name in commands:
        example = fathom.run(name, "--help", check=True).lines[-1].replace("PID", "4711")
        run(["sh", "-c", example.replace(f"fathom {name}", f'"$0" {name} --help', 1), fathom.path], check=True)
