"""AMQP 1.0 on Artemis, and on a test double of Azure Service Bus."""

import pytest

from harness.brokers.amqp1 import PASSWORD
from harness.certificates import Certificates
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import Proxy, TlsFront
from harness.service_bus import KEY, KEY_NAME, ServiceBus
from harness.sinks import ONE_ATTEMPT, QUICK_RETRIES, assert_delivers, ids, last_errors, refusal
from harness.tokens import TokenService, form_of, publish_through_outage, publish_until


@pytest.fixture
def artemis(brokers):
    return brokers("amqp1")


@pytest.fixture
def bus():
    with ServiceBus() as bus:
        yield bus


def test_the_id_is_the_message_id_and_the_key_is_the_group(sqlite, artemis):
    [event] = sqlite.publish([Event(artemis.new_topic(), "ORD-1", type="order.paid")])
    sqlite.run_once(artemis.url())
    [message] = artemis.messages(event.topic)
    assert (message.id, message.group_id, message.subject) == (event.id, "ORD-1", "order.paid")
    assert message.durable and message.inferred


@pytest.mark.parametrize(
    ("prefix", "cause"), [("missing", "not-found"), ("forbidden", "does not have permission")]
)
def test_an_address_that_is_refused_does_not_stop_the_others(sqlite, artemis, prefix, cause):
    topic = artemis.new_topic()
    events = sqlite.publish([Event(topic if n % 3 else f"{prefix}.orders", f"key-{n}") for n in range(90)])
    with sqlite.relay(artemis.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=30), "the others to pass")
    assert_complete_and_ordered([event for event in events if event.topic == topic], ids(artemis, topic))
    assert any(cause in (event["last_error"] or "") for event in sqlite.dead("--state", "retrying"))


def test_a_full_queue_loses_and_kills_nothing(sqlite, artemis):
    full = artemis.new_topic("full")
    events = sqlite.publish([Event(full, f"key-{n}", b"x" * 2000) for n in range(40)])
    with sqlite.relay(artemis.url(timeout="2s"), *ONE_ATTEMPT, "--max-retry-backoff", "200ms") as relay:
        relay.wait_for_log("failed")
        relay.wait_for(lambda: artemis.count(full) and sqlite.has_counts(), "the backlog to drain", 90)
    assert_complete_and_ordered(events, ids(artemis, full))


def test_more_addresses_than_a_session_has_links(sqlite, bus):
    topics = [bus.new_topic() for _ in range(300)]
    sqlite.publish([Event(topic, topic) for topic in topics * 2])
    sqlite.run_once(bus.url(), *ONE_ATTEMPT)
    assert {len(messages) for messages in bus.entities.values()} == {2}


def test_a_wrong_password_gets_one_line(sqlite, artemis):
    assert "refuses the login" in refusal(sqlite, artemis.url().replace(PASSWORD, "wrong"))


def test_a_pasted_connection_string_works_and_azures_client_reads_the_messages(sqlite, bus):
    topic = bus.new_topic()
    report = sqlite.command("check", "--to", f" {bus.url()};").stdout
    assert f'the shared access key "{KEY_NAME}"' in report and KEY not in report
    full = Event(topic, "ORD-1", b"\x00\xff", "order.paid", {"tenant": "é"}, "image/png")
    events = sqlite.publish([full, Event(topic, "k" * 129), Event(topic)])
    sqlite.run_once(bus.url())

    arrived = {message.message_id: message for message in bus.read_with_azures_client(topic)}
    first, long, keyless = (arrived[event.id] for event in events)
    assert (b"".join(first.body), first.session_id, first.subject) == (full.payload, "ORD-1", "order.paid")
    assert (first.content_type, first.application_properties[b"tenant"].decode()) == ("image/png", "é")
    assert long.session_id.startswith("sha256:") and long.application_properties[b"key"] == b"k" * 129
    assert keyless.session_id


def test_duplicate_detection_drops_a_retry_but_no_replay_and_no_other_event(sqlite, bus, tmp_path):
    topic = bus.new_topic()
    [event] = sqlite.publish([Event(topic, "key")])
    with Proxy(bus.port) as proxy:

        def drop_first_answer(link, data):
            link.drops_replies = link.drops_replies or (event.id.encode() in data and not bus.entities[topic])

        proxy.on_request = drop_first_answer
        sqlite.run_once(bus.url(proxy.port), *ONE_ATTEMPT, "--sink-option", "timeout=3s")
    assert bus.duplicates > 0 and ids(bus, topic) == [event.id]

    sqlite.command("replay", "--pipeline", "default", "--since", "1h")
    with sqlite.relay(bus.url()) as relay:
        relay.wait_for(lambda: ids(bus, topic) == [event.id] * 2, "the replay")
    for outbox in (sqlite, type(sqlite)(tmp_path / "other.db").init()):
        outbox.publish([Event(topic, "key", id="1")])
        outbox.run_once(bus.url())
    assert ids(bus, topic)[2:] == ["1", "1"]


def test_a_busy_namespace_is_an_outage(sqlite, bus):
    topic = bus.new_topic()
    events = sqlite.publish(numbered(topic, 40, keys=40))
    bus.rejection_of = lambda message: "com.microsoft:server-busy"
    with sqlite.relay(bus.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: "server-busy" in (sqlite.status().get("problem") or ""), "the outage to show")
        assert sqlite.has_counts(pending=40)
        bus.rejection_of = lambda message: None
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(bus, topic))


def test_a_payload_over_the_links_limit_and_a_control_address_are_dead(sqlite, bus):
    topic = bus.new_topic()
    good, large, control = sqlite.publish(
        [Event(topic), Event(topic, "a", b"x" * 300_000), Event(f"{topic}/$management")]
    )
    sqlite.run_once(bus.url(), expect=3)
    errors = last_errors(sqlite)
    assert "limit of 262144" in errors[large.id] and "the broker's own" in errors[control.id]
    assert ids(bus, topic) == [good.id]


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        (f"SharedAccessKeyName={KEY_NAME};SharedAccessKey=wrong-s3cret;", "refuses the login"),
        (f"SharedAccessKeyName={KEY_NAME};", "both its name and its value"),
        ("TransportType=AmqpWebSockets;", "does not take"),
        ("s3cret;", "does not take"),
    ],
)
def test_a_wrong_connection_string_gets_one_line(sqlite, bus, login, cause):
    line = refusal(sqlite, bus.url(login=login))
    assert cause in line and "s3cret" not in line


@pytest.fixture
def entra(bus):
    with TokenService() as service:
        bus.expiry_of_jwt = lambda token: service.expiries.get(token, 0)
        yield service


@pytest.fixture
def namespace(bus, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    with TlsFront(bus.port, certificates, verifies_clients=False) as front:
        yield f"servicebus://localhost:{front.port}?ca_file={certificates.ca}"


def test_a_key_can_be_given_as_options(sqlite, bus, namespace):
    assert_delivers(
        sqlite, bus, namespace, "--sink-option", f"user={KEY_NAME}", "--sink-option", f"password={KEY}"
    )


@pytest.mark.parametrize("identity", ["application", "workload identity", "machine", "app service"])
def test_each_kind_of_entra_identity_logs_in(sqlite, entra, namespace, tmp_path, identity):
    (tmp_path / "assertion").write_text("federated.s3cret\n")
    client = {"AZURE_TENANT_ID": "shop", "AZURE_CLIENT_ID": "relay", "AZURE_AUTHORITY_HOST": entra.origin}
    resource = "resource=https%3A%2F%2Fservicebus.azure.net"

    def posts(**fields):
        fields |= {"client_id": "relay", "scope": "https://servicebus.azure.net//.default"}
        return lambda r: r.path == "/shop/oauth2/v2.0/token" and fields.items() <= form_of(r).items()

    variables, entra.accepts = {
        "application": (client | {"AZURE_CLIENT_SECRET": "a~s3cret"}, posts(client_secret="a~s3cret")),
        "workload identity": (
            client | {"AZURE_FEDERATED_TOKEN_FILE": tmp_path / "assertion"},
            posts(client_assertion="federated.s3cret"),
        ),
        "machine": (
            {"AZURE_POD_IDENTITY_AUTHORITY_HOST": entra.origin},
            lambda r: r.headers["metadata"] == "true" and resource in r.path,
        ),
        "app service": (
            {"IDENTITY_ENDPOINT": f"{entra.origin}/msi", "IDENTITY_HEADER": "s3cret"},
            lambda r: r.headers["x-identity-header"] == "s3cret" and resource in r.path,
        ),
    }[identity]
    assert "Entra, for the" in sqlite.command("check", "--to", namespace, env=variables).stdout


def test_entras_tokens_are_renewed_under_load_and_outlast_its_outage(sqlite, bus, entra, namespace):
    topic, entra.life = bus.new_topic(), 4
    with sqlite.relay(
        namespace, *ONE_ATTEMPT, env={"AZURE_POD_IDENTITY_AUTHORITY_HOST": entra.origin}
    ) as relay:
        events = publish_until(relay, sqlite, topic, lambda: len(set(bus.tokens)) >= 4, "four tokens")
        assert bus.expired_sends < len(events) / 4, "the tokens were not renewed in time"
        events += publish_through_outage(relay, sqlite, topic, entra)
    assert_complete_and_ordered(events, ids(bus, topic))
