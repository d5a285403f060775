-- A signing key as `/v1/keys` gives it, in JSON. Rotation sets it, and empties the retired key's `sealed`.
ALTER TABLE keys ADD COLUMN published TEXT;

-- The digest of each private CA that invites may have named. The empty text stands for having none.
CREATE TABLE served_cas (
    digest TEXT PRIMARY KEY
);

-- One row while leases are suspended. `since_ms` tells one suspension from the next, and `lost` is a JSON array of the
-- writes that a restore undid.
CREATE TABLE suspension (
    since_ms       BIGINT PRIMARY KEY,
    reason         TEXT NOT NULL,
    replaced_epoch BIGINT NOT NULL,
    is_editable    BIGINT NOT NULL,
    lost           TEXT NOT NULL
);

-- The signed position of each device that has been ahead of the database during the suspension.
CREATE TABLE devices_ahead (
    device_id  TEXT PRIMARY KEY,
    epoch      BIGINT NOT NULL,
    revision   BIGINT NOT NULL,
    generation BIGINT NOT NULL
);
