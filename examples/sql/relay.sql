-- Passes on the large bids, each exactly once.
CREATE PARAMETER least bigint DEFAULT 5000;

CREATE SOURCE bids (auction bigint, bidder text, price bigint) WITH (format = 'json');

CREATE SINK large WITH (format = 'json') AS
SELECT * FROM bids WHERE price >= $least;
