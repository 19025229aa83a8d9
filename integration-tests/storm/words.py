"""A pystorm word count that tells which words it counted, and can wait to be killed."""

import os
import sys
import time

from pystorm import BatchingBolt, Bolt, ReliableSpout


def await_death(component, sentence):
    """Once for each component, at the sentence that its config names."""
    if sentence != component.storm_conf.get("halt.at"):
        return
    mark = os.path.join(component.storm_conf["marks"], component.component_name)
    try:
        os.symlink(str(os.getpid()), mark)
    except FileExistsError:
        return
    time.sleep(3600)


class Sentences(ReliableSpout):
    """It starts with the lines that were never acked, as one that reads a queue would."""

    def initialize(self, conf, context):
        with open(conf["input"], encoding="utf-8") as lines:
            self.unread = dict(enumerate(lines))
        self.done = os.path.join(conf["marks"], "done")
        with open(self.done, "a+") as done:
            done.seek(0)
            for number in done:
                del self.unread[int(number)]

    def next_tuple(self):
        if self.unread:
            number = next(iter(self.unread))
            await_death(self, number)
            self.emit([number, self.unread.pop(number)], tup_id=number)

    def ack(self, tup_id):
        super().ack(tup_id)
        with open(self.done, "a") as done:
            print(tup_id, file=done)


class Split(Bolt):
    def process(self, tup):
        number, sentence = tup.values
        await_death(self, number)
        for at, word in enumerate(sentence.split()):
            for task in self.emit([word, number, at], need_task_ids=True):
                assert self.context["task->component"][str(task)] == "count"


class Count(BatchingBolt):
    def group_key(self, tup):
        return tup.values.word

    def process_batch(self, word, tups):
        for tup in tups:
            await_death(self, tup.values.sentence)
        self.emit([word, [f"{tup.values.sentence}.{tup.values.at}" for tup in tups]])


globals()[sys.argv[1]]().run()
