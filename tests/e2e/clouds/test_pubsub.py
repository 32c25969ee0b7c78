"""Pub/Sub: ordering keys, limits, errors, and each kind of Google credentials."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from grpc import StatusCode

from harness.certificates import Certificates
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import TlsFront
from harness.sinks import ONE_ATTEMPT, QUICK_RETRIES, ids, last_errors, refusal
from harness.tokens import TokenService, form_of, json_answer, publish_through_outage, publish_until


@pytest.fixture
def pubsub(fresh):
    return fresh("pubsub")


def test_the_key_is_the_ordering_key_and_the_emulators_variable_names_the_endpoint(sqlite, pubsub):
    topic = pubsub.new_topic()
    events = sqlite.publish([*numbered(topic, 30, keys=3), Event(topic), Event(topic, "")])
    sqlite.run_once("pubsub://shop", env={"PUBSUB_EMULATOR_HOST": pubsub.fake.address})
    assert_complete_and_ordered(events, ids(pubsub, topic))
    keys = {message.attributes["id"]: message.ordering_key for message in pubsub.messages(topic)}
    assert [keys[event.id][:7] for event in events] == [*(event.key for event in events[:30]), "", "sha256:"]


def test_without_ordering_keys_events_of_many_keys_share_a_request(sqlite, pubsub):
    topic = pubsub.new_topic()
    events = sqlite.publish(numbered(topic, 2500, keys=2500))
    sqlite.run_once(pubsub.url() + "&ordering_keys=false", *ONE_ATTEMPT)
    assert_complete_and_ordered(events, ids(pubsub, topic))
    assert max(len(request.messages) for request in pubsub.published) == 1000


def test_what_is_over_a_limit_is_dead_with_the_limit_and_what_is_at_it_arrives(sqlite, pubsub):
    topic = pubsub.new_topic()
    good = [Event(topic, "k" * 1024), Event(topic, "large", b"x" * 9_990_000)]
    good.append(Event(topic, "many", headers={f"h{n}": "" for n in range(96)}))
    bad = {
        "allows 1024": Event(topic, "k" * 1025),
        "allows 9999488": Event(topic, "a", b"x" * 10_000_000),
        "allows 100": Event(topic, "b", headers={f"h{n}": "" for n in range(97)}),
        "reserves": Event(topic, "c", headers={"googclient_schema": "1"}),
        "no name for Pub/Sub": Event("1/../other"),
    }
    sqlite.publish([*good, *bad.values()])
    sqlite.run_once(pubsub.url(), "--sink-option", "timeout=1m", expect=3)
    assert_complete_and_ordered(good, ids(pubsub, topic))
    errors = last_errors(sqlite)
    assert all(cause in errors[event.id] for cause, event in bad.items()), errors


def test_a_request_that_one_message_spoils_is_sent_again_one_by_one(sqlite, pubsub):
    topic = pubsub.new_topic()
    good = [Event(topic) for _ in range(40)]
    sqlite.publish([*good[:20], bad := Event(topic, payload=b'"unwanted"'), *good[20:]])

    def check_schema(request, context):
        if request is not None and any(b"unwanted" in message.data for message in request.messages):
            context.abort(StatusCode.INVALID_ARGUMENT, "it fails the schema, by 100%")

    pubsub.intercept = check_schema
    with sqlite.relay(pubsub.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(
            lambda: good.extend(sqlite.publish([Event(topic)])) or sqlite.status().get("dead"), "a death"
        )
        relay.wait_for(lambda: sqlite.has_counts(dead=1), "the others to pass")
    assert last_errors(sqlite)[bad.id].endswith("it fails the schema, by 100%")
    assert_complete_and_ordered(good, ids(pubsub, topic))


@pytest.mark.parametrize("code", [StatusCode.RESOURCE_EXHAUSTED, StatusCode.UNAUTHENTICATED])
def test_throttling_and_a_refused_login_are_outages(sqlite, pubsub, code):
    topic = pubsub.new_topic()
    events = sqlite.publish(numbered(topic, 40, keys=40))
    pubsub.intercept = lambda request, context: request and context.abort(code, "not now")
    with sqlite.relay(pubsub.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: "not now" in (sqlite.status().get("problem") or ""), "the outage to show")
        assert sqlite.has_counts(pending=40)
        pubsub.reset()
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(pubsub, topic))


@pytest.mark.parametrize(
    "answer", [b"", b"\x0a\x00", b"\x0a\x011\x0a\x012"], ids=["no id", "empty id", "two ids"]
)
def test_a_success_without_one_id_for_each_message_is_no_delivery(sqlite, pubsub, answer):
    topic, answers = pubsub.new_topic(), [answer]
    [event] = sqlite.publish([Event(topic)])
    pubsub.intercept = lambda request, context: answers.pop() if request and answers else None
    sqlite.run_once(pubsub.url(), *ONE_ATTEMPT)
    assert (ids(pubsub, topic), answers) == ([event.id], [])


def test_a_missing_topic_is_retried_while_others_pass(sqlite, pubsub):
    good = numbered(pubsub.new_topic(), 20)
    sqlite.publish([Event("missing"), *good])
    with sqlite.relay(pubsub.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1), "the others to pass")
    assert "create the topic" in sqlite.dead("--state", "retrying")[0]["last_error"]


@pytest.fixture
def tokens():
    with TokenService(accepts=lambda request: False) as service:
        yield service


@pytest.fixture
def secured_url(pubsub, tokens, tmp_path):
    """The URL of a Pub/Sub that has TLS, and takes only the valid tokens of `tokens`."""

    def authenticate(request, context):
        if not tokens.is_valid(dict(context.invocation_metadata()).get("authorization", "")):
            context.abort(StatusCode.UNAUTHENTICATED, "no valid token")

    pubsub.intercept, certificates = authenticate, Certificates(tmp_path / "tls")
    with TlsFront(pubsub.port, certificates, verifies_clients=False) as front:
        yield f"pubsub://shop?endpoint=localhost:{front.port}&ca_file={certificates.ca}"


def service_account(tokens, _folder):
    key = rsa.generate_private_key(65537, 2048)
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.PKCS1)

    def is_signed(request):
        audience = "https://oauth2.googleapis.com/token"
        claims = jwt.decode(form_of(request)["assertion"], public, audience=audience, clock_skew_in_seconds=5)
        return claims["iss"] == "relay@shop.example" and claims["scope"].endswith("/auth/pubsub")

    tokens.accepts = is_signed
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()
    login = {"client_email": "relay@shop.example", "private_key": private}
    return {"type": "service_account", "token_uri": tokens.origin} | login


def authorized_user(tokens, _folder):
    login = {"client_id": "gcloud", "client_secret": "s3cret", "refresh_token": "r/s3cret"}
    tokens.accepts = lambda request: form_of(request) == login | {"grant_type": "refresh_token"}
    return {"type": "authorized_user", "token_uri": tokens.origin} | login


def workload_identity(tokens, folder):
    (folder / "subject").write_text('{"id_token": "subject.s3cret"}')
    pool = {"audience": "//iam/pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt"}
    tokens.accepts = lambda request: (
        (pool | {"subject_token": "subject.s3cret"}).items() <= form_of(request).items()
    )
    source = {
        "file": str(folder / "subject"),
        "format": {"type": "json", "subject_token_field_name": "id_token"},
    }
    return {"type": "external_account", "token_url": tokens.origin, "credential_source": source} | pool


def impersonation(tokens, folder):
    def respond(request):
        if request.path == "/impersonate" and request.headers["authorization"] == "Bearer federated":
            expiry = datetime.now(UTC) + timedelta(hours=1)
            return json_answer(accessToken=tokens.new_token(), expireTime=expiry.isoformat())
        return json_answer(access_token="federated" if tokens.accepts(request) else "", expires_in=3600)

    tokens.respond = respond
    return workload_identity(tokens, folder) | {
        "service_account_impersonation_url": f"{tokens.origin}/impersonate"
    }


@pytest.mark.parametrize(
    ("credentials", "origin"),
    [
        (service_account, "the service account relay@shop.example"),
        (authorized_user, "the user's login"),
        (workload_identity, "the workload identity"),
        (impersonation, "the workload identity"),
    ],
)
def test_each_file_of_credentials_logs_in(sqlite, pubsub, tokens, secured_url, tmp_path, credentials, origin):
    path = tmp_path / "google.json"
    path.write_text(json.dumps(credentials(tokens, tmp_path), indent=2), encoding="utf-8-sig", newline="\r\n")
    variables = {"GOOGLE_APPLICATION_CREDENTIALS": path}
    assert origin in sqlite.command("check", "--to", secured_url, env=variables).stdout
    [event] = sqlite.publish([Event(pubsub.new_topic())])
    sqlite.run_once(secured_url, env=variables)
    assert ids(pubsub, event.topic) == [event.id]


def test_the_metadata_servers_tokens_are_renewed_under_load_and_outlast_its_outage(
    sqlite, pubsub, tokens, secured_url
):
    tokens.accepts, tokens.life = lambda request: request.headers["metadata-flavor"] == "Google", 3
    topic = pubsub.new_topic()
    with sqlite.relay(
        secured_url, *ONE_ATTEMPT, env={"GCE_METADATA_HOST": f"127.0.0.1:{tokens.port}"}
    ) as relay:
        events = publish_until(relay, sqlite, topic, lambda: len(tokens.expiries) >= 3, "three tokens")
        events += publish_through_outage(relay, sqlite, topic, tokens)
    assert_complete_and_ordered(events, ids(pubsub, topic))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("not json", 'lacks "type"'),
        ('{"type": "impersonated_service_account"}', "set token_file"),
        ('{"type": "service_account", "client_email": "a", "private_key": "s3cret"}', "cannot sign"),
    ],
)
def test_credentials_that_cannot_work_get_one_line(sqlite, secured_url, tmp_path, content, cause):
    (tmp_path / "google.json").write_text(content)
    line = refusal(sqlite, f"{secured_url}&credentials_file={tmp_path}/google.json")
    assert cause in line and "s3cret" not in line


def test_the_waiting_events_of_one_key_share_a_request(sqlite, pubsub):
    topic = pubsub.new_topic()
    events = sqlite.publish(numbered(topic, 2000, keys=2))
    sqlite.run_once(pubsub.url() + "&timeout=1m", *ONE_ATTEMPT)
    assert_complete_and_ordered(events, ids(pubsub, topic))
    assert len(pubsub.published) < 50


@pytest.mark.parametrize("code", [StatusCode.INVALID_ARGUMENT, StatusCode.UNAVAILABLE, StatusCode.NOT_FOUND])
def test_a_request_that_fails_within_a_keys_backlog_leaves_no_gap(sqlite, pubsub, code):
    topic, other = pubsub.new_topic(), pubsub.new_topic()
    rejected = Event(other, "key-0", headers={"goog": "reserved"})
    first, second = sqlite.publish(numbered(topic, 100, keys=1)), sqlite.publish(numbered(other, 50, keys=1))
    sqlite.publish([rejected, *numbered(other, 50, keys=1)])
    arrived_early = []

    def fail_twice(request, context):
        is_marked = request and any(m.attributes["id"] == first[60].id for m in request.messages)
        if is_marked and len(arrived_early) < 2:
            arrived_early.append(any(earlier.topic.endswith(other) for earlier in pubsub.published))
            context.abort(code, "not now")

    pubsub.intercept = fail_twice
    sqlite.run_once(pubsub.url(), *QUICK_RETRIES, expect=3)
    assert arrived_early == [False, False] and sqlite.has_counts(dead=1, held=50)
    assert_complete_and_ordered(first + second, ids(pubsub, topic) + ids(pubsub, other))
