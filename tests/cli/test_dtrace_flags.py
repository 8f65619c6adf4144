"""Each flag of the dtrace(1) command line."""

import re
import signal

import pytest

from harness import ROOT
from harness.process import run

HELLO = 'BEGIN { printf("hello\\n"); exit(0); }'


@pytest.fixture
def script(tmp_path):
    def write(text, name="script.d"):
        path = tmp_path / name
        path.write_text(text)
        return path
    return write


@pytest.mark.parametrize("word", ["-V", "--version", "version"])
def test_version(fathom, word):
    assert re.fullmatch(r"fathom \d+\.\d+\.\d+\n", fathom.run(word, check=True).stdout)


@pytest.mark.parametrize("word", ["--help", "help"])
def test_help_names_every_flag(fathom, word):
    text = fathom.run(word, check=True).stdout
    assert [letter for letter in "bcCDefFGhHiIlLmnopPqsSUvVwxZ" if not re.search(rf" -{letter}\b", text)] == []


def test_the_manual_lists_exactly_the_options_that_exist():
    options = re.findall(r'^    \{"(\w+)", ', (ROOT / "src/lang/options.c").read_text(), re.MULTILINE)
    manual = (ROOT / "docs/command-line.md").read_text().split("\n## Options\n")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(options)


def test_a_link_lends_its_name(fathom, tmp_path):
    link = tmp_path / "dtrace"
    link.symlink_to(fathom.path)
    assert run([link, "-n", HELLO], check=True).stderr == "dtrace: description 'BEGIN ' matched 1 probe\n"
    assert run([link, "extra", "-qn", "BEGIN { trace($$1); exit(0); }"], check=True).lines == ["extra"]
    assert "Commands:" not in run([link, "--help"], check=True).stdout


def test_default_output_and_quiet(fathom):
    assert fathom.run("-n", HELLO, check=True).rows[0] == ["CPU", "ID", "FUNCTION:NAME"]
    result = fathom.run("-qn", HELLO, check=True)
    assert (result.stdout, result.stderr) == ("hello\n\n", "")


def test_programs_run_in_the_order_given(fathom, script):
    result = fathom.run("-q", "-n", "BEGIN { n = 1; }", "-s", script("BEGIN { n *= 10; }"), "-s", "-",
                        "-n", "BEGIN { trace(n); exit(0); }", stdin="BEGIN { n += 2; }", check=True)
    assert result.lines == ["12"]


def test_standard_input_by_its_path(fathom):
    assert fathom.run("-qs", "/dev/stdin", stdin=HELLO, check=True).lines == ["hello"]


@pytest.mark.parametrize("flag, description, fired", [
    ("-P", "syscall", "exit_group:entry"),
    ("-m", "syscall:", "exit_group:entry"),
    ("-f", "exit_group", "exit_group:entry"),
    ("-n", "exit_group:entry", "exit_group:entry"),
    ("-i", "2", ":END"),
])
def test_a_short_description_ends_in_the_field_of_its_flag(fathom, flag, description, fired):
    clause = ' /pid == $target || probename == "END"/ { printf("%s:%s\\n", probefunc, probename); }'
    assert fathom.run("-q", flag, description + clause, "-c", "true", check=True).lines[-1] == fired


def test_operands_are_arguments_wherever_they_stand(fathom):
    result = fathom.run("-q", "1", "-n", 'BEGIN { printf("%d %d %d", $1, $2, $3); exit(0); }', "2", "--", "-3")
    assert result.lines == ["1 2 -3"]


@pytest.mark.parametrize("flags, ending", [("-qs", "\n"), ("-q -x strsize=1k -s", "\n"), ("-Cqs", "\n"),
                                           ("-qs", "\r\n"), ("-q -C -s ", "\r\n")])
def test_an_interpreter_file(fathom, script, flags, ending):
    path = script(f"#!{fathom.path} {flags}{ending}BEGIN {{ trace($$1); exit(0); }}{ending}")
    path.chmod(0o755)
    assert run([path, "two words"], check=True).lines == ["two words"]


def test_a_joined_program_is_not_taken_for_an_interpreter_line(fathom, script):
    path = script("#!/bin/sh\n")
    assert fathom.run("-qnBEGIN { trace($$1); exit(0); }", path, check=True).lines == [str(path)]


@pytest.mark.parametrize("words", [["-p{}"], ["-p {}"], ["-p", "{}"]])
def test_a_process_is_the_target_until_it_ends(fathom, spawn, words):
    target = spawn("cat")
    flags = [word.format(target.pid) for word in words]
    tracer = fathom.start("-n", 'END { printf("%d", $target); }', *flags)
    target.wait()
    result = tracer.wait()
    assert (result.status, result.rows[-1][-1]) == (0, str(target.pid))


def test_commands_are_split_into_words(fathom):
    result = fathom.run("-qn", "BEGIN { }", "-c", r"""printf '<%s>' "a b" c\ d '$HOME' *""", check=True)
    assert result.lines == ["<a b><c d><$HOME><*>"]


def test_tracing_lasts_until_the_last_target_ends(fathom, spawn):
    first, second = spawn("cat"), spawn("cat")
    tracer = fathom.start("-n", 'END { printf("%d", $target); }', "-p", first.pid, "-c", "echo one", "-c", "echo two",
                          "-p", second.pid)
    first.wait()
    tracer.wait_until(lambda: "one" in tracer.stdout and "two" in tracer.stdout, "running both commands")
    assert tracer.running and "END" not in tracer.stdout
    second.wait()
    assert tracer.wait().rows[-1][-1] == str(first.pid)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_runs_end_and_prints_aggregations(fathom, number):
    result = fathom.start("-n", 'BEGIN { @ = sum(77); } END { printf("goodbye"); }').stop(number)
    assert (result.status, result.rows[-2][-1], result.lines[-1]) == (0, "goodbye", "77")


def test_output_is_appended_to_a_file(fathom, tmp_path):
    path = tmp_path / "out"
    path.write_text("old\n")
    assert fathom.run("-qn", HELLO, "-o", path, check=True).stdout == ""
    fathom.run("-ln", "BEGIN", "-o", path, check=True)
    assert path.read_text().split() == "old hello ID PROVIDER MODULE FUNCTION NAME 1 dtrace BEGIN".split()


def test_listing(fathom):
    everything = fathom.run("-l", check=True).rows
    assert everything[:2] == [["ID", "PROVIDER", "MODULE", "FUNCTION", "NAME"], ["1", "dtrace", "BEGIN"]]
    some = fathom.run("-l", "-f", "syscall::getppid", "-n", "END", check=True).rows[1:]
    assert [row[-1] for row in some] == ["END", "entry", "return"]
    assert all(row in everything for row in some)


def test_listing_a_command_does_not_run_it(fathom, tmp_path):
    rows = fathom.run("-ln", "pid$target:libc:chdir:entry", "-c", f"touch {tmp_path}/ran", check=True).rows
    assert rows[1][2:] == ["libc.so.6", "chdir", "entry"]
    assert not (tmp_path / "ran").exists()


def test_listing_argument_types(fathom):
    lines = fathom.run("-lvn", "proc:::signal-send", check=True).lines
    assert lines[-4:] == ["Argument Types", "args[0]: lwpsinfo_t *", "args[1]: psinfo_t *", "args[2]: int"]


def test_the_stability_report_takes_the_least_stable_probe(fathom):
    assert "Identifier Names: Stable" in fathom.run("-evn", "BEGIN", check=True).lines
    assert "Identifier Names: Unstable" in fathom.run("-evn", "BEGIN, syscall::read:entry", check=True).lines


def test_compiling_alone_runs_nothing(fathom):
    result = fathom.run("-en", HELLO, check=True)
    assert (result.stdout, result.stderr) == ("", "")
    assert fathom.run("-en", "BEGIN { trace(); }").status == 1
    listed = fathom.run("-eSn", "BEGIN { trace(pid + 424242); }", check=True)
    assert listed.stdout == "" and re.search("424242|0x67932", listed.stderr)


def test_destructive_actions_need_leave(fathom, tmp_path):
    text = f'BEGIN {{ system("touch {tmp_path}/ran"); exit(0); }}'
    refused = fathom.run("-n", text)
    assert refused.status == 1 and "-w" in refused.stderr and not (tmp_path / "ran").exists()
    fathom.run("-wn", text, check=True)
    assert (tmp_path / "ran").exists()


def test_descriptions_may_match_nothing_only_with_leave(fathom):
    assert fathom.run("-n", "no:such:probe:here { }", "-n", HELLO).status == 1
    assert fathom.run("-qZn", "no:such:probe:here { }", "-n", HELLO, check=True).lines == ["hello"]


def test_buffer_size_and_drop_tags(fathom):
    text = "BEGIN { tracemem(alloca(20000), 20000); } BEGIN { exit(0); }"
    assert fathom.run("-qn", text, check=True).stderr == ""
    plain = fathom.run("-b", "4k", "-qn", text, check=True).stderr
    assert "1 drop" in plain and "DTRACEDROP" not in plain
    assert "[DTRACEDROP_PRINCIPAL] 1 drop" in fathom.run("-b4k", "-xdroptags", "-qn", text, check=True).stderr


@pytest.mark.parametrize("size", ["257m", "900g"])
@pytest.mark.parametrize("option", ["bufsize", "aggsize", "dynvarsize"])
def test_a_size_beyond_the_limit_is_lowered_aloud(fathom, option, size):
    result = fathom.trace("BEGIN { kept[1] = 2; trace(kept[1]); exit(0); }", "-x", f"{option}={size}")
    assert result.stdout.split() == ["2"]
    assert result.stderr == f"fathom: {option} lowered to 256m, which is the most\n"


def test_error_tags_only_on_request(fathom):
    assert "D_SYNTAX" not in fathom.run("-n", "BEGIN { ) }").stderr
    assert fathom.run("-x", "errtags", "-n", "BEGIN { ) }").stderr.startswith("fathom: [D_SYNTAX] ")
    assert fathom.run("-s", "-", stdin="#pragma D option errtags\nBEGIN { x = y; }").stderr.startswith("fathom: [D_")


def test_options_come_from_the_environment_too(fathom):
    assert fathom.run("-n", HELLO, env={"DTRACE_OPT_QUIET": ""}, check=True).lines == ["hello"]
    assert len(fathom.run("-n", HELLO, "-xquiet=no", env={"DTRACE_OPT_QUIET": ""}, check=True).lines) == 2


def test_options_change_the_environment_of_commands(fathom):
    result = fathom.run("-qn", "BEGIN { }", "-xsetenv=NEW=a=b", "-xunsetenv=OLD", "-c", "sh -c 'echo $NEW.$OLD.'",
                        env={"OLD": "old"}, check=True)
    assert result.lines == ["a=b.."]


def test_the_preprocessor_finds_headers(fathom, script, tmp_path):
    (tmp_path / "include").mkdir()
    script("#define FAR 20\n", "include/far.h")
    script("#define NEAR 1\n", "near.h")
    path = script('#include "near.h"\n#include <far.h>\nBEGIN { linux = NEAR + FAR + GIVEN; trace(linux); exit(0); }',
                  'odd "name".d')
    result = fathom.run("-qCH", "-I", tmp_path / "include", "-D", "GIVEN=300", "-s", path, check=True)
    assert result.lines == ["321"] and "far.h" in result.stderr


def test_a_provider_definition_becomes_a_header_and_an_object(fathom, script, tmp_path):
    path = script("provider shop { probe sale(int); };", "shop.d")
    fathom.run("-h", "-s", path, cwd=tmp_path, check=True)
    assert "SHOP_SALE" in (tmp_path / "shop.h").read_text()
    fathom.run("-64", "-C", "-G", "-s", path, "-o", "probes.o", cwd=tmp_path, check=True)
    assert (tmp_path / "probes.o").read_bytes().startswith(b"\x7fELF")
