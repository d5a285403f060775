CREATE TABLE webhooks (
    id          TEXT PRIMARY KEY,
    origin      TEXT NOT NULL,
    -- The whole URL and the signing secret, encrypted under the key file.
    sealed      TEXT NOT NULL,
    topics_json TEXT NOT NULL,
    created_by  TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    -- The last audit row that it is done with.
    position    INTEGER NOT NULL,
    -- No replica sends before this time, in milliseconds: a wait after a failure, or another's turn.
    due_ms      INTEGER NOT NULL,
    failures    INTEGER NOT NULL,
    last_error  TEXT,
    dropped     INTEGER NOT NULL
) STRICT;
