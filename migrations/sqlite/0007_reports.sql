-- What machines report. Rows name a device and outlive it, as `memberships` do.

-- One row for each device that has reported. `state` is JSON: its latest batches and standing, and its quota.
CREATE TABLE reporters (
    device_id  TEXT PRIMARY KEY,
    heard_at   INTEGER NOT NULL,
    -- How many events it or the registry has given up, and when last.
    dropped    INTEGER NOT NULL,
    dropped_at INTEGER NOT NULL,
    state      TEXT NOT NULL
) STRICT;

-- Each stretch in which a device kept saying the same of its policy. `running` is the ids of pins, with spaces between.
CREATE TABLE standings (
    device_id  TEXT NOT NULL,
    began_at   INTEGER NOT NULL,
    last_at    INTEGER NOT NULL,
    epoch      INTEGER NOT NULL,
    revision   INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    refusal    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    running    TEXT NOT NULL,
    PRIMARY KEY (device_id, began_at)
) STRICT;

-- Each pin that a shim has run, in JSON, named by a hash of that.
CREATE TABLE pins (
    id       TEXT PRIMARY KEY,
    last_day INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;

-- All that one device did with one server in one block of 32 days: a line for each tool and pin. `days` has a
-- cell for each day, and `totals` one for the block. A row for each day and tool would be fifty times as many.
CREATE TABLE ledgers (
    server    TEXT NOT NULL,
    block     INTEGER NOT NULL,
    device_id TEXT NOT NULL,
    first_at  INTEGER NOT NULL,
    last_at   INTEGER NOT NULL,
    totals    TEXT NOT NULL,
    days      TEXT NOT NULL,
    PRIMARY KEY (server, block, device_id)
) STRICT;
-- Most reads need only these, and would otherwise fetch a page for each row.
CREATE INDEX ledgers_in_brief ON ledgers (server, block, device_id, first_at, last_at, totals);
CREATE INDEX ledgers_by_device ON ledgers (device_id, block);

-- Each stretch in which a device had something that no shim governs. `how` is `configured`, `running`, `stopped`,
-- `rewritten`, `withheld` or `changed`, and `body` is JSON. `last_at` is null while an entry is still configured.
CREATE TABLE sightings (
    device_id TEXT NOT NULL,
    id        TEXT NOT NULL,
    began_at  INTEGER NOT NULL,
    last_at   INTEGER,
    how       TEXT NOT NULL,
    verdict   TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (device_id, id, began_at)
) STRICT;

-- The whole fleet's counts, for charts. `name` is a server or a guard of the policy, or else empty.
CREATE TABLE daily_counts (
    day     INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    name    TEXT NOT NULL,
    outcome TEXT NOT NULL,
    total   INTEGER NOT NULL,
    PRIMARY KEY (day, kind, name, outcome)
) STRICT;
