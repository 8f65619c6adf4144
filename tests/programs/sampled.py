"""Computes in known functions, or marks places with calls of umask(), as its argument says."""

import os
import sys
import threading
import time
import traceback


def mark():
    """Prints its own account of the stack, on the line that makes the call."""
    print(*(f"{each.name}:{each.lineno}" for each in traceback.extract_stack()[::-1]), flush=True) or os.umask(0)


class Layers:
    def __init__(self):
        sorted([1], key=self.größe)

    def größe(self, _):
        return list(self.generate())

    def generate(self):
        yield descend(3)


def descend(depth):
    return descend(depth - 1) if depth else mark()


def marks():
    Layers()
    worker = threading.Thread(target=descend, args=(1,))
    worker.start()
    worker.join()
    # Each is freed at once, and the next takes its place.
    for number in range(20):
        exec(f"def made_{number}():\n" + "    x = len(sys.argv)\n" * 40 * number + f"    mark()\nmade_{number}()",
             {"mark": mark, "sys": sys})
    if not os.fork():
        descend(2)
        os._exit(0)
    os.wait()


def leaf(count):
    total = 0
    for number in range(count):
        total += number * number
    return total


def middle(_):
    return leaf(20000)


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        max([1, 2], key=middle)


def work():
    """On a line of input, it computes in two threads."""
    print("ready", flush=True)
    input()
    worker = threading.Thread(target=compute, args=(0.3,))
    worker.start()
    compute(0.3)
    worker.join()


def nap():
    time.sleep(0.3)


def deep():
    descend(300)


globals()[sys.argv[1]]()
