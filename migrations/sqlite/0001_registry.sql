-- Times are seconds since 1970. Columns are only text or 64-bit integers, so that one query serves both engines.

-- One row. Replicas poll it for the position.
CREATE TABLE registry (
    id       TEXT PRIMARY KEY,
    epoch    INTEGER NOT NULL,
    revision INTEGER NOT NULL
) STRICT;

-- `sealed` is the private half, encrypted under the key file.
CREATE TABLE keys (
    purpose    TEXT NOT NULL,
    serial     INTEGER NOT NULL,
    public     TEXT NOT NULL,
    sealed     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (purpose, serial)
) STRICT;

CREATE TABLE revisions (
    revision   INTEGER PRIMARY KEY,
    author     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    summary    TEXT NOT NULL
) STRICT;

-- One form of one part of the policy. It holds from `added_in` up to, but not in, `removed_in`.
CREATE TABLE entries (
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    added_in   INTEGER NOT NULL REFERENCES revisions,
    removed_in INTEGER REFERENCES revisions,
    body       TEXT NOT NULL,
    PRIMARY KEY (kind, name, added_in)
) STRICT;
CREATE UNIQUE INDEX entries_in_force ON entries (kind, name) WHERE removed_in IS NULL;

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    person     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
) STRICT;

-- `group_names` is a JSON array, here and in `devices`.
CREATE TABLE invites (
    token_id    TEXT PRIMARY KEY REFERENCES tokens,
    user_name   TEXT,
    group_names TEXT NOT NULL,
    uses        INTEGER NOT NULL,
    used        INTEGER NOT NULL,
    CHECK (used <= uses)
) STRICT;

-- The last four columns are the machine's own word, and decide nothing.
CREATE TABLE devices (
    id            TEXT PRIMARY KEY,
    token_id      TEXT NOT NULL UNIQUE REFERENCES tokens,
    invite_id     TEXT REFERENCES invites,
    user_name     TEXT,
    group_names   TEXT NOT NULL,
    generation    INTEGER NOT NULL,
    enrolled_at   INTEGER NOT NULL,
    hostname      TEXT,
    local_user    TEXT,
    system_name   TEXT,
    agent_version TEXT
) STRICT;

-- Ids are given under the write lock, so they have no gaps and follow the order of commits.
CREATE TABLE audit (
    id          INTEGER PRIMARY KEY,
    created_at  INTEGER NOT NULL,
    actor       TEXT NOT NULL,
    token_id    TEXT,
    action      TEXT NOT NULL,
    target      TEXT NOT NULL,
    revision    INTEGER REFERENCES revisions,
    before_json TEXT NOT NULL,
    after_json  TEXT NOT NULL,
    hash        TEXT NOT NULL
) STRICT;
CREATE TRIGGER audit_refuses_update BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_refuses_delete BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
