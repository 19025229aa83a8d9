-- The queries of the Nexmark benchmark. One under "model:" is PostgreSQL's way to say the same.
CREATE SOURCE person (id bigint, name text, city text, state text, at timestamptz,
  WATERMARK FOR at AS at - INTERVAL '4 seconds');
CREATE SOURCE auction (id bigint, item text, reserve bigint, seller bigint, category bigint,
  expires timestamptz, at timestamptz, WATERMARK FOR at AS at - INTERVAL '4 seconds');
CREATE SOURCE bid (auction bigint, bidder bigint, price bigint, channel text, url text,
  extra text, at timestamptz, WATERMARK FOR at AS at - INTERVAL '4 seconds');
CREATE SOURCE side_input (key bigint PRIMARY KEY, value text);

-- q0: Pass through
SELECT auction, bidder, price, at, extra FROM bid;

-- q1: Currency conversion
SELECT auction, bidder, 0.908 * price AS price, at FROM bid;

-- q2: Selection
SELECT auction, price FROM bid WHERE mod(auction, 3) = 0;

-- q3: Local item suggestion
SELECT p.name, p.city, p.state, a.id FROM auction AS a JOIN person AS p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4: Average closing price for a category
SELECT category, avg(final) AS average FROM (
  SELECT max(b.price) AS final, a.category FROM auction AS a, bid AS b
  WHERE a.id = b.auction AND b.at BETWEEN a.at AND a.expires GROUP BY a.id, a.category
) AS closed GROUP BY category;

-- q5: Hot items
WITH counted AS (
  SELECT auction, count(*) AS num, window_end
  FROM HOP(bid, at, INTERVAL '2 seconds', INTERVAL '10 seconds') GROUP BY auction, window_end
)
SELECT c.window_end, c.auction, c.num FROM counted AS c
JOIN (SELECT window_end, max(num) AS most FROM counted GROUP BY window_end) AS m
  ON c.window_end = m.window_end AND c.num >= m.most;
-- model:
SELECT window_end, auction, num FROM (
  SELECT window_end, auction, count(*) AS num,
         rank() OVER (PARTITION BY window_end ORDER BY count(*) DESC) AS place
  FROM bid, generate_series(1, 5) AS n,
       LATERAL (SELECT date_bin('2 seconds', at, 'epoch') + n * INTERVAL '2 seconds') AS w(window_end)
  GROUP BY window_end, auction
) AS ranked WHERE place = 1;

-- q6: Average price of each seller's last ten closed auctions
SELECT seller, avg(final) AS average FROM (
  SELECT *, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS age FROM (
    SELECT a.id, a.seller, a.expires, max(b.price) AS final FROM auction AS a, bid AS b
    WHERE a.id = b.auction AND b.at BETWEEN a.at AND a.expires GROUP BY a.id, a.seller, a.expires
  ) AS closed
) AS aged WHERE age <= 10 GROUP BY seller;

-- q7: Highest bid
SELECT b.auction, b.price, b.bidder, b.at FROM bid AS b
JOIN (SELECT max(price) AS most, window_end FROM TUMBLE(bid, at, INTERVAL '10 seconds')
      GROUP BY window_end) AS w ON b.price = w.most
WHERE b.at >= w.window_end - INTERVAL '10 seconds' AND b.at < w.window_end;
-- model:
SELECT auction, price, bidder, at FROM (
  SELECT *, max(price) OVER (PARTITION BY date_bin('10 seconds', at, 'epoch')) AS most FROM bid
) AS marked WHERE price = most;

-- q8: Monitor new users
SELECT p.id, p.name, p.window_start
FROM (SELECT id, name, window_start FROM TUMBLE(person, at, INTERVAL '10 seconds')
      GROUP BY id, name, window_start) AS p
JOIN (SELECT seller, window_start FROM TUMBLE(auction, at, INTERVAL '10 seconds')
      GROUP BY seller, window_start) AS a ON p.id = a.seller AND p.window_start = a.window_start;
-- model:
SELECT DISTINCT p.id, p.name, date_bin('10 seconds', p.at, 'epoch') AS window_start
FROM person AS p JOIN auction AS a ON a.seller = p.id
WHERE date_bin('10 seconds', p.at, 'epoch') = date_bin('10 seconds', a.at, 'epoch');

-- q9: Winning bids
SELECT id, item, bidder, price, bid_at FROM (
  SELECT a.id, a.item, b.bidder, b.price, b.at AS bid_at,
         row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.at) AS place
  FROM auction AS a, bid AS b WHERE a.id = b.auction AND b.at BETWEEN a.at AND a.expires
) AS ranked WHERE place <= 1;

-- q10: Log, with the day and minute that a file would be named by
SELECT auction, bidder, price, to_char(at, 'YYYY-MM-DD') AS day, to_char(at, 'HH24:MI') AS minute
FROM bid;

-- q11: User sessions
SELECT bidder, count(*) AS bids, window_start, window_end
FROM SESSION(bid, at, INTERVAL '10 seconds') GROUP BY bidder, window_start, window_end;
-- model:
SELECT bidder, count(*) AS bids, min(at) AS window_start, max(at) + '10 seconds' AS window_end FROM (
  SELECT *, count(*) FILTER (WHERE gap >= '10 seconds') OVER (PARTITION BY bidder ORDER BY at) AS n
  FROM (SELECT *, at - lag(at) OVER (PARTITION BY bidder ORDER BY at) AS gap FROM bid) AS gaps
) AS numbered GROUP BY bidder, n;

-- q12: Processing time windows
SELECT bidder, count(*) AS bids, window_start
FROM TUMBLE(bid, now(), INTERVAL '10 seconds') GROUP BY bidder, window_start;
-- model:
SELECT bidder, count(*) AS bids, date_bin('10 seconds', arrived, 'epoch') AS window_start
FROM bid GROUP BY 1, 3;

-- q13: Bounded side input join
SELECT b.auction, b.price, s.value FROM bid AS b
JOIN side_input FOR SYSTEM_TIME AS OF now() AS s ON mod(b.auction, 10) = s.key;
-- model:
SELECT b.auction, b.price, s.value FROM bid AS b JOIN side_input AS s ON b.auction % 10 = s.key;

-- q14: Calculation
SELECT auction, 0.908 * price AS price,
       CASE WHEN extract(hour FROM at) BETWEEN 8 AND 18 THEN 'dayTime'
            WHEN extract(hour FROM at) <= 6 OR extract(hour FROM at) >= 20 THEN 'nightTime'
            ELSE 'otherTime' END AS kind,
       length(extra) - length(replace(extra, 'c', '')) AS c_count
FROM bid WHERE 0.908 * price > 100 AND 0.908 * price < 5000;

-- q15: Bidding statistics
SELECT to_char(at, 'YYYY-MM-DD') AS day, count(*) AS bids,
       count(*) FILTER (WHERE price < 1000) AS low_bids,
       count(*) FILTER (WHERE price >= 1000 AND price < 5000) AS middle_bids,
       count(*) FILTER (WHERE price >= 5000) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 1000) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000 AND price < 5000) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 5000) AS high_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE price < 1000) AS low_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 1000 AND price < 5000) AS middle_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 5000) AS high_auctions
FROM bid GROUP BY 1;

-- q16: Channel statistics
SELECT channel, to_char(at, 'YYYY-MM-DD') AS day, max(to_char(at, 'HH24:MI')) AS minute,
       count(*) AS bids, count(*) FILTER (WHERE price < 1000) AS low_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 1000) AS low_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 5000) AS high_auctions
FROM bid GROUP BY 1, 2;

-- q17: Auction statistics
SELECT auction, to_char(at, 'YYYY-MM-DD') AS day, count(*) AS bids,
       count(*) FILTER (WHERE price < 1000) AS low_bids,
       min(price) AS least, max(price) AS most, avg(price) AS average, sum(price) AS total
FROM bid GROUP BY 1, 2;

-- q18: Find last bid
SELECT auction, bidder, price, at FROM (
  SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY at DESC) AS age FROM bid
) AS aged WHERE age <= 1;

-- q19: An auction's top ten prices
SELECT auction, bidder, price, place FROM (
  SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, at) AS place FROM bid
) AS ranked WHERE place <= 10;

-- q20: Expand bid with auction
SELECT b.auction, b.bidder, b.price, a.item, a.reserve, a.expires, a.seller
FROM bid AS b JOIN auction AS a ON b.auction = a.id WHERE a.category = 10;

-- q21: Add channel id
SELECT auction, price, channel,
       CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
            ELSE (regexp_match(url, '(&|^)channel_id=([^&]*)'))[2] END AS channel_id
FROM bid WHERE url ~ '(&|^)channel_id=([^&]*)' OR lower(channel) IN ('apple', 'google');

-- q22: Get URL directories
SELECT auction, price, split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2,
       split_part(url, '/', 6) AS dir3
FROM bid;
