-- A ledger without its tools' names, which is all that a question about the whole fleet needs. It is empty in a
-- row that is older than the column.
ALTER TABLE ledgers ADD COLUMN brief TEXT NOT NULL DEFAULT '';
DROP INDEX ledgers_in_brief;
CREATE INDEX ledgers_in_brief ON ledgers (server, block, device_id, first_at, last_at, brief, totals);

-- The tokens of each tool in a lock, in JSON. It can be worked out again, but that takes seconds.
CREATE TABLE token_counts (
    digest    TEXT NOT NULL,
    tokenizer TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (digest, tokenizer)
) STRICT;
