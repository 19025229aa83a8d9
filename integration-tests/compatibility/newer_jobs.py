"""How to feed and run the jobs whose fixtures begin with Tine 0.2."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import sql_model
from harness import BIN, TINE, Running, Site, Words
from waiting import PATIENCE

SCHEDULED = ["--savepoints", "saved"]


@dataclass
class NewerJob:
    run: Words
    # The file that each source reads.
    sources: dict[str, str]
    sink_names: list[str]
    # Brings each of those files to so many records.
    feed: Callable[[Site, int], None]

    @property
    def command(self) -> Words:
        """It lacks the sinks."""
        sources = [f"--source={name}=file:{file}" for name, file in self.sources.items()]
        return [*self.run, "--data", "data", *sources]

    @property
    def sinks(self) -> Words:
        return [f"--sink={name}=file:output/{name}.jsonl" for name in self.sink_names]

    def await_input(self, running: Running, count: int) -> None:
        after = [f"--after={name}:0@{count - 1}" for name in self.sources]
        running.ask("status", *after, "--timeout", f"{PATIENCE}s")


def feed_sql(site: Site, count: int) -> None:
    """The changes come first, so that none is late for the as-of join."""
    text = "".join(json.dumps(change) + "\n" for change in sql_model.changes(count))
    with (site.path / "accounts.jsonl").open("a") as file:
        file.write(text[file.tell() :])
    site.feed(count)


MORE_STATE = NewerJob(
    run=[BIN / "more-state", "run"],
    sources=dict.fromkeys(["events", "stretched", "untimed"], "events.jsonl"),
    sink_names=["out"],
    feed=Site.feed,
)
SQL = NewerJob(
    run=[TINE, "run", Path(__file__).resolve().with_name("sql_job.sql")],
    sources={"events": "events.jsonl", "latest": "events.jsonl", "accounts": "accounts.jsonl"},
    sink_names=list(sql_model.output()),
    feed=feed_sql,
)


def rewind_to(savepoint: str, later_by: timedelta = timedelta()) -> Words:
    """The flags, from the name of a scheduled savepoint's folder."""
    time = datetime.fromisoformat(savepoint) + later_by
    return ["--rewind", time.isoformat(timespec="milliseconds"), "--republish", "yes"]
