import subprocess
import time

import pytest

from harness.brokers.rabbitmq import RESTRICTED_USER
from harness.brokers.webhook import Endpoint
from harness.certificates import Certificates
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import wait_until
from harness.proxy import Proxy
from harness.relay import OUTFERRY
from harness.sinks import (
    ONE_ATTEMPT,
    QUICK_RETRIES,
    assert_delivers,
    ids,
    last_errors,
    refusal,
    sink_options,
    tls_options,
)


@pytest.fixture
def rabbitmq(brokers):
    return brokers("rabbitmq")


def tls_url(rabbitmq, host="localhost", port=None):
    return rabbitmq.url(port or rabbitmq.tls_port).replace("amqp:", "amqps:").replace("127.0.0.1", host)


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_confirmed_messages_are_persistent_and_in_order(sqlite, rabbitmq, queue_type):
    topic = rabbitmq.new_topic(arguments={"x-queue-type": queue_type})
    events = sqlite.publish(numbered(topic, 2000, keys=500))
    sqlite.run_once(rabbitmq.url())
    assert_complete_and_ordered(events, ids(rabbitmq, topic))
    for _, properties, _ in rabbitmq.messages(topic):
        assert properties.delivery_mode == 2
        assert 0 <= time.time() - properties.timestamp < 300


def test_confirmed_messages_survive_a_crash_of_the_broker(sqlite, rabbitmq):
    topics = [rabbitmq.new_topic(arguments={"x-queue-type": kind}) for kind in ("classic", "quorum")]
    # RabbitMQ takes some seconds to save that a new queue exists.
    rabbitmq.control("eval", "mnesia:sync_log(), [dets:sync(Table) || Table <- dets:all()].")
    written = [sqlite.publish(numbered(topic, 300, keys=100)) for topic in topics]
    sqlite.run_once(rabbitmq.url())
    rabbitmq.kill()
    rabbitmq.start()
    assert rabbitmq.count(topics[0]) == 300
    wait_until(lambda: rabbitmq.count(topics[1]) == 300, "the quorum queue to replay its log")
    for topic, events in zip(topics, written, strict=True):
        assert_complete_and_ordered(events, ids(rabbitmq, topic))


@pytest.mark.parametrize("exchange", ["amq.direct", ""])
def test_another_exchange_can_be_named(sqlite, rabbitmq, exchange):
    topic = rabbitmq.new_topic(exchange=exchange)
    events = sqlite.publish(numbered(topic, 10))
    sqlite.run_once(f"{rabbitmq.url()}&exchange={exchange}")
    assert_complete_and_ordered(events, ids(rabbitmq, topic))


def test_an_unroutable_event_waits_until_a_queue_is_bound(sqlite, rabbitmq):
    topic = rabbitmq.new_topic()
    unroutable = [Event(f"{topic}-late", f"late-{n}", b'"%s"' % (b"x" * 300_000 * n)) for n in range(3)]
    routable = numbered(topic, 100, keys=100)
    sqlite.publish(routable[:50] + unroutable + routable[50:])
    with sqlite.relay(rabbitmq.url(), *QUICK_RETRIES, "--max-attempts", "1000") as relay:
        relay.wait_for(lambda: sqlite.status().get("retrying") == 3, "the returned events to be parked")
        assert sorted(ids(rabbitmq, topic)) == sorted(event.id for event in routable)
        late = rabbitmq.new_topic(f"{topic}-late")
        relay.wait_for(sqlite.has_counts, "the retries")
    assert_complete_and_ordered(unroutable, ids(rabbitmq, late))


def test_an_event_that_stays_unroutable_dies_with_the_reason(sqlite, rabbitmq):
    topic = rabbitmq.new_topic()
    [lost] = sqlite.publish([Event("bound-to-nothing", "lost")])
    with sqlite.relay(rabbitmq.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: sqlite.publish([Event(topic)]) and sqlite.status().get("dead"), "its death")
    assert "NO_ROUTE" in last_errors(sqlite)[lost.id]


def test_returns_can_be_ignored_on_request(sqlite, rabbitmq):
    sqlite.publish([Event("bound-to-nothing")])
    done = sqlite.run_once(rabbitmq.url(), *sink_options(mandatory="false"))
    assert sqlite.has_counts()
    assert "is lost" in done.stderr


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_a_full_queue_is_an_outage(sqlite, rabbitmq, queue_type):
    limits = {"x-queue-type": queue_type, "x-max-length": 20, "x-overflow": "reject-publish"}
    topic = rabbitmq.new_topic(arguments=limits)
    events = sqlite.publish(numbered(topic, 100, keys=5))
    with sqlite.relay(rabbitmq.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for_log("is full")
        relay.wait_for(lambda: rabbitmq.take_one_by_one(topic) or sqlite.has_counts(), "the backlog to drain")
    assert_complete_and_ordered(events, ids(rabbitmq, topic))


def test_the_events_that_close_the_channel_are_found_among_thousands(sqlite, rabbitmq):
    topic = rabbitmq.new_topic()
    good = numbered(topic, 3000, keys=3000)
    first, second = rabbitmq.poison(topic, "first"), rabbitmq.poison(topic, "second")
    sqlite.publish([*good[:1000], first, *good[1000:1001], second, *good[1001:]])
    sqlite.run_once(rabbitmq.url(timeout="30s"), *ONE_ATTEMPT, expect=3)
    errors = last_errors(sqlite)
    assert set(errors) == {first.id, second.id}
    assert "PRECONDITION_FAILED" in errors[first.id]
    assert_complete_and_ordered(good, ids(rabbitmq, topic))


def test_what_amqp_cannot_carry_is_rejected_before_the_wire(sqlite, rabbitmq):
    topic, copied = rabbitmq.new_topic(), rabbitmq.new_topic()
    bad = {
        "topic": Event("t" * 256),
        "id": Event(topic, id="i" * 256),
        "type": Event(topic, type="t" * 256),
        "frame_max": Event(topic, headers={"note": "n" * 140_000}),
        "reserves": Event(topic, headers={"CC": copied}),
    }
    good = [Event(topic, type="t" * 255, headers={"n" * 255: "n" * 100_000}), *numbered(topic, 10)]
    sqlite.publish([*bad.values(), *good])
    done = sqlite.run_once(rabbitmq.url(), expect=3)
    errors = last_errors(sqlite)
    for cause, event in bad.items():
        assert cause in errors[event.id]
    assert sorted(ids(rabbitmq, topic)) == sorted(event.id for event in good)
    assert rabbitmq.count(copied) == 0
    assert "unavailable" not in done.stderr


def test_an_exchange_that_disappears_is_an_outage(sqlite, rabbitmq):
    exchange = "comes-and-goes"
    rabbitmq.channel().exchange_declare(exchange)
    topic = rabbitmq.new_topic(exchange=exchange)
    events = sqlite.publish(numbered(topic, 10))
    with sqlite.relay(rabbitmq.url(), *ONE_ATTEMPT, *sink_options(exchange=exchange)) as relay:
        relay.wait_for(sqlite.has_counts, "the first events")
        rabbitmq.channel().exchange_delete(exchange)
        events += sqlite.publish(numbered(topic, 50, start=10))
        relay.wait_for_log("NOT_FOUND")
        # Frozen, so that it cannot publish between the exchange and its binding.
        relay.freeze()
        rabbitmq.channel().exchange_declare(exchange)
        rabbitmq.new_topic(topic, exchange)
        relay.thaw()
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(rabbitmq, topic))


def test_a_forbidden_routing_key_kills_nothing_and_lets_others_pass(sqlite, rabbitmq):
    allowed, forbidden = rabbitmq.new_topic("allowed-topic"), rabbitmq.new_topic()
    events = numbered(allowed, 100, keys=100)
    sqlite.publish([*events[:50], Event(forbidden, "forbidden"), *events[50:]])
    with sqlite.relay(rabbitmq.url(user=RESTRICTED_USER), *ONE_ATTEMPT) as relay:
        relay.wait_for_log("ACCESS_REFUSED")
        relay.wait_for(lambda: len(set(ids(rabbitmq, allowed))) == len(events), "the allowed events")
        relay.stop()
    assert sqlite.dead() == []
    assert rabbitmq.count(forbidden) == 0


def test_a_memory_alarm_is_an_outage_that_does_not_hold_up_a_shutdown(sqlite, rabbitmq, tmp_path):
    topic, bulky_topic = rabbitmq.new_topic(), rabbitmq.new_topic()
    bulky = type(sqlite)(tmp_path / "bulky.db").init()
    arguments = (rabbitmq.url(timeout="10m"), *ONE_ATTEMPT)
    events = sqlite.publish(numbered(topic, 100))
    with sqlite.relay(*arguments) as patient:
        patient.wait_for(sqlite.has_counts, "the first events")
        with rabbitmq.memory_alarm():
            events += sqlite.publish(numbered(topic, 2000, keys=500, start=100))
            patient.wait_for_log("blocked publishers: low on memory")
            patient.wait_for(lambda: "low on memory" in (sqlite.status()["problem"] or ""), "the status")
            assert sqlite.status()["pending"] > 0

            # More than the socket holds, so that a write blocks.
            large = bulky.publish([Event(bulky_topic, f"key-{n}", b"1" * 4_000_000) for n in range(4)])
            with bulky.relay(*arguments) as interrupted:
                interrupted.wait_for(lambda: "blocked" in rabbitmq.state_of_newest_connection(), "the block")
                interrupted.stop()
            # A send that is still unanswered at the shutdown may have been parked.
            assert sum(bulky.status()[state] for state in ("pending", "retrying")) == len(large)
        patient.wait_for(sqlite.has_counts, "the backlog to drain")
    bulky.run_once(*arguments)
    assert_complete_and_ordered(events, ids(rabbitmq, topic))
    assert_complete_and_ordered(large, ids(rabbitmq, bulky_topic))


def test_heartbeats_keep_an_idle_connection_and_notice_a_dead_one(sqlite, rabbitmq):
    topic = rabbitmq.new_topic()
    events = sqlite.publish([Event(topic)])
    heartbeat_frame = b"\x08\x00\x00\x00\x00\x00\x00\xce"
    beats = []
    with Proxy(rabbitmq.port) as proxy:
        proxy.on_request = lambda link, data: data == heartbeat_frame and beats.append(link)
        url = rabbitmq.url(proxy.port, timeout="10m")
        with sqlite.relay(url, *ONE_ATTEMPT, *sink_options(heartbeat="1s")) as relay:
            relay.wait_for(lambda: len(beats) >= 4, "heartbeats")
            assert len(set(beats)) == 1
            proxy.blackhole()
            events += sqlite.publish([Event(topic)])
            relay.wait_for_log("heartbeat")
            relay.wait_for(sqlite.has_counts, "a new connection")
    assert_complete_and_ordered(events, ids(rabbitmq, topic))


def test_the_next_host_is_tried_when_one_is_down(sqlite, rabbitmq):
    with Proxy(rabbitmq.port) as down:
        down.refusing = True
        assert_delivers(sqlite, rabbitmq, rabbitmq.url().replace("@", f"@127.0.0.1:{down.port},"))


def test_wrong_credentials_are_refused_in_one_line(sqlite, rabbitmq):
    line = refusal(sqlite, rabbitmq.url(password="not-the-password"))
    assert "check the user, the password" in line
    assert "not-the-password" not in line


def test_a_limit_on_connections_is_an_outage(sqlite, rabbitmq):
    topic = rabbitmq.new_topic()
    [event] = sqlite.publish([Event(topic)])
    rabbitmq.control("set_vhost_limits", '{"max-connections": 0}')
    with sqlite.relay(rabbitmq.url(), *ONE_ATTEMPT) as relay:
        try:
            relay.wait_for_log("connection limit")
            relay.wait_until_leading()
        finally:
            rabbitmq.control("clear_vhost_limits")
        relay.wait_for(sqlite.has_counts, "the event to be delivered")
    assert ids(rabbitmq, topic) == [event.id]


def test_a_forbidden_virtual_host_is_refused_in_one_line(sqlite, rabbitmq):
    assert "the user's permissions" in refusal(sqlite, rabbitmq.url().replace("?", "/forbidden?"))


def test_the_password_option_overrides_the_url(sqlite, rabbitmq):
    assert_delivers(
        sqlite, rabbitmq, rabbitmq.url(password="stale"), *sink_options(password="relay-password")
    )


def test_a_missing_exchange_or_virtual_host_is_refused_in_one_line(sqlite, rabbitmq):
    assert "no exchange 'absent'" in refusal(sqlite, rabbitmq.url() + "&exchange=absent")
    assert "virtual host" in refusal(sqlite, rabbitmq.url().replace("?", "/absent?"))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_tls_with_a_client_certificate(sqlite, rabbitmq, host):
    assert_delivers(sqlite, rabbitmq, tls_url(rabbitmq, host), *tls_options(rabbitmq.certificates))


def test_the_client_certificate_can_be_the_login(sqlite, rabbitmq):
    url = f"amqps://localhost:{rabbitmq.tls_port}?mechanism=external"
    assert_delivers(sqlite, rabbitmq, url, *tls_options(rabbitmq.certificates))


def test_an_untrusted_server_is_refused(sqlite, rabbitmq):
    certificates = rabbitmq.certificates
    for ca_file in (certificates.wrong_ca, None):
        assert "not trusted" in refusal(
            sqlite, tls_url(rabbitmq), *tls_options(certificates, ca_file=ca_file)
        )


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_certificate_for_another_host_is_refused(sqlite, rabbitmq, tmp_path, host):
    # The handshake fails before any AMQP, so any TLS server will do.
    certificates = Certificates(tmp_path, server_names=("elsewhere.invalid",))
    with Endpoint(certificates=certificates) as impostor:
        url = tls_url(rabbitmq, host, impostor.port)
        assert "another host" in refusal(sqlite, url, *tls_options(certificates))


def test_a_missing_client_certificate_is_reported(sqlite, rabbitmq):
    options = tls_options(rabbitmq.certificates, cert_file=None, key_file=None)
    assert "cert_file" in refusal(sqlite, tls_url(rabbitmq), *options)


def test_a_missing_client_certificate_is_reported_when_the_reset_comes_before_our_login(sqlite, rabbitmq):
    options = tls_options(rabbitmq.certificates, cert_file=None, key_file=None)
    slow_writes = ["strace", "-f", "-o", "/dev/null", "-e", "inject=write,sendto:delay_enter=200000"]
    command = [OUTFERRY, "run", "--once", "--db", sqlite.url, "--to", tls_url(rabbitmq), *options]
    done = subprocess.run([*slow_writes, *command], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "cert_file" in done.stderr, done.stderr
