-- How often each word has been seen.
CREATE SOURCE sentences (line text) WITH (format = 'text');

CREATE MATERIALIZED VIEW counts AS
SELECT word, count(*)
FROM sentences, string_to_table(line, ' ') AS word
WHERE word <> ''
GROUP BY word;
