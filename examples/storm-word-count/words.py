"""A word count for Storm. Nothing in it knows of Tine."""

import sys
from collections import Counter
from typing import Any

from pystorm import BatchingBolt, Bolt, ReliableSpout, Tuple  # type: ignore

SENTENCES = ["the cat sat on the mat", "the dog sat on the cat"]


class Sentences(ReliableSpout):  # type: ignore
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.unread = list(enumerate(SENTENCES))

    def next_tuple(self) -> None:
        if self.unread:
            number, sentence = self.unread.pop(0)
            self.emit([sentence], tup_id=number)


class Split(Bolt):  # type: ignore
    def process(self, tup: Tuple) -> None:
        for word in tup.values.sentence.split():
            self.emit([word])


class Count(BatchingBolt):  # type: ignore
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: Counter[str] = Counter()

    def group_key(self, tup: Tuple) -> str:
        return str(tup.values.word)

    def process_batch(self, word: str, tups: list[Tuple]) -> None:
        self.counts[word] += len(tups)
        self.emit([word, self.counts[word]])


if __name__ == "__main__":
    globals()[sys.argv[1]]().run()
