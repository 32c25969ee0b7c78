-- Events that wait for their time, which is in UTC. A relay moves each into the outbox when it is due. Never
-- set seq, created_at or last_error yourself.
--
-- The id is the primary key, so that a cancel locks the row before any index entry and cannot deadlock with a
-- relay. It is binary, so that trailing spaces do not make two ids one, and its check admits only what
-- the outbox can hold.
CREATE TABLE IF NOT EXISTS outferry_scheduled (
  id VARBINARY(2048) NOT NULL DEFAULT (INSERT(INSERT(INSERT(INSERT(
    LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 36), 9, 1, '-'), 14, 2, '-4'), 19, 2, '-a'), 24, 1, '-')),
  seq BIGINT NOT NULL AUTO_INCREMENT,
  due_at DATETIME(6) NOT NULL,
  created_at DATETIME(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)),
  topic TEXT NOT NULL,
  `key` TEXT,
  type TEXT,
  content_type VARCHAR(1024) DEFAULT 'application/json',
  headers LONGTEXT,
  payload LONGBLOB,
  content_bytes BIGINT AS (COALESCE(LENGTH(payload), 0) + COALESCE(LENGTH(headers), 0)) STORED,
  last_error BLOB,
  PRIMARY KEY (id),
  INDEX outferry_scheduled_seq (seq),
  INDEX outferry_scheduled_due (due_at, seq),
  CONSTRAINT outferry_scheduled_due_at CHECK (YEAR(due_at) > 0),
  CONSTRAINT outferry_scheduled_id CHECK (CHAR_LENGTH(CONVERT(id USING utf8mb4)) <= 1024)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- One row. Each move of due events updates it first, so that relays take turns.
CREATE TABLE IF NOT EXISTS outferry_moves (
  only_row INT PRIMARY KEY,
  moves BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB;
INSERT IGNORE INTO outferry_moves (only_row) VALUES (1);

INSERT IGNORE INTO outferry_additions VALUES ('003_scheduled.sql');
