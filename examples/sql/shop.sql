-- An online shop: revenue in euros by country and day, payment delays, best sellers, and alerts.
CREATE SOURCE orders (
  id bigint PRIMARY KEY,
  customer bigint,
  product text,
  placed_at timestamptz,
  WATERMARK FOR placed_at AS placed_at - INTERVAL '1 minute'
) WITH (format = 'debezium');

CREATE SOURCE customers (
  id bigint PRIMARY KEY,
  country text,
  updated_at timestamptz,
  WATERMARK FOR updated_at AS updated_at - INTERVAL '1 minute'
) WITH (format = 'debezium');

CREATE SOURCE rates (
  currency text,
  euros numeric,
  "from" timestamptz,
  WATERMARK FOR "from" AS "from"
) WITH (format = 'json');

CREATE SOURCE payments (
  id text,
  "order" bigint,
  amount numeric,
  currency text,
  at timestamptz,
  WATERMARK FOR at AS at - INTERVAL '1 minute'
) WITH (format = 'avro');

-- A payment may be sent twice.
CREATE VIEW first_payments AS
SELECT DISTINCT ON (id) * FROM payments ORDER BY id, at;

CREATE VIEW sales AS
SELECT p.at, o.customer, p.at - o.placed_at AS delay, round(p.amount * r.euros, 2) AS euros
FROM first_payments AS p
JOIN rates FOR SYSTEM_TIME AS OF p.at AS r ON r.currency = p.currency
JOIN orders FOR SYSTEM_TIME AS OF p.at AS o ON o.id = p."order";

CREATE VIEW sales_by_country AS
SELECT s.at, c.country, s.euros
FROM sales AS s
JOIN customers FOR SYSTEM_TIME AS OF s.at AS c ON c.id = s.customer;

CREATE SINK revenue AS
SELECT country, (window_start AT TIME ZONE 'Europe/Berlin')::date AS day, sum(euros) AS euros
FROM TUMBLE(sales_by_country, at, INTERVAL '1 day', 'Europe/Berlin')
GROUP BY country, window_start;

CREATE SINK delays AS
SELECT window_start, approx_percentile(extract(epoch FROM delay), 0.95) AS seconds
FROM TUMBLE(sales, at, INTERVAL '5 minutes')
GROUP BY window_start;

CREATE SINK "best-sellers" AS
SELECT * FROM (
  SELECT window_start, product, count(*) AS sold,
         row_number() OVER (PARTITION BY window_start ORDER BY count(*) DESC, product) AS place
  FROM TUMBLE(INSERTS(orders), placed_at, INTERVAL '1 hour')
  GROUP BY window_start, product
) AS ranked
WHERE place <= 10;

CREATE SINK alerts WITH (key = 'order', topic = 'topic') AS
SELECT o.id AS "order", c.country, 'unpaid-' || c.country AS topic
FROM INSERTS(orders) AS o
JOIN customers FOR SYSTEM_TIME AS OF o.placed_at AS c ON c.id = o.customer
WHERE NOT EXISTS (
  SELECT FROM first_payments AS p
  WHERE p."order" = o.id AND p.at BETWEEN o.placed_at AND o.placed_at + INTERVAL '15 minutes'
);
