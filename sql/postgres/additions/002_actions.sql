-- What operators have done. A row that is not finished belongs to an action whose result is unknown.
CREATE TABLE IF NOT EXISTS outferry.actions (
  request text PRIMARY KEY,
  at_us bigint NOT NULL,
  who text NOT NULL,
  action text NOT NULL,
  pipeline text NOT NULL,
  selection text NOT NULL,
  events bigint NOT NULL,
  finished smallint NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS actions_time ON outferry.actions (at_us);

-- The events of the managed table that a pipeline passed without sending, as ranges of their numbers.
CREATE TABLE IF NOT EXISTS outferry.drops (
  pipeline text NOT NULL,
  last_seq bigint NOT NULL,
  first_seq bigint NOT NULL,
  reason text NOT NULL,
  PRIMARY KEY (pipeline, last_seq)
);

-- The key of each repaired event, by which `erase` finds the repair once the event is gone.
CREATE TABLE IF NOT EXISTS outferry.repair_keys (
  pipeline text NOT NULL,
  shard bigint NOT NULL,
  ordinal bigint NOT NULL,
  requested_us bigint NOT NULL,
  event_key text,
  PRIMARY KEY (pipeline, shard, ordinal, requested_us)
);

-- The SHA-256 of each erased key, and the end of the log at that time. Every relay must be able to read this.
CREATE TABLE IF NOT EXISTS outferry.erasures (key_hash text NOT NULL, log_end bigint NOT NULL, at_us bigint NOT NULL);
GRANT SELECT ON outferry.erasures TO PUBLIC;

INSERT INTO outferry.additions VALUES ('002_actions.sql') ON CONFLICT DO NOTHING;
