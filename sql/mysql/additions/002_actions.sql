-- What operators have done. A row that is not finished belongs to an action whose result is unknown.
CREATE TABLE IF NOT EXISTS outferry_actions (
  request VARBINARY(255) PRIMARY KEY,
  at_us BIGINT NOT NULL,
  who BLOB NOT NULL,
  action VARBINARY(255) NOT NULL,
  pipeline BLOB NOT NULL,
  selection BLOB NOT NULL,
  events BIGINT NOT NULL,
  finished BIGINT NOT NULL DEFAULT 0,
  INDEX outferry_actions_time (at_us)
) ENGINE = InnoDB;

-- The events of the managed table that a pipeline passed without sending, as ranges of their numbers.
CREATE TABLE IF NOT EXISTS outferry_drops (
  pipeline VARBINARY(255) NOT NULL,
  last_seq BIGINT NOT NULL,
  first_seq BIGINT NOT NULL,
  reason VARBINARY(255) NOT NULL,
  PRIMARY KEY (pipeline, last_seq)
) ENGINE = InnoDB;

-- The key of each repaired event, by which `erase` finds the repair once the event is gone.
CREATE TABLE IF NOT EXISTS outferry_repair_keys (
  pipeline VARBINARY(255) NOT NULL,
  shard BIGINT NOT NULL,
  ordinal BIGINT NOT NULL,
  requested_us BIGINT NOT NULL,
  event_key LONGBLOB,
  PRIMARY KEY (pipeline, shard, ordinal, requested_us)
) ENGINE = InnoDB;

INSERT IGNORE INTO outferry_additions VALUES ('002_actions.sql');
