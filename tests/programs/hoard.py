"""Keeps objects in known ways. It prints what Python itself says of them, and then takes commands, one a line."""

import array
import collections
import ctypes
import functools
import gc
import itertools
import json
import os
import sys
import threading
import weakref
from queue import SimpleQueue
from xml.etree.ElementTree import Element, SubElement


class Order:
    def __init__(self, number):
        self.number = number + 1000
        self.payload = bytes(200 + number % 2)


class Registry:
    def __init__(self):
        self.orders = {}


class Slotted:
    __slots__ = ("left", "right")


class Link:
    def __init__(self, following):
        self.following = following


class Settings:
    cache: list = []


def kinds(names):
    return [type(name, (), {}) for name in names.split()]


InCycle, InDeque, InSet, InClosure, InGenerator, InFrame = kinds("InCycle InDeque InSet InClosure InGenerator InFrame")
Pointed, Repeated, InJobs, InTree = kinds("Pointed Repeated InJobs InTree")
InView = type("InView", (bytearray,), {})
InTraceback, InCache, InDefault, InClass, InC, Watched = kinds("InTraceback InCache InDefault InClass InC Watched")


def many(kind):
    return [kind() for _ in range(100)]


def make_closure():
    kept = many(InClosure)
    return lambda: kept


def suspended():
    batch = many(InGenerator)
    yield
    yield batch


def fail():
    evidence = many(InTraceback)
    raise ValueError(len(evidence))


@functools.lru_cache(maxsize=1000)
def cached(number):
    return InCache()


def remember(item, seen=[]):
    seen.append(item)


def work(started):
    local = many(InFrame)
    started.set()
    threading.Event().wait()
    return local


def make_garbage():
    for _ in range(70):
        first, second = InCycle(), InCycle()
        first.other, second.other = second, first
    watched = Watched()
    watched.itself = watched
    return weakref.ref(watched)


def add_orders(count):
    for _ in range(count):
        registry.orders[len(registry.orders)] = Order(len(registry.orders))


class Stubborn:
    def __del__(self):
        print("collecting", flush=True)
        sys.stdin.readline()


def plant():
    global chain, error
    scale = 10 if sys.argv[1:] == ["few"] else 5000
    add_orders(4 * scale)
    for _ in range(scale):
        chain = Link(chain)
    next(generator)
    try:
        fail()
    except ValueError as caught:
        error = caught
    for number in range(100):
        cached(number)
        remember(InDefault())
        jobs.put(InJobs())
        SubElement(tree, "leaf", kept=InTree())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(complex(number, 1)))
    Settings.cache += many(InClass)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(many(InC)))
    started = threading.Event()
    threading.Thread(target=work, args=[started], daemon=True).start()
    started.wait()


def tell():
    for kind in map(type, gc.get_objects()):
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        names[name] = names.get(name, 0) + 1
    sizes = {hex(id(each)): sys.getsizeof(each) for each in measured}
    print(json.dumps({"counts": names, "sizes": sizes, "order": hex(id(registry.orders[7]))}), flush=True)


registry = Registry()
chain = error = None
names: dict = {}
queue = collections.deque(many(InDeque))
members = set(many(InSet))
closure = make_closure()
generator = suspended()
view = memoryview(InView(100))
# A c_void_p has an address among its words, and holds nothing. repeat() holds its object by a word with no name.
far = [[Pointed()]]
repeating = [itertools.repeat(Repeated())]
pointer, rival = ctypes.c_void_p(id(far[0][0])), ctypes.c_void_p(id(next(repeating[0])))
jobs: SimpleQueue = SimpleQueue()
tree = Element("tree")
hostile = type("Red\x1b[31m\n<script>", (), {})()
measured = [registry.orders, queue, members, "plain" * len(queue), "\u20ac" * len(queue), bytes(77), bytearray(500),
            7 ** len(queue), tuple(queue), list(queue), array.array("d", range(50)), Slotted(), {"a": 1}, tree]
plant()
gc.collect()
gc.disable()
watcher = make_garbage()
tell()
for line in sys.stdin:
    if line == "collect\n":
        stubborn = Stubborn()
        stubborn.itself = stubborn
        del stubborn
        gc.collect()
    elif line == "end\n":
        os._exit(0)
    else:
        add_orders(int(line))
    print("done", flush=True)
