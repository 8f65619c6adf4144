"""Does what its first argument names, for fathom events. With a second, it waits for a line before and after."""

import ctypes
import gc
import importlib
import sys
import time


class Closed(Exception):
    pass


class Crate:
    def __del__(self):
        pass


def loads():
    sys.path.insert(0, "/no/such/größe")
    try:
        import no_such_module  # noqa: F401 # importing
    except ImportError:
        pass
    try:
        importlib.import_module("json.no_such_part")  # importing a part
    except ImportError:
        pass
    try:
        ctypes.CDLL("libnosuch.so")  # opening
    except OSError:
        pass


def refuse(number):
    raise Closed(f"no stock of größe {number} \N{SHARK}")  # raising


def exceptions():
    for number in range(100):
        try:
            refuse(number)
        except Closed:
            pass


def finalizers():
    for _ in range(1000):
        Crate()


def collections():
    """Prints each one's generation, nanoseconds and objects."""
    def note(phase, facts):
        times.append(time.monotonic_ns())
        if phase == "stop":
            print("collected", facts["generation"], times[-1] - times[-2], facts["collected"])

    times = []
    gc.disable()
    gc.collect()
    gc.callbacks.append(note)
    for generation in 0, 1, 2:
        for _ in range(100_000 + generation):
            ring = []
            ring.append(ring)
        gc.collect(generation)
    gc.callbacks.clear()


def orders():
    for _ in range(48 << 10):
        bytes(4063)


def buffers():
    for _ in range(64):
        bytearray(1 << 20)


def allocations():
    orders()
    buffers()


if len(sys.argv) > 2:
    print("ready", flush=True)
    sys.stdin.readline()
globals()[sys.argv[1]]()
if len(sys.argv) > 2:
    print("went on", flush=True)
    sys.stdin.readline()
