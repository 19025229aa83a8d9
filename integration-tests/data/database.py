"""A database of a test's own, which Debezium follows."""

import contextlib

import psycopg2
import servers
from rig import start_server
from servers import address
from waiting import eventually


class Database:
    def __init__(self, test):
        self.test = test
        self.url = address("postgres").removesuffix("postgres") + test.name
        self.run(f"CREATE DATABASE {test.name}", url=address("postgres"))
        test.addCleanup(self.drop)

    def run(self, statement, *values, url=None):
        with contextlib.closing(psycopg2.connect(url or self.url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []

    def follow(self, registry, *forms):
        """Each form's topics begin with the test's name and the form."""
        connectors = [f"{form}:{self.test.name}{form}" for form in forms]
        start_server(
            self.test.addCleanup,
            "debezium",
            address("kafka"),
            self.url,
            *connectors,
            "--registry",
            registry,
        )

    def topic(self, form, table):
        name = f"{self.test.name}{form}.public.{table}"
        eventually(lambda: servers.topics().get(name) == 2)
        return name

    def drop(self):
        slots = "FROM pg_replication_slots WHERE database = current_database()"
        eventually(lambda: not self.run(f"SELECT 1 {slots} AND active"))
        self.run(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
        self.run(f"DROP DATABASE {self.test.name} WITH (FORCE)", url=address("postgres"))
        servers.delete_topics(
            [name for name in servers.topics() if name.startswith(self.test.name)]
        )
