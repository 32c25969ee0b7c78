-- The additions that have been made. Unlike a row in outferry_migrations, a row here stops no older relay.
CREATE TABLE IF NOT EXISTS outferry_additions (name TEXT PRIMARY KEY);

-- Each pipeline's sink, without secrets, and the one before it. This is a table rather than columns of
-- outferry_pipelines, because a script that adds a column cannot be run twice in SQLite. The triggers keep
-- one row for each pipeline, whichever release creates or removes it.
CREATE TABLE IF NOT EXISTS outferry_sinks (
  name TEXT PRIMARY KEY,
  sink TEXT,
  previous_sink TEXT,
  sink_changed_us INTEGER
);
CREATE TRIGGER IF NOT EXISTS outferry_sinks_insert AFTER INSERT ON outferry_pipelines
BEGIN INSERT OR REPLACE INTO outferry_sinks (name) VALUES (new.name); END;
CREATE TRIGGER IF NOT EXISTS outferry_sinks_delete AFTER DELETE ON outferry_pipelines
BEGIN DELETE FROM outferry_sinks WHERE name = old.name; END;
INSERT OR IGNORE INTO outferry_sinks (name) SELECT name FROM outferry_pipelines;

INSERT OR IGNORE INTO outferry_additions VALUES ('001_sinks.sql');
