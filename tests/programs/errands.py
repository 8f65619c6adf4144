"""Does a little of everything that docs/one-liners.md looks for, once it has read a line.

With the path of a disk, it also does what only the one-liners for the whole machine look for.
"""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def run_errands():
    with contextlib.suppress(FileNotFoundError):
        open("/no/such/errand")
    with open("errand.log", "wb", buffering=0) as log:
        log.write(b"x" * 1234)
        os.fsync(log.fileno())
    os.unlink("errand.log")
    os.write(2, b"a complaint\n")
    ctypes.CDLL(None).getenv(b"ERRAND_LEVEL")
    socket.getaddrinfo("127.0.0.1", 80, flags=socket.AI_NUMERICHOST)
    bytearray(b"x" * 3_000_000)
    ctypes.CDLL(None).usleep(100_000)  # time.sleep() counts from before its system call
    end = time.process_time() + 0.1
    while time.process_time() < end:
        sum(range(1000))


def use_machine(disk):
    with subprocess.Popen(["sleep", "77"]) as sleeper:
        # Its parent wakes in the middle of exec(), which a signal could still make fail. 230 is clock_nanosleep.
        while not Path(f"/proc/{sleeper.pid}/syscall").read_text().startswith("230 "):
            time.sleep(0.01)
        sleeper.send_signal(signal.SIGTERM)
    with contextlib.suppress(FileNotFoundError):
        subprocess.run(["/no/such/program"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    with open(disk, "r+b", buffering=0) as device:
        device.write(bytes(4096))
        os.fsync(device.fileno())


print("waiting", flush=True)
sys.stdin.readline()
run_errands()
if sys.argv[1:]:
    use_machine(sys.argv[1])
