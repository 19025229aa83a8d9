"""Runs the shell and Python blocks of the pages. The classes differ in the servers they start."""

import shlex

from pages import PAGES, blocks
from session import SessionTest

TUTORIAL = ["docs/tutorial.md"]
CLUSTER = ["docs/operations/deploy.md"]
NODES = ["docs/operations/nodes.md", "clients/python/README.md"]
POSTGRES = "docs/postgres.md"
SQL = "docs/sql.md"


class Embedded(SessionTest):
    def test_every_other_page(self):
        for page in set(PAGES) - {*TUTORIAL, *CLUSTER, *NODES, POSTGRES}:
            with self.subTest(page):
                self.follow(page)

    def test_the_examples_of_the_sql_reference_are_one_job(self):
        job = "".join(block.code for block in blocks(SQL))
        self.follow(SQL, then=f"echo {shlex.quote(job)} >job.sql; tine plan job.sql | grep sink")

    def test_postgres_and_that_its_tables_are_those_that_the_sink_makes(self):
        create, undo = (block.code for block in blocks(POSTGRES) if block.language == "sql")
        self.follow(
            POSTGRES,
            then=f"""
            psql $database -c '\\d tine_cursors' >made
            psql $database -c 'DROP TABLE tine_cursors' -c {shlex.quote(create)}
            psql $database -c '\\d tine_cursors' | diff made -
            psql $database \\
                -c 'CREATE TABLE keyed (auction bigint PRIMARY KEY, bidder text, price int)'
            relay run --data keyed.tine --source bids=file:examples/relay/bids.jsonl \\
                --sink "large=$database?table=keyed&mode=upsert" --savepoints backups &
            until tine savepoints backups; do sleep 0.1; done
            psql $database -c '\\d tine_undo' >made
            psql $database -c 'DROP TABLE tine_undo' -c {shlex.quote(undo)}
            psql $database -c '\\d tine_undo' | diff made -
            """,
        )


class Tutorial(SessionTest):
    def test(self):
        self.follow(*TUTORIAL)


class Cluster(SessionTest):
    def test(self):
        self.follow(*CLUSTER)


class Nodes(SessionTest):
    def test(self):
        self.follow(*NODES)
