"""The database restarts, crashes or fails over, and leaders freeze at the worst moment."""

import contextlib
import threading

import pytest

from harness.outbox import Event, numbered
from harness.postgres import PgBouncer, Postgres, PostgresOutbox, Standby
from harness.process import wait_until
from harness.proxy import Proxy

# No renewal falls inside a test, so only the checks on reads and commits can notice a change.
LONG_LEASE = ("--lease", "10m")


@pytest.mark.parametrize("pooler", [False, True], ids=["direct", "pgbouncer"])
def test_promoting_a_lagging_standby_skips_none_of_its_new_events(stream, pooler):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(Postgres())
        outbox = primary.new_outbox().init()
        replication = stack.enter_context(Proxy(primary.port))
        standby = stack.enter_context(Standby(primary, replication.port))
        address = stack.enter_context(Proxy(primary.port))
        bouncer = stack.enter_context(PgBouncer(address.port)) if pooler else None
        broker = stack.enter_context(Proxy(stream.broker.port))
        outbox.through((bouncer or address).port)
        relay = stack.enter_context(outbox.relay(stream.broker.url(broker.port), *LONG_LEASE))
        events = outbox.publish(numbered(stream.topic, 20))
        stream.wait_for(relay, events)
        relay.wait_for(outbox.has_counts, "the position to be recorded")
        standby.wait_until_caught_up()

        # The relay reads events that the standby never gets, and records nothing, so the two ledgers agree.
        replication.refusing = broker.refusing = True
        replication.cut()
        broker.cut()
        outbox.publish(numbered("lost-in-failover", 500))
        relay.wait_for_log("sink unavailable")

        if bouncer:
            bouncer.admin("PAUSE")
        standby.promote()
        address.target_port = standby.port
        primary.kill()
        promoted = PostgresOutbox(standby, outbox.database)
        events += promoted.publish(numbered(stream.topic, 20))
        if bouncer:
            bouncer.admin("RESUME")
            relay.wait_for_log("restarted or replaced")
        broker.refusing = False
        stream.wait_for(relay, events)


@pytest.mark.parametrize("fault", ["restart", "crash", "backend crash"])
def test_a_database_that_goes_away_is_waited_for(stream, fault):
    with Postgres() as server:
        outbox = server.new_outbox().init()
        with outbox.relay(stream.url, *LONG_LEASE) as relay:
            events = outbox.publish(numbered(stream.topic, 20))
            stream.wait_for(relay, events)
            if fault == "backend crash":
                server.crash_backend()
            else:
                server.stop() if fault == "restart" else server.kill()
                relay.wait_for_log("cannot reach")
                server.start()
            stream.wait_for(relay, events + outbox.publish(numbered(stream.topic, 20)))


def test_a_leader_whose_backends_are_terminated_goes_on(postgres, stream):
    events = postgres.publish(numbered(stream.topic, 400, keys=5))
    with postgres.relay(stream.url, "--max-rate", 500, *LONG_LEASE) as relay:
        relay.wait_for(lambda: stream.count() > 50, "some sends")
        postgres.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE application_name = 'outferry' AND datname = current_database()"
        )
        stream.wait_for(relay, events)
        assert relay.log().count("leading") == 2


@pytest.mark.parametrize("moment", ["between statements", "in mid-message"])
def test_a_leader_frozen_inside_a_ledger_transaction_is_replaced(postgres, stream, moment):
    direct = postgres.url
    locked = "SELECT count(*) FROM (SELECT FROM outferry.leases FOR UPDATE SKIP LOCKED) AS free"
    with Proxy(postgres.server.port) as proxy:
        stuck = []

        def stall_the_parking(link, data):
            if b"INSERT INTO outferry.parked (" in data and not stuck:
                link.drops_requests = True
                # All but the final Sync: the server is busy as far as its timeouts can tell.
                if moment == "in mid-message":
                    link.server.sendall(data[:-5])
                frozen.freeze()
                stuck.append(link)

        proxy.on_request = stall_the_parking
        with postgres.through(proxy.port).relay(stream.url, "--lease", "2s") as frozen:
            frozen.wait_until_leading()
            postgres.url = direct
            postgres.publish([Event(stream.topic, "bad", headers=[])])
            wait_until(lambda: stuck, "the ledger transaction")
            assert postgres.sql(locked) == [(0,)]
            with postgres.relay(stream.url) as standby:
                stream.wait_for(standby, postgres.publish(numbered(stream.topic, 5)))
                standby.wait_for(lambda: postgres.has_counts(dead=1), "the bad event to be parked once")
                frozen.thaw()
                frozen.wait_for_log("standing by")


def test_a_standby_spares_a_claim_that_is_slow_but_at_work(postgres, stream):
    postgres.run_once(stream.url)
    with contextlib.closing(postgres.connect()) as claiming:
        claiming.execute("SELECT FROM outferry.leases FOR UPDATE")
        slow = threading.Thread(target=claiming.execute, args=("SELECT pg_sleep(2); COMMIT",))
        slow.start()
        with postgres.relay(stream.url) as standby:
            standby.wait_until_leading()
        slow.join()
        assert not claiming.closed


def test_a_relay_leaves_a_former_primary_where_its_own_commit_still_hangs(stream):
    with Postgres() as primary:
        outbox = primary.new_outbox().init()
        with Standby(primary) as standby:
            outbox.url = f"postgres://postgres@{primary.address},{standby.address}/{outbox.database}"
            with outbox.relay(stream.url, "--lease", "3s") as relay:
                stream.wait_for(relay, events := outbox.publish(numbered(stream.topic, 3)))
                primary.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
                primary.sql("SELECT pg_reload_conf()")
                # No other host is a primary yet, so the relay comes back and finds its lease's row locked.
                relay.wait_for_log("waiting for a synchronous standby")
                standby.promote()
                events += PostgresOutbox(standby, outbox.database).publish(numbered(stream.topic, 3))
                stream.wait_for(relay, events)
