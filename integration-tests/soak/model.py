"""Bids for examples/auctions, and what it must make of them."""

import collections
import random

PARTITIONS = 4
BIDDERS = 20_000
# As the job has them.
FLOOR = 100
WINDOW_MS = 60_000
# Bids are out of order, but by less than the job's lag.
STEP_MS = 10
DISORDER_MS = 4_000
# So many of a partition must confirm a jump in time.
CONFIRMING_RECORDS = 6


class Model:
    """Auctions are always new, so state stays level only if closed windows are freed."""

    def __init__(self):
        self.random = random.Random(1)
        self.bids = 0
        self.spend = collections.Counter()
        self.undelivered = collections.Counter()
        self.delivered = 0

    def next_bid(self):
        """Its partition and its JSON."""
        draw = self.random.randrange
        at = self.bids * STEP_MS + draw(DISORDER_MS)
        return self._bid(self.bids // 5 + draw(20), f"b{draw(BIDDERS)}", draw(1, 400), at)

    def closing_bids(self):
        """They close every window, and open none."""
        at = self.bids * STEP_MS + 10 * WINDOW_MS
        return [self._bid(0, "b0", FLOOR, at) for _ in range(PARTITIONS * CONFIRMING_RECORDS)]

    def _bid(self, auction, bidder, price, at):
        self.spend[bidder] += price
        if price > FLOOR:
            self.undelivered[auction, at - at % WINDOW_MS] += 1
        partition = self.bids % PARTITIONS
        self.bids += 1
        return partition, f'{{"auction":{auction},"bidder":"{bidder}","price":{price},"at":{at}}}'

    def last_records(self):
        latest = range(self.bids - PARTITIONS, self.bids)
        return [f"bids:{number % PARTITIONS}@{number // PARTITIONS}" for number in latest]

    def deliver(self, window):
        """A window that comes twice is expected to hold nothing the second time."""
        expected = self.undelivered.pop((window["key"], window["start"]), None)
        check(f"the window {window}", window["value"], expected)
        self.delivered += 1


class Failed(Exception):
    pass


def check(what, found, expected):
    if found != expected:
        raise Failed(f"{what} is {found!s:.300}, not {expected!s:.300}")
