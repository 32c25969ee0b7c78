"""Redis Cluster and Sentinel on loopback. `python -m chaos.clusters` has the partitions."""

import contextlib
import signal
import time

import pytest

from harness.brokers.redis import Redis, Sentinel
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import LOOPBACK, wait_until
from harness.proxy import Proxy
from harness.redis_clusters import RedisCluster, WatchedRedis
from harness.sinks import ONE_ATTEMPT, assert_delivers, ids, refusal
from harness.tokens import publish_until

# The relay must leave a frozen node without the help of this timeout.
PATIENT = ("--sink-option", "timeout=10m", *ONE_ATTEMPT)


@pytest.fixture(scope="module")
def cluster():
    with RedisCluster((LOOPBACK,) * 3, patience_ms=60_000) as cluster:
        yield cluster


def errors(servers, code):
    return sum(
        one.client.info("errorstats").get(f"errorstat_{code}", {"count": 0})["count"] for one in servers
    )


def questions_to(sentinel):
    return sentinel.client.info("stats")["total_connections_received"]


@pytest.mark.parametrize("seeds", [1, 3])
def test_each_stream_goes_straight_to_its_node(sqlite, cluster, seeds):
    name = cluster.new_topic()
    topics = [f"{name}-{n}" for n in range(12)] + [
        f"{{tag}}{name}",
        f"{{}}{name}",
        f"{name}{{a}}{{b}}",
        f"é{name}{{",
    ]
    events = sqlite.publish([event for topic in topics for event in numbered(topic, 20)])
    before = errors(cluster.servers, "MOVED")
    sqlite.run_once(cluster.url(seeds), *ONE_ATTEMPT)
    # With one node in the URL, its first redirection is what shows a cluster.
    assert (errors(cluster.servers, "MOVED") == before) == (seeds > 1)
    for topic in topics:
        assert_complete_and_ordered([event for event in events if event.topic == topic], ids(cluster, topic))


def test_a_user_who_may_only_add_entries_follows_the_redirections(sqlite, cluster):
    for server in cluster.servers:
        server.client.execute_command("ACL", "SETUSER", "adder", "on", ">s3cret", "~*", "+xadd")
    topics = [cluster.new_topic() for _ in range(12)]
    events = sqlite.publish([Event(topic, "key") for topic in topics])
    sqlite.run_once(cluster.url(1) + "&user=adder&password=s3cret", *ONE_ATTEMPT)
    assert [ids(cluster, topic) for topic in topics] == [[event.id] for event in events]


@pytest.mark.parametrize("ordering", ["strict", "pipelined"])
def test_a_stream_that_moves_under_load_keeps_its_order(sqlite, cluster, ordering):
    topic = cluster.new_topic()
    events = sqlite.publish(numbered(topic, 10))
    with sqlite.relay(cluster.url(), *ONE_ATTEMPT, "--ordering", ordering) as relay:
        relay.wait_for(sqlite.has_counts, "the first events")
        for _ in range(3):
            before = errors(cluster.servers, "ASK")
            with cluster.moving(topic):
                events += sqlite.publish(numbered(topic, 10))
                relay.wait_for(sqlite.has_counts, "the events that are sent on with ASKING")
                assert errors(cluster.servers, "ASK") > before
                events += sqlite.publish(numbered(topic, 2000))
            wait_until(cluster.is_whole, "the nodes to agree")
            relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(cluster, topic))
    assert len(ids(cluster, topic)) == len(events)


def test_a_primary_that_is_down_stops_only_its_own_streams_and_is_named(sqlite):
    with RedisCluster((LOOPBACK,) * 3, patience_ms=60_000) as cluster:
        # These tags fall into slots of the first and the last primary.
        lost, healthy = "{b}lost", "{a}healthy"
        victim = cluster.primary(lost)
        victim.kill()
        events = sqlite.publish([Event(healthy if n % 3 else lost, f"key-{n}") for n in range(90)])
        with sqlite.relay(cluster.url(), *ONE_ATTEMPT) as relay:
            relay.wait_for(lambda: sqlite.has_counts(retrying=30), "the other streams' events")
            assert f"node {victim.address}" in relay.log()
        assert_complete_and_ordered(
            [event for event in events if event.topic == healthy], ids(cluster, healthy)
        )


# Two replicas for each primary, since the promoted one needs one of its own to meet wait=1.
@pytest.mark.parametrize(("kind", "size"), [(WatchedRedis, 3), (RedisCluster, 9)])
def test_the_relay_leaves_a_frozen_primary_for_the_one_that_replaces_it(sqlite, kind, size):
    with kind((LOOPBACK,) * size, patience_ms=5000) as group, sqlite.relay(group.url(), *PATIENT) as relay:
        topic = group.new_topic()
        events = publish_until(relay, sqlite, topic, lambda: ids(group, topic), "the first events")
        victim = group.primary(topic)
        others = [server for server in group.servers if server is not victim]
        victim.signal(signal.SIGSTOP)
        events += sqlite.publish(numbered(topic, 50))
        relay.wait_for(sqlite.has_counts, "the new primary to take the backlog", 120)
        assert f"leaving {victim.address}" in relay.log()
        assert_complete_and_ordered(events, [message.id for message in group.received(topic, others)])


@pytest.mark.parametrize("ordering", ["strict", "pipelined"])
def test_what_a_primary_confirms_while_it_is_being_replaced_is_sent_again(sqlite, ordering):
    with WatchedRedis(patience_ms=5000) as group, contextlib.ExitStack() as stack:
        (former, *replicas), sentinel = group.servers, group.sentinels[-1].client
        # The failover stalls with its replica chosen, since the sentinel may not promote it.
        for replica in replicas:
            replica.client.execute_command("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
        sentinel.sentinel_set("shop", "failover-timeout", 120_000)
        sentinel.sentinel_failover("shop")

        def find_chosen():
            return [one["port"] for one in sentinel.sentinel_slaves("shop") if "promoted" in one["flags"]]

        chosen = group.at(*wait_until(find_chosen, "the choice of a replica"))
        chosen.client.config_set("masterauth", "wrong")
        chosen.client.client_kill_filter(_type="master")

        topic = group.new_topic()
        events = sqlite.publish(numbered(topic, 50))
        leader = stack.enter_context(Proxy(group.sentinels[-1].port))
        url = group.url().replace(group.sentinels[-1].address, f"127.0.0.1:{leader.port}")
        with sqlite.relay(url, *PATIENT, "--ordering", ordering) as relay:
            [other] = set(replicas) - {chosen}
            relay.wait_for(lambda: former.count(topic) == other.count(topic) > 0, "a confirmed entry")

            # Only the failover's leader knows of it, and its silence must not pass for good news.
            leader.refusing, asked = True, questions_to(group.sentinels[0])
            relay.wait_for(lambda: questions_to(group.sentinels[0]) > asked + 2, "further searches")
            leader.refusing = False
            for replica in replicas:
                replica.client.execute_command("ACL", "SETUSER", "default", "+@all")
            chosen.client.execute_command("REPLICAOF", "NO", "ONE")
            relay.wait_for_log(f"leaving {former.address}")
            relay.wait_for(sqlite.has_counts, "the backlog to drain")
        assert_complete_and_ordered(events, ids(chosen, topic))


def test_sentinels_have_a_login_of_their_own_and_need_not_all_answer(sqlite):
    with Redis() as redis, Sentinel(f"sentinel monitor shop 127.0.0.1 {redis.port} 1") as sentinel:
        url = f"redis://127.0.0.1:1,{sentinel.address}?sentinel=shop"
        assert_delivers(sqlite, redis, url)
        assert 'watch "other"' in sqlite.command("check", "--to", url[:-4] + "other", expect=2).stdout
        sentinel.client.execute_command("ACL", "SETUSER", "default", ">s3cret")
        assert "set sentinel_password" in sqlite.command("check", "--to", url, expect=2).stdout
        assert_delivers(sqlite, redis, url + "&sentinel_password=s3cret")
        assert "must name sentinels" in refusal(sqlite, f"redis://{redis.address}?sentinel=shop")


def test_one_node_that_has_the_streams_is_reached_at_the_urls_address(sqlite, cluster):
    topic = cluster.new_topic()
    [event] = sqlite.publish([Event(topic)])
    with Proxy(cluster.primary(topic).port) as tunnel:
        sent = []
        tunnel.on_request = lambda link, data: sent.append(data)
        sqlite.run_once(f"redis://127.0.0.1:{tunnel.port}")
    assert event.id.encode() in b"".join(sent)


def watching(redis, epoch):
    return Sentinel(f"sentinel monitor shop 127.0.0.1 {redis.port} 2", f"sentinel config-epoch shop {epoch}")


def test_a_sentinel_that_missed_the_failover_is_not_believed_when_the_others_fall_silent(sqlite):
    with Redis() as old, Redis() as new, watching(old, 1) as cut_off, watching(new, 2) as informed:
        topic = new.new_topic()
        url = f"redis://{cut_off.address},{informed.address}?sentinel=shop"
        with sqlite.relay(url) as relay:
            events = publish_until(relay, sqlite, topic, lambda: new.count(topic), "the first events")
            informed.kill()
            enough = questions_to(cut_off) + 3
            events += publish_until(relay, sqlite, topic, lambda: questions_to(cut_off) >= enough, "searches")
        assert_complete_and_ordered(events, ids(new, topic))


def test_sentinels_on_a_slow_link_are_waited_for(sqlite):
    with Redis() as redis, watching(redis, 1) as sentinel, Proxy(sentinel.port) as link:
        link.on_request = lambda link, data: time.sleep(0.5)
        assert_delivers(sqlite, redis, f"redis://127.0.0.1:{link.port}?sentinel=shop")
