"""What the other guest tests take for granted."""

import errno
import os
import socket
from pathlib import Path

import pytest

from harness import ROOT

pytestmark = pytest.mark.guest


def test_it_is_debians_kernel_on_two_cpus():
    assert os.uname().release.startswith(os.environ["FATHOM_GUEST"] + ".")
    assert (os.getuid(), os.cpu_count()) == (0, 2)


def test_the_checkout_is_read_only_and_tmp_is_not():
    with pytest.raises(OSError) as refusal:
        (ROOT / "build" / "written-by-the-guest").touch()
    assert refusal.value.errno == errno.EROFS
    assert Path("/tmp/written-by-the-guest").write_text("text") == 4


def test_loopback_is_the_only_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert server.accept()[1] == client.getsockname()
