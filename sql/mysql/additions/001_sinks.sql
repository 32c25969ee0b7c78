-- The additions that have been made. Unlike a row in outferry_migrations, a row here stops no older relay.
CREATE TABLE IF NOT EXISTS outferry_additions (name VARBINARY(255) PRIMARY KEY) ENGINE = InnoDB;

-- Each pipeline's sink, without secrets, and the one before it. These are columns rather than a table,
-- because the grants on outferry_pipelines then cover them. MySQL has no ADD COLUMN IF NOT EXISTS.
SET @outferry_addition = IF(
  EXISTS (SELECT 1 FROM information_schema.columns
          WHERE table_schema = DATABASE() AND table_name = 'outferry_pipelines' AND column_name = 'sink'),
  'DO 0',
  'ALTER TABLE outferry_pipelines ADD sink BLOB, ADD previous_sink BLOB, ADD sink_changed_us BIGINT');
PREPARE outferry_addition FROM @outferry_addition;
EXECUTE outferry_addition;
DEALLOCATE PREPARE outferry_addition;

INSERT IGNORE INTO outferry_additions VALUES ('001_sinks.sql');
