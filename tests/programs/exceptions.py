"""Dies, or throws and goes on, in the way that its first argument names. With a second, it waits for a line first."""

import ctypes
import json
import os
import sys
import threading


class Shop:
    class Closed(Exception):
        pass


def look_up():
    return {}["ariel"]  # looking up


def unhandled():
    try:
        look_up()  # calling
    except KeyError as error:
        raise Shop.Closed("no stock of größe 9") from error  # raising


def from_c():
    int("nine")  # converting


def missing_file():
    open("/no/such/file")


def in_thread():
    thread = threading.Thread(target=unhandled, name="Ariel")
    thread.start()
    thread.join()
    print("went on")


def caught():
    for work in from_c, look_up, lambda: json.loads("{"):
        try:
            work()
        except (KeyError, ValueError):
            pass
    print("went on")


def forever():
    print("throwing", flush=True)
    threading.Thread(target=lambda: (sys.stdin.read(), print("went on", flush=True), os._exit(0))).start()
    while True:
        try:
            look_up()
        except KeyError:
            threading.Event().wait(0.001)


def leave():
    threading.Thread(target=sys.exit).start()
    sys.exit(3)


def memory():
    bytearray(1 << 50)  # allocating


def recursion():
    recursion()  # recursing


def c_stack():
    class Deep:
        def __repr__(self):
            return repr(self)  # overflowing

    sys.setrecursionlimit(1 << 30)
    threading.stack_size(256 << 10)
    threading.Thread(target=repr, args=[Deep()]).start()


def fatal_error():
    ctypes.pythonapi.Py_FatalError(b"the ledger is torn")  # giving up


def hook():
    sys.excepthook = lambda *_: os.abort()
    unhandled()


def thread_hook():
    threading.excepthook = lambda _: os.abort()
    in_thread()


def lingering():
    threading.Thread(target=sys.stdin.read).start()
    unhandled()


def own_last_value():
    try:
        unhandled()
    except Shop.Closed as error:
        sys.last_value = error
    print("went on", flush=True)
    sys.stdin.read()


if len(sys.argv) > 2:
    print("ready", flush=True)
    sys.stdin.readline()
globals()[sys.argv[1]]()
