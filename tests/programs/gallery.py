"""Goes wrong, or idles, in the way that its argument names. On SIGUSR1 it writes its own account of its stacks."""

import asyncio
import ctypes
import faulthandler
import queue
import signal
import socket
import sys
import threading
import time

first, second = threading.Lock(), threading.Lock()
meeting = threading.Barrier(2)


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def ready():
    print("ready", flush=True)


def meet():
    if meeting.wait():
        ready()


def cross(mine, theirs):
    with mine:
        meet()
        with theirs:  # crossing
            pass


def take_both(mine, theirs):
    mine.acquire()
    meet()
    theirs.acquire()  # taking


def locks():
    start("ticker", time.sleep, 1000)
    start("Ariel \N{SHARK}", cross, first, second)
    cross(second, first)


def recursive_locks():
    one, other = threading.RLock(), threading.RLock()
    start("Ariel", take_both, one, other)
    take_both(other, one)


def bare_locks():
    start("ticker", time.sleep, 1000)
    start("Ariel", take_both, first, second)
    take_both(second, first)


def join():
    with first:
        thread = start("Ariel", cross, second, first)
        meet()
        thread.join()  # joining


def native_lock():
    libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)

    def native_first():
        libc.pthread_mutex_lock(mutex)
        meet()
        first.acquire()

    start("Ariel", native_first)
    with first:
        meet()
        libc.pthread_mutex_lock(mutex)  # going native


def gil():
    start("Ariel", spin)
    ready()
    ctypes.PyDLL(None).sleep(1000)  # with the GIL


def let_go():
    """The thread that waits is inside a `with` on the lock, and does not hold it."""
    condition = threading.Condition(first)

    def wait():
        with first:
            meeting.wait()
            condition.wait()

    start("Ariel", wait)
    meeting.wait()
    with first:
        start("Miranda", first.acquire)
        start("Ferdinand", lambda: first.acquire())
        ready()
        time.sleep(1000)


def spin():
    while True:
        pass


def busy():
    start("Ariel", spin)
    start("Miranda", spin)
    ready()
    time.sleep(1000)


def idle():
    work = queue.Queue()
    for name in "Ariel", "Miranda":
        start(name, work.get)
    with socket.create_server(("127.0.0.1", 0)) as server:
        ready()
        server.accept()


def tasks():
    async def lock_twice():
        lock = asyncio.Lock()
        async with lock:
            ready()
            await lock.acquire()

    asyncio.run(lock_twice())


class Layers:
    def __init__(self):
        sorted([1], key=self.größe)

    def größe(self, _):
        return list(self.generate())

    def generate(self):
        yield descend(
            80,
        )


def descend(depth):
    if depth:
        return descend(depth - 1)
    ready()
    time.sleep(1000)


def fault():
    ctypes.string_at(0)  # faulting


faulthandler.register(signal.SIGUSR1)
{"layers": Layers}.get(sys.argv[1], globals().get(sys.argv[1]))()
