import unittest

from level import SLACK, growing

SECONDS = range(1800)


class Level(unittest.TestCase):
    def test_a_warm_up_and_a_sawtooth_are_level(self):
        samples = [dict.fromkeys(SLACK, min(second / 10, 40) + second % 25) for second in SECONDS]
        self.assertEqual(growing(samples), [])

    def test_a_leak_of_one_a_minute_is_not(self):
        for name in SLACK:
            samples = [dict.fromkeys(SLACK, 30) | {name: 30 + second // 60} for second in SECONDS]
            self.assertEqual(growing(samples), [name])
