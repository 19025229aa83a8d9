"""Waits on conditions, for the Python tests of every folder."""

import time

from confluent_kafka.admin import NewTopic

PATIENCE = 120


def eventually(condition):
    """Returns its first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("a condition never came true")
        time.sleep(0.02)
    return result


def create_topic(admin, name, partitions, config=None):
    """Returns once the broker lists it, which is a moment after the controller has confirmed it."""

    def is_listed():
        topic = admin.list_topics(timeout=PATIENCE).topics.get(name)
        return topic is not None and len(topic.partitions) == partitions

    admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[name].result()
    eventually(is_listed)
