"""Presses Tab in a real bash and a real zsh, with what `meson install` installs."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness import BUILD
from harness.process import TIME_LIMIT, run

# Ctrl-T prints the line as it stands, and empties it.
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], r"""
        BASH_COMPLETION_USER_DIR=$SHARE/bash-completion
        source /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<%s>\n" "[$READLINE_LINE]"; READLINE_LINE='
        """),
    "zsh": (["zsh", "--no-rcs"], r"""
        fpath=($SHARE/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        show() { printf "<%s>\n" "[$BUFFER]"; BUFFER= }
        zle -N show && bindkey -e && bindkey '^T' show
        """),
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder], check=True)
    return next(folder.rglob("bin/fathom")).parents[1]


@pytest.fixture(scope="module", params=SHELLS)
def press(request, prefix, tmp_path_factory):
    """press(KEYS) gives the line that results."""
    home = tmp_path_factory.mktemp("home")
    command, setup = SHELLS[request.param]
    (home / "setup").write_text(setup)
    (home / "script.d").touch()
    (home / "libraries").mkdir()
    (home / "libation").touch()
    keyboard, terminal = pty.openpty()
    environment = {"PATH": f"{prefix}/bin:/usr/bin", "HOME": home, "TERM": "vt100", "SHARE": prefix / "share"}

    def read_until(pattern):
        seen = ""
        while not (match := re.search(pattern, seen)):
            assert select.select([keyboard], [], [], TIME_LIMIT)[0], seen
            seen += os.read(keyboard, 65536).decode(errors="replace")
        return match

    def press(keys):
        os.write(keyboard, f"{keys}\x14".encode())
        line = read_until(r"(?s)<\[([^\n]*)\]>")[1]
        assert not (home / "ran").exists()
        return line

    with subprocess.Popen(["setsid", "--ctty", *command], stdin=terminal, stdout=terminal, stderr=terminal, cwd=home,
                          env=environment) as shell:
        try:
            os.write(keyboard, b"source ./setup; PS1=ready$((6 * 7))\n")
            read_until("ready42")
            yield press
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)


@pytest.mark.parametrize("typed, added", [
    ("fathom run opensn", "oop "),
    ("fathom run opensnoop --fai", "led "),
    ("fathom prof", "ile "),
    ("fathom help doc", "tor "),
    ("fathom --he", "lp "),
    ("fathom flow --no-", "fold "),
    ("fathom --cg", "roup "),
    ("fathom leaks --nam", "e "),
    ("fathom kernel sysc", "alls "),
    ("fathom kernel ps --sta", "cks "),
    ("fathom doctor locks", "tat "),
    ("fathom dump --on ha", "ng="),
    ("fathom -qs scr", "ipt.d "),
    ("fathom analyze scr", "ipt.d "),
    ("fathom -x flowi", "ndent "),
    ("fathom -qx bufpo", "licy="),
    ("fathom -x bufpolicy=r", "ing "),
    ("fathom help opt", "ions "),
    ("fathom -L lib", "raries/"),
    ("fathom guard -- sha256s", "um "),
    ("fathom flow -- fathom vers", "ion "),
    ("fathom -P locks", "tat "),
    ("fathom -n BEG", "IN "),
    ("fathom -n sysc", "all:"),
    ("fathom -n syscall::getpp", "id:"),
    ("fathom -ln syscall::getppid:r", "eturn "),
    ("fathom -f syscall::getpp", "id "),
    ("fathom -n sdt:::sched_swi", "tch "),
    ("fathom -n fbt::vfs_fsync_ra", "nge:"),
    ("fathom -qn 'BEGIN { n = 1; } sched:::on-", "cpu"),
    ('fathom -n "proc:::exit,proc:::exec-s', "uccess"),
    ("fathom -n 'pid$t", "arget:"),
    ("fathom -n nothing:of:the:kind", ""),
])
def test_one_way_to_go_on(press, typed, added):
    assert press(typed + "\t") == typed + added


def test_a_description_field_by_field(press):
    assert press("fathom -n 'sysc\t\tgetpp\te\t") == "fathom -n 'syscall:vmlinux:getppid:entry"


def test_the_functions_of_a_process(press, spawn):
    target = spawn("cat")
    target.send("live\n")
    target.wait_for_output("live")
    for typed, added in [(f"fathom -p {target.pid} -n 'pid$target:libc:getpwuid_", "r:"),
                         (f"fathom -p{target.pid} -n pid\\$target:libc:getpwuid_r:re", "turn "),
                         (f"fathom flow -p {target.pid} --from getpwuid_", "r "),
                         (f"fathom dis -p {target.pid} 'libc`getpwuid_", "r")]:
        assert press(typed + "\t") == typed + added
    assert press(f"fathom analyze -p {target.pid}\t").split()[-1].startswith(str(target.pid))
    behind = f"' -p {target.pid}"
    assert press(f"fathom -n 'pid$target::getpwuid_{behind}" + "\x02" * len(behind) + "\t") == (
        f"fathom -n 'pid$target::getpwuid_r:{behind}")


@pytest.mark.parametrize("typed", ["fathom -c 'touch ran' -n 'pid$target::ma", "fathom -s $(touch ran) -n BE",
                                   "fathom flow --from 'ma`touch ran`"])
def test_nothing_on_the_line_is_run(press, typed):
    assert press(typed + "\t").startswith(typed)


def test_a_name_that_a_process_chose_is_offered_only_if_it_is_a_plain_word(press, spawn, tmp_path):
    for name, added in ("odd_shell", "_shell:"), ("odd;shell", ""):
        target = spawn(shutil.copy("/bin/bash", tmp_path / name), "-c", "echo live; read")
        target.wait_for_output("live")
        typed = f"fathom -p {target.pid} -n pid{target.pid}:odd"
        assert press(typed + "\t") == typed + added
    assert press("fathom flow --name odd\t") == "fathom flow --name odd_shell "
