"""Describes outferry's schema in a database, so that two ways of installing it can be compared."""

import re

from harness.outbox import Outbox
from harness.table import engine_of

_POSTGRES = """
    WITH relations AS (SELECT * FROM pg_class WHERE relnamespace = 'outferry'::regnamespace)
    SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'outferry'::regnamespace
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'outferry'
    UNION ALL SELECT concat_ws(' ', relname, relkind, relpersistence, reloptions, relacl) FROM relations
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relations)
    UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint
      WHERE connamespace = 'outferry'::regnamespace
    UNION ALL SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default,
      collation_name) FROM information_schema.columns WHERE table_schema = 'outferry'
"""


def _tables(outbox: Outbox) -> list[str]:
    query = {
        "postgres": "SELECT 'outferry.' || tablename FROM pg_tables WHERE schemaname = 'outferry'",
        "mysql": "SHOW TABLES",
        "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
    }[engine_of(outbox)]
    return [name for (name,) in outbox.sql(query) if name.startswith(outbox.tables)]


def describe_schema(outbox: Outbox) -> list[str]:
    """The definition of each object, and how many rows each table has."""
    tables = _tables(outbox)
    if engine_of(outbox) == "postgres":
        definitions = [text for (text,) in outbox.sql(_POSTGRES)]
    elif engine_of(outbox) == "mysql":
        definitions = [outbox.sql(f"SHOW CREATE TABLE {table}")[0][1] for table in tables]
    else:
        # SQLite keeps a definition's own spacing, which a tool may change.
        rows = outbox.sql("SELECT sql FROM sqlite_master WHERE name GLOB 'outferry_*'")
        definitions = [re.sub(r"\s+", " ", text).strip() for (text,) in rows]
    counts = [f"{table}: {outbox.sql(f'SELECT count(*) FROM {table}')[0][0]} rows" for table in tables]
    assert definitions, "the database has nothing of outferry's"
    return sorted(definitions + counts)
