"""A service with a leak, for the hunt in docs/managed-heaps.md. It serves 200 orders a second, for a minute."""

import collections
import time
from collections.abc import Callable


class Order:
    __slots__ = ("number", "lines", "invoice")

    def __init__(self, number: int) -> None:
        self.number = number
        self.lines = [f"item {number}-{line}" for line in range(3)]
        self.invoice = bytes(400)

    def reprice(self) -> None:
        self.invoice = bytes(400)


class Prices:
    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []


class Shop:
    def __init__(self) -> None:
        self.prices = Prices()
        self.recent: collections.deque[Order] = collections.deque(maxlen=100)

    def serve(self, number: int) -> None:
        order = Order(number)
        self.prices.listeners.append(order.reprice)
        self.recent.append(order)


shop = Shop()
for request in range(12_000):
    shop.serve(request)
    time.sleep(0.005)
