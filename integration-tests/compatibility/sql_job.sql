-- A job with each kind of state that SQL has. It must keep fitting the fixtures of every release
-- since Tine 0.2. sql_model.py says what it computes.
CREATE SOURCE events (id bigint, key text, at timestamptz, amount bigint, price double precision,
                      WATERMARK FOR at AS at - INTERVAL '1 second');
CREATE SOURCE latest (key text PRIMARY KEY, id bigint);
CREATE SOURCE accounts (id bigint PRIMARY KEY, key text, balance numeric(10, 2))
WITH (format = 'debezium', decimals = 'text');

-- Aggregates of rows that are only appended, and of rows that can go.
CREATE MATERIALIZED VIEW totals AS
SELECT key, count(*) AS events, sum(amount) AS amount, sum(amount * 1.25) AS money,
       round(avg(amount), 3) AS mean, sum(price) AS price,
       round(var_pop(amount::float8)::numeric, 3) AS variance,
       extract(epoch FROM sum(amount * INTERVAL '1 second'))::bigint AS seconds,
       min(amount) AS least, max(id) FILTER (WHERE amount < 0) AS last_debit,
       bool_or(amount = 13) AS lucky, count(DISTINCT amount) AS amounts,
       array_agg(id ORDER BY id DESC) AS ids, min_by(id, at) AS first,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median,
       approx_percentile(amount, 0.5) AS rough_median, approx_count_distinct(key) AS rough_keys
FROM events GROUP BY key;

CREATE MATERIALIZED VIEW balances AS
SELECT key, count(*) AS accounts, sum(balance) AS total, sum(trim_scale(balance)) AS trimmed,
       min(balance) AS least, max(balance) AS most
FROM accounts GROUP BY key;

CREATE MATERIALIZED VIEW constant AS
SELECT count(*) AS rows FROM (SELECT id FROM events UNION ALL VALUES (1), (2)) AS both_kinds;

CREATE MATERIALIZED VIEW typed AS
SELECT (id % 3 - 1) * 1.5 AS number, DATE '1970-01-01' + (id % 3 - 1)::int AS day,
       (id % 3 + 1) * INTERVAL '1 hour' AS span, '\x00ff'::bytea AS bytes,
       jsonb_build_object('third', id % 3) AS document, count(*) AS events
FROM events GROUP BY 1, 2, 3, 4, 5;

-- Joins and rankings that follow each change.
CREATE MATERIALIZED VIEW joined AS
SELECT a.id, a.balance, l.id AS event FROM accounts AS a LEFT JOIN latest AS l ON l.key = a.key;

CREATE MATERIALIZED VIEW without_account AS
SELECT key, id FROM latest WHERE NOT EXISTS (SELECT FROM accounts WHERE accounts.key = latest.key);

CREATE MATERIALIZED VIEW richest AS
SELECT key, place, id FROM (
  SELECT *, row_number() OVER (PARTITION BY key ORDER BY balance DESC, id) AS place FROM accounts
) AS ranked WHERE place <= 2;

CREATE MATERIALIZED VIEW largest AS
SELECT id, amount FROM events ORDER BY amount DESC, id LIMIT 8;

-- Queries in event time.
CREATE SINK tumbling AS
SELECT key, extract(epoch FROM window_end)::bigint, sum(amount * 1.25), count(DISTINCT amount)
FROM TUMBLE(events, at, INTERVAL '10 seconds') GROUP BY key, window_end;

CREATE SINK hopping AS
SELECT key, extract(epoch FROM window_end)::bigint, count(*)
FROM HOP(events, at, INTERVAL '5 seconds', INTERVAL '20 seconds') GROUP BY key, window_end;

CREATE SINK sessions AS
SELECT key, min(id), count(*)
FROM SESSION(events, at, INTERVAL '3 seconds') GROUP BY key, window_end;

CREATE SINK window_best AS
SELECT place, id FROM (
  SELECT *, row_number() OVER (PARTITION BY window_end ORDER BY amount DESC, id) AS place
  FROM TUMBLE(events, at, INTERVAL '10 seconds')
) AS ranked WHERE place <= 2;

CREATE SINK firsts AS
SELECT DISTINCT ON (key, amount) key, amount, id FROM events ORDER BY key, amount, at;

CREATE SINK followers AS
SELECT e.id, next.id AS next FROM events AS e LEFT JOIN events AS next
ON next.key = e.key AND next.at > e.at AND next.at <= e.at + INTERVAL '2 seconds';

CREATE SINK balance_then AS
SELECT e.id, a.balance
FROM events AS e LEFT JOIN accounts FOR SYSTEM_TIME AS OF e.at AS a ON a.id = e.id % 12;
