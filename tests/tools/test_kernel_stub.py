"""What --remote and --vmcore say of a stub or a file that will not do. No kernel is booted."""

import contextlib
import gzip
import socket
import threading

import pytest

from harness.debugged_guest import kernel
from harness.process import FATHOM

# It waits at its first instruction, and once let go finds nothing to boot.
BARE_QEMU = ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none", "-m", "16", "-S"]


def refusal(tmp_path, *arguments):
    result = kernel(*arguments, cache=tmp_path)
    assert result.status == 1 and result.stdout == ""
    return result.stderr


def packet(text):
    return f"+${text}#{sum(text.encode()) % 256:02x}".encode()


@pytest.mark.parametrize("command", ["debug", "ps"])
def test_a_stub_that_is_absent(tmp_path, command):
    assert f"{tmp_path}/stub: No such file or directory; is QEMU running" in refusal(
        tmp_path, command, "--remote", tmp_path / "stub")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Connection refused" in refusal(tmp_path, command, "--remote", f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize("answer, message", [
    (packet(""), "is not QEMU's"),
    (b"SSH-2.0-OpenSSH_9.2\r\n", "does not speak the gdb remote protocol"),
    (b"$" + b"x" * 70000, "does not speak the gdb remote protocol"),
    (b"", "lost the stub at"),
    (packet("PhyMemMode") + packet("l<architecture>aarch64</architecture>"), "is not an x86-64 machine"),
    (packet("PhyMemMode") + packet("i386:x86-64") + packet("\033[2J"), r'it gave "\033[2J" for OK'),
], ids=["another stub", "another protocol", "endless", "gone", "another processor", "nonsense"])
def test_a_peer_that_is_not_qemu(tmp_path, answer, message):
    with socket.create_server(str(tmp_path / "stub"), family=socket.AF_UNIX) as server:
        def serve():
            with server.accept()[0] as peer, contextlib.suppress(ConnectionError):
                peer.sendall(answer)
                peer.shutdown(socket.SHUT_WR)
                while peer.recv(4096):
                    pass
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        assert message in refusal(tmp_path, "debug", "--remote", tmp_path / "stub")


def test_a_machine_that_has_not_booted_is_let_go(spawn, tmp_path):
    with socket.socket() as holder:  # keeps the port from others, until QEMU has it
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        qemu = spawn(*BARE_QEMU, "-gdb", f"tcp:{address}", "-monitor", "stdio")
        qemu.send("info status\n")
        qemu.wait_for_output("VM status: paused")
    assert "the machine has not finished booting" in refusal(tmp_path, "debug", "--remote", address)
    qemu.send(f"info status\nsystem_reset\nstop\nsystem_reset\ndump-guest-memory {tmp_path}/dump\nquit\n")
    assert "VM status: running" in qemu.wait().stdout
    assert "had not finished booting" in refusal(tmp_path, "ps", "--vmcore", tmp_path / "dump")


def test_a_file_that_is_no_dump(fathom, tmp_path):
    (tmp_path / "vmcore.gz").write_bytes(gzip.compress(b"\x7fELF"))
    assert "is compressed; unpack it with gzip -d" in refusal(tmp_path, "ps", "--vmcore", tmp_path / "vmcore.gz")
    assert "is not an ELF dump of a kernel" in refusal(tmp_path, "log", "--vmcore", FATHOM)
    assert "No such file" in refusal(tmp_path, "ps", "--vmcore", tmp_path / "none")
    fathom.run("dump", "--small", "-o", tmp_path / "core", "--", "sh", "-c", "kill -SEGV $$")
    assert "for the core of a process, use analyze" in refusal(tmp_path, "ps", "--vmcore", tmp_path / "core")


@pytest.mark.parametrize("arguments, message", [
    (["debug"], "debug needs --remote SOCKET or --vmcore FILE"),
    (["ps", "--remote", "a", "--vmcore", "b"], "give one --remote or one --vmcore"),
    (["log", "--new", "--vmcore", "b"], "a stopped kernel logs nothing more"),
    (["ps", "--commands", "a"], "only for debug"),
    (["debug", "--remote", "a", "--json"], "not for debug"),
])
def test_misuse(tmp_path, arguments, message):
    result = kernel(*arguments, cache=tmp_path, cwd=tmp_path)
    assert result.status == 2 and message in result.stderr
