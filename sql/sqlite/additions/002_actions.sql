-- What operators have done. A row that is not finished belongs to an action whose result is unknown.
CREATE TABLE IF NOT EXISTS outferry_actions (
  request TEXT PRIMARY KEY,
  at_us INTEGER NOT NULL,
  who TEXT NOT NULL,
  action TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  selection TEXT NOT NULL,
  events INTEGER NOT NULL,
  finished INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS outferry_actions_time ON outferry_actions (at_us);

-- The events of the managed table that a pipeline passed without sending, as ranges of their numbers.
CREATE TABLE IF NOT EXISTS outferry_drops (
  pipeline TEXT NOT NULL,
  last_seq INTEGER NOT NULL,
  first_seq INTEGER NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (pipeline, last_seq)
);

-- The key of each repaired event, by which `erase` finds the repair once the event is gone.
CREATE TABLE IF NOT EXISTS outferry_repair_keys (
  pipeline TEXT NOT NULL,
  shard INTEGER NOT NULL,
  ordinal INTEGER NOT NULL,
  requested_us INTEGER NOT NULL,
  event_key TEXT,
  PRIMARY KEY (pipeline, shard, ordinal, requested_us)
);

INSERT OR IGNORE INTO outferry_additions VALUES ('002_actions.sql');
