"""Two threads deadlock."""

import threading

first, second, meeting = threading.Lock(), threading.Lock(), threading.Barrier(2)


def cross(mine, theirs):
    with mine:
        if meeting.wait():
            print("ready", flush=True)
        theirs.acquire()


threading.Thread(target=cross, args=(first, second)).start()
cross(second, first)
