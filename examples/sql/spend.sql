-- What each bidder has bid in all.
CREATE SOURCE bids (bidder text, price bigint) WITH (format = 'json');

CREATE MATERIALIZED VIEW spend AS
SELECT bidder, sum(price) AS total FROM bids GROUP BY bidder;
