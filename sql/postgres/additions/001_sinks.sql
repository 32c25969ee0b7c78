-- The additions that have been made. Unlike a row in outferry.migrations, a row here stops no older relay.
CREATE TABLE IF NOT EXISTS outferry.additions (name text PRIMARY KEY);
GRANT SELECT ON outferry.additions TO PUBLIC;

-- Each pipeline's sink, without secrets, and the one before it. These are columns rather than a table,
-- because the grants on outferry.pipelines then cover them.
DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'outferry.pipelines'::regclass AND attname = 'sink') THEN
    -- outferry.emit reads this table, so its callers queue behind the ALTER, also when psql runs it.
    SET LOCAL lock_timeout = '200ms';
    ALTER TABLE outferry.pipelines ADD sink text, ADD previous_sink text, ADD sink_changed_us bigint;
  END IF;
  INSERT INTO outferry.additions VALUES ('001_sinks.sql') ON CONFLICT DO NOTHING;
END $$;
