-- A signing key as `/v1/keys` gives it, in JSON. Rotation sets it, and empties the retired key's `sealed`.
ALTER TABLE keys ADD COLUMN published TEXT;

-- The digest of each private CA that invites may have named. The empty text stands for having none.
CREATE TABLE served_cas (
    digest TEXT PRIMARY KEY
) STRICT;

-- One row while leases are suspended. `since_ms` tells one suspension from the next, and `lost` is a JSON array of the
-- writes that a restore undid.
CREATE TABLE suspension (
    since_ms       INTEGER PRIMARY KEY,
    reason         TEXT NOT NULL,
    replaced_epoch INTEGER NOT NULL,
    is_editable    INTEGER NOT NULL,
    lost           TEXT NOT NULL
) STRICT;

-- The signed position of each device that has been ahead of the database during the suspension.
CREATE TABLE devices_ahead (
    device_id  TEXT PRIMARY KEY,
    epoch      INTEGER NOT NULL,
    revision   INTEGER NOT NULL,
    generation INTEGER NOT NULL
) STRICT;
