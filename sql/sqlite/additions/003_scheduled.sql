-- Events that wait for their time. A relay moves each into the outbox when it is due. Never set seq,
-- created_at or last_error yourself.
--
-- due_at is a date and time that SQLite's functions read, in UTC unless it has an offset. They would also take
-- a small number or a bare time of day, as a moment long past, so the check refuses those.
CREATE TABLE IF NOT EXISTS outferry_scheduled (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  due_at TEXT NOT NULL CONSTRAINT due_at_is_a_date_and_time CHECK (
    coalesce(julianday(due_at), 0) >= julianday('0001-01-01') AND due_at NOT GLOB '[0-9][0-9]:*'),
  id TEXT NOT NULL UNIQUE DEFAULT (lower(
    hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' ||
    substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))),
  topic TEXT NOT NULL,
  key TEXT,
  type TEXT,
  content_type TEXT DEFAULT 'application/json',
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
  last_error TEXT,
  headers TEXT,
  payload BLOB
);
CREATE INDEX IF NOT EXISTS outferry_scheduled_due ON outferry_scheduled (julianday(due_at));

INSERT OR IGNORE INTO outferry_additions VALUES ('003_scheduled.sql');
