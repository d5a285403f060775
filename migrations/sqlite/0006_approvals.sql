-- `content` is what approvers are shown and what is carried out, and never changes. `state` is how far it has come.
-- `fingerprint` tells a resend from a new proposal. A change to anything in the JSON array `depends_on` outdates it.
CREATE TABLE proposals (
    id          INTEGER PRIMARY KEY,
    status      TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    depends_on  TEXT NOT NULL,
    state       TEXT NOT NULL,
    content     TEXT NOT NULL
) STRICT;
CREATE INDEX proposals_by_status ON proposals (status, fingerprint);

-- Requests for exceptions, with their answers. `user_name` is in lower case. What is in force is in `entries`.
CREATE TABLE requests (
    id         INTEGER PRIMARY KEY,
    status     TEXT NOT NULL,
    device_id  TEXT,
    user_name  TEXT,
    expires_at INTEGER,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX requests_by_status ON requests (status);
CREATE INDEX requests_by_device ON requests (device_id);
CREATE INDEX requests_by_user ON requests (user_name);

-- The commit and the approvals of each revision that has any.
CREATE TABLE origins (
    revision INTEGER PRIMARY KEY REFERENCES revisions,
    body     TEXT NOT NULL
) STRICT;

-- At most one row: the policy file as it was last applied. It is a revision, with a proposal's change made to it.
CREATE TABLE applied_file (
    revision INTEGER PRIMARY KEY REFERENCES revisions,
    proposal INTEGER REFERENCES proposals
) STRICT;
