"""A leader that cannot work gives way to a standby that can, and to no other."""

import re
import socket

import pytest

from harness.outbox import numbered
from harness.process import wait_until
from harness.proxy import Proxy
from harness.relay import Relay

QUICK = ("--lease", "2s", "--outage-backoff", "200ms")
SHARDS = pytest.mark.parametrize("shards", [1, 3])


def leaders(outbox):
    return {name and int(name.split(":")[-2]) for name in outbox.status().get("shard_leaders", [None])}


def leases(outbox):
    rows = outbox.sql(f"SELECT epoch, expires_us < 0 FROM {outbox.tables}leases ORDER BY shard")
    return [epoch for epoch, _ in rows], any(is_offered for _, is_offered in rows)


def wait_for_offers(outbox, count):
    """Returns when that many offers have ended."""
    for _ in range(count):
        wait_until(lambda: leases(outbox)[1], "an offer")
        wait_until(lambda: not leases(outbox)[1], "the offer to end")


@pytest.fixture
def unreachable(stream):
    """A way to the broker that fails until `refusing` is cleared."""
    with Proxy(stream.broker.port) as proxy:
        proxy.refusing = True
        proxy.url = stream.broker.url(proxy.port)
        yield proxy


def assert_gives_way(outbox, stream, leader, *arguments):
    leader.wait_until_leading()
    with outbox.relay(stream.url, *QUICK, *arguments) as standby:
        events = outbox.publish(numbered(stream.topic, 60, keys=30))
        stream.wait_for(standby, events)
        assert leaders(outbox) == {standby.process.pid}
        leader.wait_for(lambda: re.search("gave way|standing by", leader.log()), "the leader to say so")
    assert stream.count() == len(events)


@pytest.mark.parametrize(
    ("database", "shards"), [("sqlite", 1), ("cdc", 1), ("mysql_table", 1), ("postgres", 3)]
)
def test_a_leader_that_cannot_reach_the_sink_gives_way(request, database, shards, stream, unreachable):
    outbox = request.getfixturevalue(database)
    with outbox.relay(unreachable.url, *QUICK, "--shards", shards) as leader:
        assert_gives_way(outbox, stream, leader)


def test_a_leader_whose_sink_is_silent_gives_way_before_its_sends_time_out(sqlite, stream):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}?timeout=10m"
        with sqlite.relay(url, *QUICK) as leader:
            assert_gives_way(sqlite, stream, leader)


def test_a_leader_whose_login_is_refused_gives_way(sqlite, stream):
    client, user = stream.broker.client, stream.topic
    client.execute_command("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all")
    with sqlite.relay(stream.url.replace("//", f"//{user}:secret@"), *QUICK) as leader:
        leader.wait_until_leading()
        client.execute_command("ACL", "DELUSER", user)
        assert_gives_way(sqlite, stream, leader)


@SHARDS
def test_a_leader_that_cannot_read_gives_way(postgres, stream, shards):
    role = f"reader_{postgres.database}"
    postgres.sql(
        f"CREATE USER {role}; GRANT USAGE ON SCHEMA outferry TO {role};"
        f" GRANT ALL ON ALL TABLES IN SCHEMA outferry TO {role}"
    )
    url = postgres.server.url(postgres.database, user=role)
    with Relay("--db", url, "--to", stream.url, *QUICK, "--shards", shards) as leader:
        leader.wait_until_leading()
        postgres.sql(f"REVOKE SELECT ON outferry.events FROM {role}")
        leader.wait_for(lambda: "permission denied" in (postgres.status()["problem"] or ""), "the problem")
        assert_gives_way(postgres, stream, leader)


@SHARDS
def test_equally_broken_relays_keep_their_leases_and_repeat_nothing(sqlite, stream, unreachable, shards):
    arguments = (unreachable.url, *QUICK, "--shards", shards)
    with sqlite.relay(*arguments) as first, sqlite.relay(*arguments) as second:

        def is_balanced():
            # Of two relays, the one whose name sorts first leads the odd shard.
            names = sqlite.status().get("shard_leaders", [None])
            return None not in names and names.count(min(names)) == (shards + 1) // 2

        second.wait_for(is_balanced, "the leases to be shared")
        epochs, _ = leases(sqlite)
        events = sqlite.publish(numbered(stream.topic, 60, keys=30))
        wait_for_offers(sqlite, 2)
        assert leases(sqlite)[0] == epochs
        unreachable.refusing = False
        stream.wait_for(first, events)
    assert stream.count() == len(events)


def test_a_lone_relay_shows_its_problem_throughout_and_keeps_its_term(sqlite, stream, unreachable):
    events = sqlite.publish(numbered(stream.topic, 10))
    with sqlite.relay(unreachable.url, *QUICK) as relay:
        relay.wait_for(lambda: sqlite.status().get("problem"), "the problem")

        def is_offered():
            offered, status = leases(sqlite)[1], sqlite.status()
            assert status["leader"] and "sink unavailable" in status["problem"]
            return offered

        wait_until(is_offered, "an offer")
        wait_until(lambda: not is_offered(), "the offer to end")
        unreachable.refusing = False
        stream.wait_for(relay, events)
        relay.wait_for(lambda: sqlite.status()["problem"] is None, "the problem to go")
        assert relay.log().count("leading") == 1


def test_a_relay_that_gave_way_still_takes_over_after_a_crash(sqlite, stream, unreachable):
    with sqlite.relay(unreachable.url, *QUICK) as first:
        assert_gives_way(sqlite, stream, first)
        first.wait_for(lambda: leaders(sqlite) == {first.process.pid}, "the first relay to lead again")
