-- Each lock once, named by the SHA-256 of `body`. Entries name theirs, so a row is never changed or removed.
-- The two counts let a publish check its limits without reading every body.
CREATE TABLE locks (
    digest      TEXT PRIMARY KEY,
    byte_count  INTEGER NOT NULL,
    value_count INTEGER NOT NULL,
    body        TEXT NOT NULL
) STRICT;
