"""Does what its first argument names, for fathom events. With a second, it waits for a line before and after."""

import ctypes
import gc
import importlib
import queue
import sys
import threading
import time
from itertools import repeat


class Closed(Exception):
    pass


class Crate:
    def __del__(self):
        pass


class Ticket:
    """128 bytes, with the collector's links."""
    __slots__ = tuple("abcdefghijkl")


class Parcel:
    """256 bytes, with those and the list of its weak references."""
    __slots__ = (*"abcdefghijklmnopqrstuvwxyz", "__weakref__")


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


def tickets():
    for _ in repeat(None, 3 << 19):
        Ticket()


def parcels():
    kept = [None] * 1024
    for _ in repeat(None, 768):
        for place in PLACES:
            kept[place] = Parcel()


def numbers_and_items():
    """Each takes 32 bytes, and finds the other's words in them. The list itself is used again."""
    for _ in range(1 << 40, (1 << 40) + (6 << 20)):
        items = []
        items.append(None)


def texts():
    """Few other objects have this size, so each may need a new pool."""
    letters = "x" * (496 - sys.getsizeof("") - 1)
    for _ in repeat(None, 3 << 17):
        letters + "y"


def hand_over():
    """Another thread frees them, and at once puts an object of another type in each block."""
    def replace():
        while batch := batches.get():
            for place in PLACES:
                batch[place] = None
                batch[place] = bytes(95)
            answers.put(None)

    batches, answers = queue.SimpleQueue(), queue.SimpleQueue()
    threading.Thread(target=replace).start()
    batch = [None] * 1024
    for _ in repeat(None, 1536):
        for place in PLACES:
            batch[place] = Ticket()
        batches.put(batch)
        answers.get()
    batches.put(None)


def churn():
    tickets()
    parcels()
    numbers_and_items()
    texts()
    hand_over()


PLACES = list(range(1024))
if len(sys.argv) > 2:
    print("ready", flush=True)
    sys.stdin.readline()
globals()[sys.argv[1]]()
if len(sys.argv) > 2:
    print("went on", flush=True)
    sys.stdin.readline()
