CREATE TABLE webhooks (
    id          TEXT PRIMARY KEY,
    origin      TEXT NOT NULL,
    -- The whole URL and the signing secret, encrypted under the key file.
    sealed      TEXT NOT NULL,
    topics_json TEXT NOT NULL,
    created_by  TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    -- The last audit row that it is done with.
    position    BIGINT NOT NULL,
    -- No replica sends before this time, in milliseconds: a wait after a failure, or another's turn.
    due_ms      BIGINT NOT NULL,
    failures    BIGINT NOT NULL,
    last_error  TEXT,
    dropped     BIGINT NOT NULL
);
