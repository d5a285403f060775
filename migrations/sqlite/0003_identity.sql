-- `identity` is the person behind `person`, which is only a name to show. Older tokens have none.
ALTER TABLE tokens ADD COLUMN identity TEXT;
ALTER TABLE tokens ADD COLUMN role TEXT;
UPDATE tokens SET role = 'admin' WHERE kind = 'admin';
ALTER TABLE tokens ADD COLUMN name TEXT;
-- Revoking a person's token or an invite also sets `expires_at`. A revoked device's token still works.
ALTER TABLE tokens ADD COLUMN revoked_at INTEGER;
-- The row of `people` without which the token does not work.
ALTER TABLE tokens ADD COLUMN follows TEXT;
CREATE INDEX tokens_by_age ON tokens (kind, created_at, id);
CREATE INDEX tokens_by_expiry ON tokens (kind, expires_at);
CREATE INDEX tokens_by_followed ON tokens (follows);

-- For how many seconds each of its devices exists.
ALTER TABLE invites ADD COLUMN device_life INTEGER;

ALTER TABLE devices ADD COLUMN revoked_at INTEGER;
-- A managed machine's hashed identity.
ALTER TABLE devices ADD COLUMN machine TEXT;
CREATE INDEX devices_by_machine ON devices (machine);

-- Machines that may not enrol.
CREATE TABLE barred_machines (
    machine TEXT PRIMARY KEY
) STRICT;

-- Each generation of each device, which held from `began_at` up to `ended_at`. Rows outlive their device. Serials
-- follow the order of commits, so replicas read new rows to learn whom to wake.
CREATE TABLE memberships (
    serial      INTEGER PRIMARY KEY,
    device_id   TEXT NOT NULL,
    generation  INTEGER NOT NULL,
    user_name   TEXT,
    group_names TEXT NOT NULL,
    is_revoked  INTEGER NOT NULL,
    began_at    INTEGER NOT NULL,
    ended_at    INTEGER,
    UNIQUE (device_id, generation)
) STRICT;
INSERT INTO memberships (serial, device_id, generation, user_name, group_names, is_revoked, began_at)
SELECT ROW_NUMBER() OVER (ORDER BY enrolled_at, id), id, generation, user_name, group_names, 0, enrolled_at FROM devices;

-- What the identity provider last said of each person who signed in. `group_names` and `roles` are JSON arrays, and
-- `sealed` is the refresh token, encrypted under the key file.
CREATE TABLE people (
    identity      TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    group_names   TEXT NOT NULL,
    roles         TEXT NOT NULL,
    sealed        TEXT,
    vouched_until INTEGER NOT NULL,
    check_at      INTEGER NOT NULL
) STRICT;
CREATE INDEX people_by_check ON people (check_at);
