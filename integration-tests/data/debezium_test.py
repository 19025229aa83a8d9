"""A table is copied through Debezium, in each of its forms, and must equal its original."""

from database import Database
from rig import JobTest, start_server
from servers import address

FORMS = ["json", "wrapped", "avro"]
COLUMNS = """(
  id int, day date, fixed numeric(30, 4), free numeric, plain timestamp, zoned timestamptz,
  coarse timestamp(3), clock time, span interval, blob bytea, essay text, numbers int[],
  words text[], ratio float8, flag bool, mood mood, PRIMARY KEY (id, day))"""
# Debezium drops the trailing zeros of a numeric that has no scale of its own, and takes an
# interval's seconds through a double.
INSERT = """
  INSERT INTO original SELECT n, date '1969-12-25' + n, (n - 20) * 1234567890123456789.0123,
    trim_scale(round(n / 7.0, n % 25)),
    timestamp '2025-03-30 01:59:59.999999' + n * interval '1 us',
    timestamptz '1950-01-01 00:00:00.000001+05' + n * interval '1 year',
    timestamp '2025-01-01 00:00:00.123', time '23:59:59.000001', n * interval '1 hour 0.5 s',
    sha256(n::text::bytea), 'é "' || n, ARRAY[n, -n], ARRAY['a', 'b c'], n / 3.0, n % 2 = 0, 'cross'
  FROM generate_series({}, {}) AS n"""
# Random, so that it is too large to stay in its row even when compressed.
ENLARGE = """
  UPDATE original SET (essay, blob, numbers, words) = (
    SELECT string_agg(md5(n::text), ''), string_agg(sha256(n::text::bytea), ''),
           array_agg(hashint4(n)), array_agg(md5(n::text))
    FROM generate_series(1, 3000) AS n) WHERE id < 5"""
ROWS = "SELECT left(it::text, 400), md5(it::text) FROM {} AS it ORDER BY id"


class Debezium(JobTest):
    def test_a_copy_equals_its_table_after_each_kind_of_change(self):
        registry = start_server(self.addCleanup, "registry")
        database = Database(self)
        database.run(f"CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE TABLE original {COLUMNS}")
        database.run(INSERT.format(1, 30))
        database.follow(registry, *FORMS)
        # Elsewhere, so that Debezium does not follow the copies too.
        elsewhere = address("postgres")
        database.run(
            f"CREATE SCHEMA {self.name}; CREATE TYPE {self.name}.mood AS ENUM ('calm', 'cross')",
            url=elsewhere,
        )
        self.addCleanup(database.run, f"DROP SCHEMA {self.name} CASCADE", url=elsewhere)
        jobs = {}
        for form in FORMS:
            copy = f"{self.name}.{form}_copy"
            database.run(
                f"SET search_path = {self.name}; CREATE TABLE {copy} {COLUMNS}", url=elsewhere
            )
            source = self.kafka(database.topic(form, "original"))
            jobs[copy] = self.start(
                self.job(
                    "table",
                    source,
                    f"{elsewhere}?table={copy}&mode=upsert",
                    f"--schema-registry={registry}",
                    data=form,
                )
            )

        for change in [
            "SELECT 'the snapshot'",
            INSERT.format(31, 60) + "; INSERT INTO original VALUES (0, '2025-01-01')",
            ENLARGE,
            "UPDATE original SET ratio = 0.1, mood = 'calm' WHERE id < 20",
            "DELETE FROM original WHERE id % 7 = 1",
            "UPDATE original SET id = id + 100 WHERE id BETWEEN 10 AND 15",
            "ALTER TABLE original REPLICA IDENTITY FULL; UPDATE original SET day = day + 1",
            f"{INSERT.format(200, 220)}; TRUNCATE original; {INSERT.format(210, 240)}",
        ]:
            database.run(change)
            expected = database.run(ROWS.format("original"))
            self.assertTrue(expected)
            for copy, job in jobs.items():
                self.await_rows(job, database, copy, expected, change)

    def await_rows(self, job, database, copy, expected, change):
        def rows():
            return database.run(ROWS.format(copy), url=address("postgres"))

        try:
            self.until(job, lambda: rows() == expected)
        except AssertionError:
            self.assertEqual(set(rows()), set(expected), f"{copy} after {change}: {job.said()}")
            raise
