"""Three days of trade across a change of Berlin's clocks, and the right results of the shop."""

import collections
import math
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

START = datetime(2025, 3, 29, tzinfo=UTC)
LENGTH = timedelta(days=3)
COUNTRIES = ["DE", "FR", "IT"]


def millis(time):
    return (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)


class Shop:
    def __init__(self, seed):
        chance = random.Random(seed)

        def times(count):
            return sorted(START + LENGTH * chance.random() for _ in range(count))

        self.customers = [(n, chance.choice(COUNTRIES), START - LENGTH) for n in range(40)]
        self.customers += [
            (chance.randrange(40), chance.choice(COUNTRIES), at) for at in times(120)
        ]
        self.rates = [("EUR", Decimal(1), START)]
        for day in range(4):
            for currency in ("USD", "GBP"):
                self.rates.append(
                    (
                        currency,
                        Decimal(chance.randrange(800_000, 1_300_000)).scaleb(-6),
                        START + timedelta(day),
                    )
                )
        self.orders = [
            (n, chance.randrange(40), f"item {chance.randrange(25)}", at)
            for n, at in enumerate(times(4000))
        ]
        # Each is there with the time at which it is sent, which for a copy is later.
        self.sent = []
        for n, _, _, placed in self.orders:
            if chance.random() < 0.1:
                continue
            at = placed + timedelta(minutes=chance.expovariate(1 / 6))
            amount = Decimal(chance.randrange(1, 10**7)).scaleb(-2)
            payment = {
                "id": f"p{n}",
                "order": n,
                "amount": amount,
                "currency": chance.choice(["EUR", "USD", "GBP"]),
                "at": at,
            }
            self.sent.append((at + timedelta(seconds=chance.randrange(50)), payment))
            if chance.random() < 0.1:
                self.sent.append((at + timedelta(minutes=chance.randrange(30)), payment))
        self.sent.sort(key=lambda one: one[0])
        self.payments = {payment["order"]: payment for _, payment in self.sent}

    @staticmethod
    def as_of(versions, key, time):
        return [
            value for own, value, since in versions if own == key and millis(since) <= millis(time)
        ][-1]

    def revenue(self):
        totals = collections.Counter()
        for payment in self.payments.values():
            at = payment["at"]
            country = self.as_of(self.customers, self.orders[payment["order"]][1], at)
            euros = payment["amount"] * self.as_of(self.rates, payment["currency"], at)
            totals[country, at.astimezone(ZoneInfo("Europe/Berlin")).date()] += round(euros, 2)
        return dict(totals)

    def delays(self):
        """The exact p95, by the start of its window."""
        windows = collections.defaultdict(list)
        for payment in self.payments.values():
            delay = (payment["at"] - self.orders[payment["order"]][3]) // timedelta(milliseconds=1)
            windows[millis(payment["at"]) // 300_000 * 300_000].append(delay)
        return {
            start: sorted(all)[math.ceil(len(all) * 95 / 100) - 1] for start, all in windows.items()
        }

    def best_sellers(self):
        hours = collections.defaultdict(collections.Counter)
        for _, _, product, placed in self.orders:
            hours[millis(placed) // 3_600_000 * 3_600_000][product] += 1
        return {
            start: sorted(counts.items(), key=lambda one: (-one[1], one[0]))[:10]
            for start, counts in hours.items()
        }

    def unpaid(self, country):
        return [
            n
            for n, customer, _, placed in self.orders
            if (n not in self.payments or millis(self.payments[n]["at"]) - millis(placed) > 900_000)
            and self.as_of(self.customers, customer, placed) == country
        ]
