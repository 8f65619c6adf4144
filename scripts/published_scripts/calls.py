"""The workload for scripts that trace Python. It waits as those of workload.c do."""
import os
import signal
import time


def inner() -> None:
    os.getppid()


def outer() -> None:
    for _ in range(4):
        inner()
    time.sleep(0.05)


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    signal.sigwait([signal.SIGUSR1])
    for _ in range(3):
        outer()
    signal.pause()
