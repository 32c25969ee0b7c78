"""PostgreSQL 17 and later can end any transaction that lasts too long, which must not hold for outferry's."""

import pytest

from harness.outbox import numbered
from harness.postgres import PgBouncer, Postgres
from harness.table import sent


@pytest.mark.parametrize(("route", "mode"), [("direct", "poll"), ("pooled", "poll"), ("direct", "cdc")])
def test_a_short_transaction_timeout_cuts_nothing(route, mode):
    with Postgres() as server, PgBouncer(server.port) as pooler:
        outbox = server.new_outbox().init()
        outbox.publish(numbered("orders", 5))
        outbox.sql(
            "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END $$;"
            "CREATE TRIGGER slow BEFORE INSERT ON outferry.pipelines FOR EACH ROW EXECUTE FUNCTION dawdle();"
            f"ALTER DATABASE {outbox.database} SET transaction_timeout = '300ms'"
        )
        outbox.through(pooler.port if route == "pooled" else server.port)
        assert len(sent(outbox, "--mode", mode)) == 5
