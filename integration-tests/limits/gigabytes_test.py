import json

from capped import GIB, CappedTest


class Gigabytes(CappedTest):
    def job(self, key=1, value=1, outputs=()):
        sizes = self.write("in", json.dumps({"key": key, "value": value, "outputs": outputs}))
        return ("oversized-job", "--source", f"in=file:{sizes}", "--sink", "out=stdout:")

    def test_a_key(self):
        self.assert_stops(["line 1", "limit of 1 GiB"], *self.job(key=GIB + 1))

    def test_a_value(self):
        self.memory = 5 * GIB
        self.assert_stops(["limit of 1 GiB"], *self.job(value=GIB + 1))

    def test_an_output(self):
        self.memory = 3 * GIB
        self.assert_stops(["line 1", 'too large for sink "out"'], *self.job(outputs=[GIB + 1]))

    def test_a_batch(self):
        self.memory = 10 * GIB
        self.assert_stops(["more than 2 GiB"], *self.job(outputs=[GIB * 7 // 10] * 3))
