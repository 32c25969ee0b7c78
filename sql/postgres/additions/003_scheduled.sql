-- Events that wait for their time. A relay moves each into the outbox when it is due. Never set seq,
-- created_at or last_error yourself. Moved rows leave dead entries at the head of the index on due_at, where
-- every look for due events begins, so vacuum runs long before a fifth of a large table is dead.
CREATE TABLE IF NOT EXISTS outferry.scheduled (
  seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  due_at timestamptz NOT NULL CHECK (isfinite(due_at)),
  created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  id varchar(65535) COLLATE "C" NOT NULL DEFAULT gen_random_uuid() UNIQUE,
  topic varchar(65535) NOT NULL,
  key varchar(65535),
  type varchar(65535),
  content_type varchar(65535) DEFAULT 'application/json',
  headers json,
  payload bytea,
  last_error text
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000);

-- CREATE INDEX IF NOT EXISTS would wait for the table's writers even when the index exists.
DO $$ BEGIN
  IF to_regclass('outferry.scheduled_due') IS NULL THEN
    CREATE INDEX scheduled_due ON outferry.scheduled (due_at, seq);
  END IF;
END $$;

-- A relay that has not been granted the table can still tell that events wait, and say so.
GRANT SELECT (seq, due_at, created_at) ON outferry.scheduled TO PUBLIC;

-- outferry.schedule, once for each payload type.
DO $define$
DECLARE
  form record;
BEGIN
  FOR form IN SELECT * FROM (VALUES
    ('text', 'application/json', $$convert_to(payload, 'UTF8')$$),
    ('json', 'application/json', $$convert_to(payload::text, 'UTF8')$$),
    ('jsonb', 'application/json', $$convert_to(payload::text, 'UTF8')$$),
    ('bytea', 'application/octet-stream', 'payload')) AS forms (payload_type, content_type, bytes)
  LOOP
    EXECUTE format($function$
      CREATE OR REPLACE FUNCTION outferry.schedule(
        due_at timestamptz, topic text, key text, payload %s, type text DEFAULT NULL, headers jsonb DEFAULT NULL,
        id text DEFAULT NULL, content_type text DEFAULT NULL, serialize boolean DEFAULT false
      ) RETURNS text LANGUAGE plpgsql AS $body$
      BEGIN
        IF serialize THEN
          PERFORM pg_advisory_xact_lock(hashtextextended(key, 1869968486));
        END IF;
        id := coalesce(id, gen_random_uuid()::text);
        INSERT INTO outferry.scheduled (due_at, id, topic, key, type, content_type, headers, payload)
        VALUES (due_at, id, topic, key, type, coalesce(content_type, %L), headers, %s);
        RETURN id;
      END $body$
    $function$, form.payload_type, form.content_type, form.bytes);
  END LOOP;
END $define$;

-- True if the event was waiting, and will never be sent once this transaction commits. The collation is named
-- because an argument that brings another one could not use the index.
CREATE OR REPLACE FUNCTION outferry.cancel(id text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM outferry.scheduled s WHERE s.id = $1 COLLATE "C";
  RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION outferry.cancel(id uuid) RETURNS boolean
LANGUAGE sql AS 'SELECT outferry.cancel($1::text)';

-- A relay asks this several times a second, on the connection that renews its lease. So the function gives up
-- rather than wait for a VACUUM FULL, and answers true where it cannot tell: the relay then looks again on
-- another connection, and reports what it meets. It runs as the owner, so that no row policy hides an event.
CREATE OR REPLACE FUNCTION outferry.has_due() RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '20ms' SET row_security = off
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
  RETURN EXISTS (SELECT FROM outferry.scheduled WHERE due_at <= statement_timestamp());
EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN
  RETURN true;
END $$;
GRANT EXECUTE ON FUNCTION outferry.has_due() TO PUBLIC;

INSERT INTO outferry.additions VALUES ('003_scheduled.sql') ON CONFLICT DO NOTHING;
