-- Windows and joins in time, over the sources of nexmark.sql. The events span a midnight in Berlin.

-- tumbling: With an offset, and aggregates that keep values
SELECT window_start, window_end, channel, count(DISTINCT bidder) AS bidders, min(url) AS url,
       array_agg(price ORDER BY at DESC) AS prices, avg(price) AS average
FROM TUMBLE(bid, at, INTERVAL '7 seconds', INTERVAL '3 seconds') GROUP BY 1, 2, 3 HAVING count(*) > 1;
-- model:
SELECT s AS window_start, s + '7 seconds' AS window_end, channel, count(DISTINCT bidder) AS bidders,
       min(url) AS url, array_agg(price ORDER BY at DESC) AS prices, avg(price) AS average
FROM bid, date_bin('7 seconds', at, '1970-01-01 00:00:03Z') AS s GROUP BY 1, 2, 3 HAVING count(*) > 1;

-- hopping: A size that is no multiple of the slide
SELECT window_start, sum(price) AS total
FROM HOP(bid, at, INTERVAL '4 seconds', INTERVAL '10 seconds') GROUP BY window_start;
-- model:
SELECT s AS window_start, sum(price) AS total FROM bid, generate_series(0, 2) AS n,
  LATERAL (SELECT date_bin('4 seconds', at, 'epoch') - n * INTERVAL '4 seconds') AS w(s)
WHERE at < s + '10 seconds' GROUP BY s;

-- days: In a zone
SELECT window_start, window_end, count(*) AS bids
FROM TUMBLE(bid, at, INTERVAL '1 day', 'Europe/Berlin') GROUP BY 1, 2;
-- model:
SELECT date_trunc('day', at, 'Europe/Berlin') AS window_start,
       date_trunc('day', at + '23 hours 30 minutes' + CASE WHEN at < '2025-03-29 23:00Z' THEN '-23 hours' ELSE INTERVAL '0' END,
                  'Europe/Berlin') AS window_end, count(*) AS bids
FROM bid GROUP BY 1, 2;

-- bounds_used: Before the GROUP BY
SELECT window_end, max(at - window_start) AS latest FROM TUMBLE(bid, at, INTERVAL '10 seconds')
WHERE at >= window_start + INTERVAL '1 second' GROUP BY window_end;
-- model:
SELECT s + '10 seconds' AS window_end, max(at - s) AS latest
FROM bid, date_bin('10 seconds', at, 'epoch') AS s WHERE at >= s + '1 second' GROUP BY s;

-- cascade: Windows of windows
SELECT window_start, max(bids) AS most FROM TUMBLE(
  (SELECT window_start AS second, count(*) AS bids FROM TUMBLE(bid, at, INTERVAL '1 second') GROUP BY 1),
  second, INTERVAL '1 minute') GROUP BY 1;
-- model:
SELECT date_trunc('minute', second) AS window_start, max(bids) AS most
FROM (SELECT date_trunc('second', at) AS second, count(*) AS bids FROM bid GROUP BY 1) AS s GROUP BY 1;

-- window_top: The two highest bids of each window
SELECT window_start, price, place FROM (
  SELECT *, row_number() OVER (PARTITION BY window_start ORDER BY price DESC) AS place
  FROM TUMBLE(bid, at, INTERVAL '10 seconds')) AS ranked WHERE place <= 2;
-- model:
SELECT window_start, price, place FROM (
  SELECT *, row_number() OVER (PARTITION BY window_start ORDER BY price DESC) AS place
  FROM bid, date_bin('10 seconds', at, 'epoch') AS window_start) AS ranked WHERE place <= 2;

-- united: Two sources in one window
SELECT window_start, count(*) AS events FROM TUMBLE(
  (SELECT at FROM bid UNION ALL SELECT at FROM auction), at, INTERVAL '5 seconds') GROUP BY 1;
-- model:
SELECT date_bin('5 seconds', at, 'epoch') AS window_start, count(*) AS events
FROM (SELECT at FROM bid UNION ALL SELECT at FROM auction) AS u GROUP BY 1;

-- interval_inner: With open bounds
SELECT a.id, b.price FROM auction AS a JOIN bid AS b
  ON b.auction = a.id AND b.at > a.at - INTERVAL '1 second' AND b.at < a.at + INTERVAL '5 seconds';
-- model: the same

-- interval_full: With another condition
SELECT a.id, b.price FROM auction AS a FULL JOIN bid AS b
  ON b.auction = a.id AND b.at BETWEEN a.at AND a.at + INTERVAL '5 seconds' AND b.price > a.reserve;
-- model: the same

-- unanswered: Auctions with no early bid
SELECT id FROM auction AS a WHERE NOT EXISTS (
  SELECT FROM bid AS b WHERE b.auction = a.id AND b.at BETWEEN a.at AND a.at + INTERVAL '2 seconds');
-- model: the same

-- joined_windows: A window over an interval join
SELECT window_start, count(*) AS pairs FROM TUMBLE((
  SELECT a.at FROM auction AS a JOIN bid AS b
    ON b.auction = a.id AND b.at BETWEEN a.at AND a.at + INTERVAL '20 seconds'
), at, INTERVAL '10 seconds') GROUP BY 1;
-- model:
SELECT date_bin('10 seconds', a.at, 'epoch') AS window_start, count(*) AS pairs FROM auction AS a
JOIN bid AS b ON b.auction = a.id AND b.at BETWEEN a.at AND a.at + INTERVAL '20 seconds' GROUP BY 1;

-- as_of: The seller's latest auction at the time of each bid
SELECT b.price, b.at, a.id FROM bid AS b
LEFT JOIN auction FOR SYSTEM_TIME AS OF b.at AS a ON a.seller = b.bidder AND a.category > 10;
-- model:
SELECT b.price, b.at, a.id FROM bid AS b LEFT JOIN LATERAL (
  SELECT * FROM auction WHERE seller = b.bidder AND at <= b.at ORDER BY at DESC LIMIT 1
) AS a ON a.category > 10;

-- first_bids: By event time
SELECT DISTINCT ON (auction) auction, price FROM bid ORDER BY auction, at;
-- model: the same
