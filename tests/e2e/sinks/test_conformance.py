"""What every sink must do, run against each module in harness/brokers.

A broker whose messages cannot lack a body sets `null_payload = b""`. One that a client must reach through
a proxy of its own choosing defines `proxy()`. One with a low limit on size sets `max_payload_bytes`.
"""

import contextlib
import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from harness.brokers import NAMES
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import Proxy

QUICK_RETRIES = ("--retry-backoff", "20ms", "--outage-backoff", "200ms")
# An outage that counted as an attempt would leave dead events.
ONE_ATTEMPT = (*QUICK_RETRIES, "--max-attempts", "1")
SECRET = "never-shown-4f9c"

on_a_network = pytest.mark.parametrize("broker", [name for name in NAMES if name != "jsonl"], indirect=True)
everywhere = pytest.mark.parametrize("broker", NAMES, indirect=True)


@pytest.fixture
def broker(request, brokers):
    return brokers(request.param)


@pytest.fixture
def topic(broker):
    return broker.new_topic()


@pytest.fixture
def proxy(broker):
    with broker.proxy() if hasattr(broker, "proxy") else Proxy(broker.port) as proxy:
        yield proxy


def ids(broker, topic):
    return [message.id for message in broker.received(topic)]


def by_id(broker, topic):
    return {message.id: message for message in broker.received(topic)}


def wait_for_drain(relay, outbox):
    relay.wait_for(outbox.has_counts, "the backlog to drain with nothing parked", timeout=90)


@everywhere
def test_every_field_arrives(sqlite, broker, topic):
    headers = {
        "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        "tracestate": "congo=t61rcWkgMzE,rojo=00f067aa0ba902b7",
        "baggage": "tenant=acme,region=eu%20west;ttl=5",
        "tenant": 'Åse "quoted" \\ 注文',
    }
    full = Event(topic, "ORD-1 ü/+", b'{"total": 1}', "order.created", headers, "application/vnd.order+json")
    bare = Event(topic)
    before = datetime.now(UTC)
    sqlite.publish([full, bare])
    after = datetime.now(UTC)
    sqlite.run_once(broker.url())

    assert sorted(ids(broker, topic)) == sorted([full.id, bare.id])
    arrived = by_id(broker, topic)
    for event in (full, bare):
        message = arrived[event.id]
        for field in ("topic", "key", "payload", "type", "content_type"):
            assert getattr(message, field) == getattr(event, field), field
        assert message.headers == (event.headers or {})
        assert before - timedelta(seconds=1) <= message.created_at <= after


@everywhere
def test_the_time_sent_is_when_the_event_was_written(sqlite, broker, topic):
    sqlite.publish([Event(topic)])
    written = datetime.now(UTC)
    time.sleep(1.1)  # some brokers keep whole seconds
    sqlite.run_once(broker.url())
    assert broker.received(topic)[0].created_at <= written


@everywhere
def test_payload_bytes_are_exact(sqlite, broker, topic):
    payloads = [
        b"[9007199254740993, 18446744073709551615, 18446744073709551616, 1e308, 1e999, -0, 1.10]",
        b'{"b": 0.1234567890123456789,   "a": [], "a": null, "nul": "\\u0000", "\\u00e9": "\xc3\xa9"}',
        b"null",
        b"not json\r\n",
        b"\x00binary\x00\xff\xfe\r\n\x00",
        (bytes(range(256)) * 1500)[: getattr(broker, "max_payload_bytes", None)],
        b"",
    ]
    events = sqlite.publish(
        [Event(topic, "key", payload) for payload in payloads] + [Event(topic, "key", None)]
    )
    sqlite.run_once(broker.url())
    arrived = by_id(broker, topic)
    assert [arrived[event.id].payload for event in events[:-1]] == payloads
    assert arrived[events[-1].id].payload == getattr(broker, "null_payload", None)


@everywhere
@pytest.mark.parametrize("ordering", ["strict", "pipelined"])
def test_each_key_arrives_in_order_and_once(sqlite, broker, topic, ordering):
    events = sqlite.publish(numbered(topic, 1000, keys=200) + numbered(topic, 100, keys=1))
    sqlite.run_once(broker.url(), "--ordering", ordering)
    arrived = ids(broker, topic)
    assert_complete_and_ordered(events, arrived)
    assert len(arrived) == len(events)


@on_a_network
def test_a_broker_that_is_down_at_the_start_kills_nothing(sqlite, broker, topic):
    events = sqlite.publish(numbered(topic, 200))
    broker.stop()
    sqlite.command("check", "--to", broker.url(), expect=1)
    with sqlite.relay(broker.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for_log("sink unavailable")
        assert sqlite.has_counts(pending=len(events))
        broker.start()
        wait_for_drain(relay, sqlite)
    assert_complete_and_ordered(events, ids(broker, topic))


@everywhere
def test_a_broker_that_cannot_be_reached_is_down_so_nothing_is_parked(sqlite, broker, topic):
    events = sqlite.publish(numbered(topic, 5))
    with contextlib.ExitStack() as running, contextlib.ExitStack() as reachable:
        port = None
        if hasattr(broker, "proxy"):
            proxy = running.enter_context(broker.proxy())
            reachable.callback(proxy.cut)
            reachable.callback(setattr, proxy, "refusing", True)
            port = proxy.port
        elif broker.port:
            port = reachable.enter_context(Proxy(broker.port)).port
        else:
            running.callback(broker.start)
            reachable.callback(broker.stop)
        # The broker's absence must show without the help of a timeout.
        url = re.sub(r"\btimeout=\w+", "timeout=5m", broker.url(port))
        relay = running.enter_context(sqlite.relay(url, *ONE_ATTEMPT, "--sink-option", "timeout=5m"))
        wait_for_drain(relay, sqlite)
        reachable.close()
        events += sqlite.publish(numbered(topic, 300, keys=100))
        relay.wait_for_log("sink unavailable")
        relay.stop()
    assert sqlite.has_counts(pending=300)
    sqlite.run_once(broker.url())
    assert_complete_and_ordered(events, ids(broker, topic))


@everywhere
def test_a_restart_under_load_loses_and_reorders_nothing(sqlite, broker, topic, tmp_path):
    # Restarts are slow, so both orderings share one.
    topics = {"strict": topic, "pipelined": broker.new_topic()}
    outboxes = {"strict": sqlite, "pipelined": type(sqlite)(tmp_path / "pipelined.db").init()}
    written = {name: outboxes[name].publish(numbered(topics[name], 200, keys=20)) for name in topics}

    def write_more(count):
        for name, outbox in outboxes.items():
            written[name] += outbox.publish(numbered(topics[name], count, keys=20, start=len(written[name])))

    arguments = (broker.url(), *ONE_ATTEMPT, "--max-rate", "1000", "--ordering")
    with (
        outboxes["strict"].relay(*arguments, "strict") as strict,
        outboxes["pipelined"].relay(*arguments, "pipelined") as pipelined,
    ):
        relays = {"strict": strict, "pipelined": pipelined}
        for name, relay in relays.items():
            wait_for_drain(relay, outboxes[name])
        write_more(1500)
        strict.wait_for(lambda: len(ids(broker, topic)) > 200, "the load to begin")
        broker.stop()
        write_more(200)
        for relay in relays.values():
            relay.wait_for_log("sink unavailable")
        broker.start()
        for name, relay in relays.items():
            wait_for_drain(relay, outboxes[name])
    for name in topics:
        assert_complete_and_ordered(written[name], ids(broker, topics[name]))


@on_a_network
@pytest.mark.parametrize("ending", ["cut", "silence"])
def test_an_event_whose_acknowledgement_is_lost_is_sent_again(sqlite, broker, topic, proxy, ending):
    events = sqlite.publish([Event(topic, "key")])
    lost, follower = Event(topic, "key"), Event(topic, "key")
    sendings = []

    def drop_first_answer(link, data):
        if lost.id.encode() in data:
            link.drops_replies = not sendings
            sendings.append(link)

    proxy.on_request = drop_first_answer
    with sqlite.relay(broker.url(proxy.port), *ONE_ATTEMPT, "--sink-option", "timeout=3s") as relay:
        wait_for_drain(relay, sqlite)
        events += sqlite.publish([lost, follower])
        relay.wait_for(lambda: lost.id in ids(broker, topic), "the broker to accept the event")
        if ending == "cut":
            relay.wait_for(proxy.dropped_replies, "the acknowledgement to be lost")
            sendings[0].close()
        wait_for_drain(relay, sqlite)
    assert len(sendings) > 1, "the event counted as delivered with no acknowledgement"
    assert_complete_and_ordered(events, ids(broker, topic))


@everywhere
def test_a_poison_event_stops_only_its_own_key(sqlite, broker, topic):
    before, poison, behind = Event(topic, "bad"), broker.poison(topic, "bad"), Event(topic, "bad")
    others = numbered(topic, 100)
    sqlite.publish([before, *others[:50], poison, behind, *others[50:]])
    sqlite.run_once(broker.url(), *QUICK_RETRIES, expect=3)

    assert_complete_and_ordered([before, *others], ids(broker, topic))
    [dead] = sqlite.dead()
    assert dead["id"] == poison.id
    assert dead["last_error"]
    assert sqlite.has_counts(dead=1, held=1)

    sqlite.command("dead", "discard", poison.id)
    sqlite.run_once(broker.url())
    assert_complete_and_ordered([before, *others, behind], ids(broker, topic))


def hostile_events(topic):
    injections = ["a\r\nid: forged", "a\nforged: 1", "a\rb", "a\0b", "a\r\n\r\nPING\r\n", '","id":"forged']
    posing = ["id", "ID", "key", "topic", "type", "payload", "content-type", "content_type", "created_at"]
    steering = ["webhook-id", "Host", "Content-Length", "Transfer-Encoding", "Nats-Msg-Id", "CC", "BCC"]
    headers = [{"note": text} for text in injections]
    headers += [{name: "forged"} for name in (*injections, "", "n" * 300, "n" * 70_000, *posing, *steering)]
    events = [Event(topic, f"key-{n}", b'{"n": %d}' % n, "real", one) for n, one in enumerate(headers)]
    for n, text in enumerate(injections):
        events.append(Event(topic, text, type="real"))
        events.append(Event(topic, f"type-{n}", type=text))
        events.append(Event(topic, f"content-type-{n}", type="real", content_type=text))
        events.append(Event(topic, f"id-{n}", type="real", id=text))
    return events


@everywhere
def test_hostile_text_arrives_as_data_or_not_at_all(sqlite, broker, topic):
    hostile = hostile_events(topic)
    harmless = [Event(topic, "harmless") for _ in range(20)]
    sqlite.publish(harmless[:10] + hostile + harmless[10:])
    sqlite.run_once(broker.url(), *QUICK_RETRIES, expect=3)

    arrived = by_id(broker, topic)
    assert set(arrived) <= {event.id for event in hostile + harmless}
    assert set(arrived) >= {event.id for event in harmless}
    assert sqlite.has_counts(dead=len(hostile) + len(harmless) - len(arrived))
    for event in hostile:
        if message := arrived.get(event.id):
            for field in ("topic", "key", "payload", "type", "content_type"):
                assert getattr(message, field) == getattr(event, field), event
            sent = {name.lower(): value for name, value in (event.headers or {}).items()}
            assert {name.lower(): value for name, value in message.headers.items()} == sent
            assert all(name.isprintable() and 0 < len(name) < 256 for name in sent), event


@everywhere
def test_check_publishes_nothing(sqlite, broker, topic):
    sqlite.publish(numbered(topic, 5))
    sqlite.command("check", "--to", broker.url())
    assert broker.received(topic) == []


@everywhere
def test_an_unknown_option_is_refused_with_the_nearest_name(sqlite, broker):
    done = sqlite.run_once(broker.url(), "--sink-option", "timeuot=5s", expect=2)
    [line] = done.stderr.splitlines()
    assert '"timeuot"' in line
    assert '"timeout"' in line


@on_a_network
def test_sigterm_is_bounded_while_the_broker_hangs(sqlite, broker, topic, proxy):
    events = sqlite.publish([Event(topic, "key")])
    stuck = Event(topic, "key")
    swallowed = []

    def swallow(link, data):
        link.drops_requests = link.drops_replies = True
        swallowed.append(data)

    patient_url = re.sub(r"\btimeout=\w+", "timeout=5m", broker.url(proxy.port))
    with sqlite.relay(patient_url, "--sink-option", "timeout=5m") as relay:
        wait_for_drain(relay, sqlite)
        proxy.on_request = swallow
        events += sqlite.publish([stuck])
        relay.wait_for(lambda: stuck.id.encode() in b"".join(swallowed), "the event to be sent")
        relay.stop()
    assert sqlite.has_counts(pending=1) or sqlite.has_counts(retrying=1)
    sqlite.run_once(broker.url())
    assert_complete_and_ordered(events, ids(broker, topic))


@on_a_network
@pytest.mark.parametrize("reachable", [True, False])
def test_a_password_is_never_shown(sqlite, broker, topic, proxy, reachable):
    sqlite.publish([Event(topic)])
    proxy.refusing = not reachable
    scheme, address = broker.url(proxy.port).split("://", 1)
    url = f"{scheme}://stranger:{SECRET}@{address.split('@', 1)[-1]}"
    runs = [
        sqlite.run_once(url, "--stall-timeout", "1s", "--log-level", "debug", expect=None),
        sqlite.command("check", "--to", url, expect=None),
        sqlite.run_once(url, "--sink-option", f"pasword={SECRET}", expect=2),
    ]
    shown = "".join(done.stdout + done.stderr for done in runs) + json.dumps(sqlite.status())
    # Pub/Sub's URL takes no login, and is refused with one.
    assert str(proxy.port) in shown or "with no login" in shown
    assert SECRET not in shown
