"""Bearer tokens for webhooks and Kafka, from OAuth 2's client credentials or from a file."""

import base64
import time
from urllib.parse import unquote

import pytest

from harness.brokers.kafka import EVENT_HUBS_PASSWORD
from harness.brokers.webhook import Answer
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import ROOT
from harness.sinks import ONE_ATTEMPT, assert_delivers, ids, refusal, sink_options
from harness.tokens import TokenService, form_of, publish_until, unsigned_jwt

SECRET = "client+s3cret:/"


def is_our_client(request):
    form = form_of(request)
    basic = (
        base64.b64decode(request.headers.get("authorization", "Basic Og==").split()[1]).decode().split(":")
    )
    logins = (list(map(unquote, basic)), [form.get("client_id"), form.get("client_secret")])
    return ["relay", SECRET] in logins and form["grant_type"] == "client_credentials"


@pytest.fixture
def tokens():
    with TokenService(is_our_client) as service:
        yield service


@pytest.fixture
def guarded(endpoint, tokens):
    """An endpoint that takes valid tokens, and quotes any other."""

    def respond(request):
        token = request.headers.get("Authorization", "")
        return (
            Answer()
            if tokens.is_valid(token)
            else Answer(401, {"WWW-Authenticate": "Bearer"}, token.encode())
        )

    endpoint.respond = respond
    return endpoint


def client_of(tokens, **more):
    return sink_options(**{"token_url": tokens.origin, "client_id": "relay", "client_secret": SECRET} | more)


def token_login(kafka):
    return f"kafka://localhost:{kafka.ports['LOGIN']}?timeout=5s"


@pytest.mark.parametrize("client_auth", ["basic", "post"])
def test_a_webhook_gets_one_token_for_many_requests(sqlite, guarded, tokens, client_auth):
    options = client_of(tokens, client_auth=client_auth, scope="read write", audience="shop")
    assert_delivers(sqlite, guarded, guarded.url(), *options)
    [request] = tokens.requests
    assert {"scope": "read write", "audience": "shop"}.items() <= form_of(request).items()
    assert ("authorization" in request.headers) == (client_auth == "basic")
    assert tokens.origin in sqlite.command("check", "--to", guarded.url(), *options).stdout


@pytest.mark.parametrize("sink", ["webhook", "kafka"])
def test_tokens_are_renewed_under_load_and_outlast_an_outage_of_their_service(
    sqlite, brokers, guarded, tokens, sink
):
    broker = guarded if sink == "webhook" else brokers("kafka")
    url, topic, tokens.life = (
        guarded.url() if sink == "webhook" else token_login(broker),
        broker.new_topic(),
        4,
    )
    with sqlite.relay(url, *client_of(tokens), *ONE_ATTEMPT) as relay:
        events = publish_until(relay, sqlite, topic, lambda: len(tokens.expiries) >= 4, "four tokens")
        tokens.stop()

        def has_stopped():
            events.extend(sqlite.publish(numbered(topic, 1)))
            return "cannot get a token" in (sqlite.status()["problem"] or "")

        relay.wait_for(has_stopped, "the outage to show", 90)
        tokens.start()
        relay.wait_for(sqlite.has_counts, "the backlog to drain", 60)
        assert not any(secret in relay.log() for secret in (SECRET, *tokens.expiries))
    assert_complete_and_ordered(events, ids(broker, topic))


def test_a_token_service_that_is_down_goes_unnoticed_while_the_token_lasts(sqlite, guarded, tokens):
    topic, tokens.life = guarded.new_topic(), 36
    with sqlite.relay(guarded.url(), *client_of(tokens)) as relay:
        relay.wait_until_leading()
        tokens.stop()
        publish_until(relay, sqlite, topic, lambda: "cannot renew" in relay.log(), "a renewal to fail")
        assert "sink unavailable" not in relay.log()


def test_a_token_that_was_renewed_and_expired_in_a_quiet_time_causes_no_outage(sqlite, guarded, tokens):
    topic, tokens.life = guarded.new_topic(), 4
    with sqlite.relay(guarded.url(), *client_of(tokens)) as relay:
        relay.wait_until_leading()
        first = min(tokens.expiries.values())
        relay.wait_for(lambda: time.time() > first - 1.8, "half of the token's life")
        sqlite.publish([Event(topic)])
        relay.wait_for(lambda: guarded.count(topic) == 1 and len(tokens.expiries) > 1, "the renewal")
        relay.wait_for(lambda: not any(map(tokens.is_valid, list(tokens.expiries))), "the tokens to expire")
        tokens.life = 3600
        sqlite.publish([Event(topic)])
        relay.wait_for(lambda: guarded.count(topic) == 2, "the next event")
        assert "has expired" not in relay.log()


def test_a_revoked_token_is_replaced_before_its_time_and_never_shown(sqlite, guarded, tokens):
    with sqlite.relay(guarded.url(), *client_of(tokens), *ONE_ATTEMPT) as relay:
        relay.wait_until_leading()
        [revoked] = tokens.expiries
        tokens.expiries[revoked] = 0
        [event] = sqlite.publish([Event(guarded.new_topic())])
        relay.wait_for(lambda: ids(guarded, event.topic) == [event.id], "a new token")
        assert "HTTP 401" in relay.log() and revoked not in relay.log()


def test_a_token_file_is_read_again(sqlite, guarded, tokens, tmp_path):
    def install(token):
        (tmp_path / "next").write_text(token + "\n", encoding="utf-8-sig", newline="\r\n")
        (tmp_path / "next").replace(tmp_path / "token")
        tokens.expiries = {token: time.time() + 3600}

    install("first")
    with sqlite.relay(guarded.url(), *sink_options(token_file=tmp_path / "token"), *ONE_ATTEMPT) as relay:
        relay.wait_until_leading()
        install("second")
        [event] = sqlite.publish([Event(guarded.new_topic())])
        relay.wait_for(lambda: ids(guarded, event.topic) == [event.id], "the new token")


def test_kafka_takes_a_token_file_and_librdkafkas_names_for_client_credentials(
    sqlite, brokers, tokens, tmp_path
):
    kafka = brokers("kafka")
    (tmp_path / "token").write_text(tokens.new_token())
    assert_delivers(sqlite, kafka, f"{token_login(kafka)}&token_file={tmp_path}/token")
    oidc = {
        "method": "OIDC",
        "client.id": "relay",
        "client.secret": SECRET,
        "token.endpoint.url": tokens.origin,
    }
    oidc["extensions"] = "logicalCluster=lkc-1, identityPoolId=pool-1"
    options = sink_options(**{f"sasl.oauthbearer.{name}": value for name, value in oidc.items()})
    assert_delivers(sqlite, kafka, f"{token_login(kafka)}&sasl.mechanism=OAUTHBEARER", *options)


def test_a_token_file_that_has_expired_is_named(sqlite, guarded, tmp_path):
    (tmp_path / "token").write_text(unsigned_jwt(exp=int(time.time()) - 1))
    options = sink_options(token_file=tmp_path / "token")
    assert "has expired" in sqlite.command("check", "--to", guarded.url(), *options, expect=1).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"client_secret": "wrong-s3cret"}, "HTTP 401 invalid_client"),
        ({"client_secret": "wrong-s3cret", "client_auth": "post"}, "HTTP 401 invalid_client"),
        ({"client_secret": ""}, "needs client_id and client_secret"),
        ({"token_url": "127.0.0.1"}, "must be a URL"),
        ({"authorization": "Bearer s3cret"}, "cannot go with"),
    ],
)
def test_wrong_client_credentials_get_one_line(sqlite, guarded, tokens, options, cause):
    line = refusal(sqlite, guarded.url(), *client_of(tokens, **options))
    assert cause in line and "s3cret" not in line


def test_the_recipe_for_event_hubs_works_on_a_kafka_with_its_login(sqlite, brokers, tmp_path):
    kafka = brokers("kafka")
    recipe = (ROOT / "docs/sinks/kafka.md").read_text().split("## Azure Event Hubs")[1].split("```")[1]
    address = f"localhost:{kafka.ports['TLSLOGIN']}?ca_file={kafka.certificates.ca}"
    config = tmp_path / "outferry.toml"
    config.write_text(recipe.removeprefix("toml").replace("NAMESPACE.servicebus.windows.net:9093", address))
    events = sqlite.publish(numbered(kafka.new_topic(), 20))
    sqlite.command("run", "--once", "--config", config, env={"EVENT_HUBS": EVENT_HUBS_PASSWORD})
    assert_complete_and_ordered(events, ids(kafka, events[0].topic))
