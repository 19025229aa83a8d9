-- The auctions that draw many bids within ten seconds.
CREATE PARAMETER least bigint DEFAULT 50;

CREATE SOURCE bids (
  auction bigint,
  at timestamptz,
  WATERMARK FOR at AS at - INTERVAL '1 second'
) WITH (format = 'json');

CREATE SINK hot WITH (format = 'json') AS
SELECT (extract(epoch FROM window_end) * 1000)::bigint AS end, auction, count(*)
FROM HOP(bids, at, INTERVAL '2 seconds', INTERVAL '10 seconds')
GROUP BY window_end, auction
HAVING count(*) >= $least;
