-- `identity` is the person behind `person`, which is only a name to show. Older tokens have none.
ALTER TABLE tokens ADD COLUMN identity TEXT;
ALTER TABLE tokens ADD COLUMN role TEXT;
UPDATE tokens SET role = 'admin' WHERE kind = 'admin';

ALTER TABLE devices ADD COLUMN revoked_at INTEGER;
