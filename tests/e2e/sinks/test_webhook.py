import base64
import collections
import email.utils
import os
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.brokers.webhook import Answer, Endpoint
from harness.certificates import Certificates
from harness.outbox import Event, assert_complete_and_ordered, numbered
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
from harness.snippets import snippets


def new_secret(size=32):
    return "whsec_" + base64.b64encode(os.urandom(size)).decode()


def answer_first_tries(endpoint, answer):
    """Each event gets `answer(request)` once, and 204 after that."""
    tries = collections.Counter()

    def respond(request):
        tries[request.id] += 1
        return answer(request) if tries[request.id] == 1 else Answer()

    endpoint.respond = respond


def test_each_secret_of_a_rotation_verifies_every_request(sqlite, endpoint):
    # These sizes need none, one and two characters of padding.
    secrets = [new_secret(size) for size in (24, 32, 64)]
    events = [Event("t", payload='{"total": "149.95", "name": "Åse"}'.encode()), Event("t", id="order.42")]
    events += numbered("t", 100)
    sqlite.publish(events)
    sqlite.run_once(endpoint.url(), *sink_options(secret=",".join(secrets)))
    assert len(endpoint.requests) == len(events)
    for request in endpoint.requests:
        for secret in secrets:
            assert Webhook(secret).verify(request.body, request.headers) is not None
        with pytest.raises(WebhookVerificationError):
            Webhook(new_secret()).verify(request.body, request.headers)


def test_the_manuals_sample_verifies_any_payload_and_no_forgery(sqlite, endpoint):
    sample = {}
    exec(snippets("docs/sinks/webhook.md", "python")[0].code, sample)
    verify, secrets = sample["verify"], [new_secret(size) for size in (24, 32, 64)]
    payloads = [b'{"a": 1}', b"\xff\x00\xfe", b"plain", b"", None]
    sqlite.publish([Event("t", "key", payload) for payload in payloads])
    sqlite.run_once(endpoint.url(), *sink_options(secret=",".join(secrets)))
    assert [request.body for request in endpoint.requests] == [payload or b"" for payload in payloads]
    for request in endpoint.requests:
        assert all(verify(secret, request.headers, request.body) for secret in secrets)
        assert not verify(new_secret(), request.headers, request.body)
        assert not verify(secrets[0], request.headers, request.body + b" ")
        assert not verify(secrets[0], request.headers | {"webhook-id": "other"}, request.body)
        assert not verify(secrets[0], {}, request.body)

    def signed(age):
        sent = datetime.now(UTC) - age
        signature = Webhook(secrets[0]).sign("id", sent, "{}")
        return {
            "webhook-id": "id",
            "webhook-timestamp": str(int(sent.timestamp())),
            "webhook-signature": signature,
        }

    assert verify(secrets[0], signed(timedelta(minutes=4)), b"{}")
    assert not verify(secrets[0], signed(timedelta(minutes=6)), b"{}")


def test_a_retry_keeps_the_id_and_is_signed_anew(sqlite, endpoint):
    secret = new_secret()
    answer_first_tries(endpoint, lambda _: Answer(503, {"Retry-After": "1"}))
    sqlite.publish([Event("t")])
    sqlite.run_once(endpoint.url(), *QUICK_RETRIES, *sink_options(secret=secret))
    first, second = endpoint.requests
    assert first.id == second.id
    assert int(first.headers["webhook-timestamp"]) < int(second.headers["webhook-timestamp"])
    Webhook(secret).verify(second.body, second.headers)


def test_an_id_that_would_break_its_signature_is_rejected(sqlite, endpoint):
    bad = sqlite.publish([Event("t", id=id_) for id_ in (" padded", "ordré", "order.1767225600")])
    sqlite.run_once(endpoint.url(), *sink_options(secret=new_secret()), expect=3)
    assert set(last_errors(sqlite)) == {event.id for event in bad}
    assert endpoint.requests == []


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_not base64!", "whsec_ab=cd"])
def test_a_malformed_secret_is_refused_and_not_shown(sqlite, endpoint, secret):
    line = refusal(sqlite, endpoint.url(), *sink_options(secret=secret))
    assert '"secret" must be' in line
    assert "not base64!" not in line


def test_keys_are_posted_concurrently_on_kept_connections(sqlite, endpoint):
    # Nothing is answered until eight requests are open at once.
    together = threading.Barrier(8, timeout=20)

    def respond(request):
        if request in endpoint.requests[:8]:
            together.wait()
        return Answer()

    endpoint.respond = respond
    events = sqlite.publish(numbered("t", 400, keys=40))
    sqlite.run_once(endpoint.url(), *sink_options(concurrency=8))
    assert_complete_and_ordered(events, ids(endpoint, "t"))
    assert len(endpoint.requests) == len(events)
    assert len({request.client_port for request in endpoint.requests}) == 8


def test_one_key_never_has_two_requests_open(sqlite, endpoint):
    open_request = threading.Lock()

    def respond(_):
        if not open_request.acquire(blocking=False):
            return Answer(400)
        time.sleep(0.01)  # time for another to overlap
        open_request.release()
        return Answer()

    endpoint.respond = respond
    events = sqlite.publish(numbered("t", 30, keys=1))
    sqlite.run_once(endpoint.url(), "--ordering", "pipelined")
    assert ids(endpoint, "t") == [event.id for event in events]


def test_statuses_that_deliver_or_reject_are_final_and_a_refusal_is_asked_again(sqlite, endpoint):
    delivering, rejecting = ["200", "201", "202", "204", "299"], ["400", "413", "415", "422"]
    endpoint.respond = lambda request: Answer(int(request.id))
    sqlite.publish([Event("t", id=status) for status in delivering + rejecting])
    sqlite.run_once(endpoint.url(), expect=3)
    tries = collections.Counter(request.id for request in endpoint.requests)
    assert tries == dict.fromkeys([*delivering, "413"], 1) | dict.fromkeys(["400", "415", "422"], 2)
    assert {id_: error[-8:] for id_, error in last_errors(sqlite).items()} == {
        s: f"HTTP {s}" for s in rejecting
    }


def test_statuses_of_an_outage_count_no_attempt_and_the_others_do(sqlite, endpoint):
    outages = ["401", "403", "404", "407", "408", "410", "429", "502", "503", "504"]
    failures = ["301", "304", "402", "405", "409", "418", "431", "500", "501", "505"]
    tries = collections.Counter()

    def respond(request):
        tries[request.id] += 1
        is_refused = request.id in failures or (request.id in outages and tries[request.id] <= 3)
        return Answer(int(request.id) if is_refused else 204)

    def settled():
        sqlite.publish([Event("traffic")])
        return sorted(ids(endpoint, "t")) == outages and sqlite.status()["dead"] == len(failures)

    endpoint.respond = respond
    sqlite.publish([Event("t", id=status) for status in outages + failures])
    with sqlite.relay(endpoint.url(), *QUICK_RETRIES, "--max-attempts", "2") as relay:
        relay.wait_for(settled, "the outages to pass and the failures to die")
    assert {event["id"]: event["attempts"] for event in sqlite.dead()} == dict.fromkeys(failures, 2)


@pytest.mark.parametrize(
    ("status", "retry_after"),
    [
        (429, lambda: "1"),
        (503, lambda: email.utils.formatdate(time.time() + 3, usegmt=True)),
    ],
)
def test_retry_after_is_honoured(sqlite, endpoint, status, retry_after):
    answer_first_tries(endpoint, lambda _: Answer(status, {"Retry-After": retry_after()}))
    sqlite.publish([Event("t")])
    sqlite.run_once(endpoint.url(), *QUICK_RETRIES)
    first, second = endpoint.requests
    assert second.time - first.time >= 1


def test_a_nonsensical_retry_after_is_ignored(sqlite, endpoint):
    values = {"negative": "-5", "word": "soon", "past": "Thu, 01 Jan 1998 00:00:00 GMT"}
    answer_first_tries(endpoint, lambda request: Answer(429, {"Retry-After": values[request.id]}))
    sqlite.publish([Event("t", id=id_) for id_ in values])
    sqlite.run_once(endpoint.url(), *QUICK_RETRIES, "--stall-timeout", "20s")
    assert sorted(ids(endpoint, "t")) == sorted(values)


def test_a_redirect_is_not_followed(sqlite, endpoint):
    with Endpoint() as elsewhere:
        answer_first_tries(endpoint, lambda request: Answer(int(request.id), {"Location": elsewhere.url()}))
        events = sqlite.publish([Event("t", id=status) for status in ("301", "302", "303", "307", "308")])
        sqlite.run_once(endpoint.url(), *QUICK_RETRIES)
        assert elsewhere.requests == []
    assert_complete_and_ordered(events, ids(endpoint, "t"))


def test_a_request_that_hangs_times_out_while_other_keys_flow(sqlite, endpoint):
    released = threading.Event()
    endpoint.respond = lambda request: (request.id != "hung" or released.wait(60)) and Answer()
    others = numbered("t", 50)
    sqlite.publish([Event("t", "slow", id="hung"), *others])
    with sqlite.relay(endpoint.url(), *ONE_ATTEMPT, *sink_options(timeout="1s")) as relay:
        relay.wait_for_log("timed out")
        relay.wait_for(lambda: set(ids(endpoint, "t")) == {event.id for event in others}, "the other keys")
        released.set()
        relay.wait_for(sqlite.has_counts, "the hung event")


def test_an_error_body_is_cleaned_and_cut_and_the_attempt_recorded(sqlite, endpoint):
    garbage = b"bad\x00\xff\xfe\r\n\x1b[2Jnews " + b"x" * 5_000_000
    endpoint.respond = lambda request: Answer(500, body=garbage) if request.id == "bad" else Answer()
    [bad] = sqlite.publish([Event("t", payload=b"\x00a\x00\xff", id="bad")])
    with sqlite.relay(endpoint.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: sqlite.publish([Event("t")]) and sqlite.status().get("dead"), "its death")
    [dead] = sqlite.dead()
    assert dead["attempts"] == 1
    assert r"HTTP 500: bad\x00\xff\xfe\x0d\x0a\x1b[2Jnews x" in dead["last_error"]
    assert len(dead["last_error"]) < 400
    assert {request.body for request in endpoint.requests if request.id == "bad"} == {bad.payload}


def test_a_success_with_a_huge_body_is_delivered_once(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(200, body=b"x" * 5_000_000)
    sqlite.publish([Event("t")])
    sqlite.run_once(endpoint.url())
    assert len(endpoint.requests) == 1


def test_the_path_and_query_are_sent_as_given_and_never_shown(sqlite, endpoint):
    target = "/hooks/path-secret?timeout=never&code=query%2Fsecret&flag"
    url = f"http://127.0.0.1:{endpoint.port}{target}"
    options = (*sink_options(authorization="Bearer token-secret"), "--log-level", "debug")
    endpoint.respond = lambda request: Answer(
        413, body=f"{request.path} {request.headers['Authorization']}".encode()
    )
    sqlite.publish([Event("t")])
    runs = [sqlite.run_once(url, *options, expect=3), sqlite.command("dead", "list")]
    assert {request.path for request in endpoint.requests} == {target}
    endpoint.stop()
    sqlite.publish([Event("t")])
    runs += [sqlite.run_once(url, *options, "--stall-timeout", "1s", expect=1)]
    runs += [sqlite.command("check", "--to", url, expect=1)]
    shown = "".join(done.stdout + done.stderr for done in runs) + str(sqlite.status()) + str(sqlite.dead())
    assert "HTTP 413: /hooks/" in shown
    assert not [secret for secret in ("path-secret", "Fsecret", "token-secret") if secret in shown]


def test_event_data_never_chooses_where_a_request_goes(sqlite, endpoint):
    with Endpoint() as elsewhere:
        host = f"127.0.0.1:{elsewhere.port}"
        as_data = [Event(topic) for topic in (elsewhere.url(), f"@{host}/", f"//{host}", "../admin")]
        refused = [Event("t", headers={name: host}) for name in ("Host", "X-Forwarded-Host", "Authorization")]
        refused += [Event(f"t\r\nHost: {host}"), Event("t", headers={"note": "n" * 70_000})]
        sqlite.publish(as_data + refused)
        proxies = {
            "http_proxy": f"http://{host}",
            "ALL_PROXY": f"http://{host}",
            "no_proxy": "",
            "NO_PROXY": "",
        }
        sqlite.run_once(endpoint.url(), env=proxies, expect=3)
        assert elsewhere.requests == []
    assert set(last_errors(sqlite)) == {event.id for event in refused}
    assert {request.headers["topic"] for request in endpoint.requests} == {event.topic for event in as_data}
    assert {(r.path, r.headers["Host"]) for r in endpoint.requests} == {
        ("/events", f"127.0.0.1:{endpoint.port}")
    }


def test_a_proxy_is_used_when_named(sqlite, endpoint):
    with Endpoint() as proxy:
        assert_delivers(sqlite, proxy, endpoint.url(), *sink_options(proxy=f"http://127.0.0.1:{proxy.port}"))
    assert {request.path for request in proxy.requests} == {endpoint.url()}


def test_empty_header_values_and_large_bodies_are_sent_plainly(sqlite, endpoint):
    sqlite.publish([Event("t", "", b"1" * 3_000_000, headers={"empty": ""})])
    sqlite.run_once(endpoint.url())
    [request] = endpoint.requests
    assert (request.headers["key"], request.headers["empty"], len(request.body)) == ("", "", 3_000_000)
    assert "Expect" not in request.headers


def require_authorization(endpoint, expected):
    challenge = Answer(401, {"WWW-Authenticate": "Basic"})
    endpoint.respond = lambda request: (
        Answer() if request.headers.get("Authorization") == expected else challenge
    )


def test_basic_authentication(sqlite, endpoint):
    require_authorization(endpoint, "Basic " + base64.b64encode(b"relay:p@ss").decode())
    assert_delivers(sqlite, endpoint, endpoint.url().replace("//", "//relay:p%40ss@"))
    stale = endpoint.url().replace("//", "//relay:stale@")
    assert_delivers(sqlite, endpoint, stale, *sink_options(password="p@ss"))
    assert "refused the credentials" in refusal(sqlite, stale)


def test_a_static_authorization_header(sqlite, endpoint):
    require_authorization(endpoint, "Bearer right")
    assert_delivers(sqlite, endpoint, endpoint.url(), *sink_options(authorization="Bearer right"))
    assert "refused the credentials" in refusal(
        sqlite, endpoint.url(), *sink_options(authorization="Bearer no")
    )
    assert "one line" in refusal(sqlite, endpoint.url(), *sink_options(authorization="a\r\nHost: b"))


def test_an_endpoint_that_refuses_unsigned_probes_is_still_served(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(204 if "webhook-signature" in request.headers else 401)
    assert_delivers(
        sqlite, endpoint, endpoint.url(), *sink_options(secret=new_secret(), authorization="Key 1")
    )


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_tls_with_a_client_certificate(sqlite, tmp_path, host):
    certificates = Certificates(tmp_path)
    with Endpoint(certificates=certificates, verifies_clients=True) as endpoint:
        assert_delivers(sqlite, endpoint, f"https://{host}:{endpoint.port}", *tls_options(certificates))


def test_an_untrusted_server_is_refused(sqlite, tmp_path):
    certificates = Certificates(tmp_path)
    with Endpoint(certificates=certificates) as endpoint:
        for ca_file in (certificates.wrong_ca, None):
            assert "check ca_file" in refusal(
                sqlite, endpoint.url(), *tls_options(certificates, ca_file=ca_file)
            )
    assert endpoint.requests == []


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_certificate_for_another_host_is_refused(sqlite, tmp_path, host):
    certificates = Certificates(tmp_path, server_names=("elsewhere.invalid",))
    with Endpoint(certificates=certificates) as endpoint:
        assert "host" in refusal(sqlite, f"https://{host}:{endpoint.port}", *tls_options(certificates))
    assert endpoint.requests == []


def test_a_missing_client_certificate_is_an_outage(sqlite, tmp_path):
    certificates = Certificates(tmp_path)
    sqlite.publish([Event("t")])
    with Endpoint(certificates=certificates, verifies_clients=True) as endpoint:
        options = (*ONE_ATTEMPT, "--lease", "2s", *sink_options(ca_file=certificates.ca))
        with sqlite.relay(endpoint.url(), *options) as relay:
            # The server's reset can overtake its alert, so the cause given varies.
            relay.wait_for(lambda: "no answer from" in (sqlite.status().get("problem") or ""), "the outage")
    assert endpoint.requests == []
    assert sqlite.has_counts(pending=1) or sqlite.has_counts(retrying=1)


@pytest.mark.parametrize("symptom", ["502", "timeout"])
def test_an_event_that_only_looks_like_an_outage_stops_its_own_key(sqlite, endpoint, symptom):
    def respond(request):
        if request.id == "crashes" and symptom == "timeout":
            time.sleep(1.5)
        return Answer(502 if request.id == "crashes" else 204)

    endpoint.respond = respond
    _, behind = sqlite.publish([Event("t", "bad", id="crashes"), Event("t", "bad")])
    others = sqlite.publish(numbered("t", 200))
    arguments = (*ONE_ATTEMPT, "--window-events", 32, *sink_options(timeout="500ms"))
    with sqlite.relay(endpoint.url(), *arguments) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1, held=1), "the other keys to pass")
        assert_complete_and_ordered(others, ids(endpoint, "t"))
        assert [event["attempts"] for event in sqlite.dead("--state", "retrying")] == [0]
        sqlite.command("dead", "discard", "crashes")
        relay.wait_for(sqlite.has_counts, "the discard")
        assert ids(endpoint, "t")[-1] == behind.id


def test_a_parked_event_can_be_discarded_during_an_outage(sqlite, endpoint):
    [bad] = sqlite.publish([endpoint.poison("t", "k")])
    sqlite.run_once(endpoint.url(), expect=3)
    endpoint.stop()
    sqlite.command("dead", "retry", bad.id)
    with sqlite.relay(endpoint.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for_log("sink unavailable")
        assert sqlite.has_counts(retrying=1)
        sqlite.command("dead", "discard", bad.id)
        relay.wait_for(sqlite.has_counts, "the discard")


def test_a_pause_that_the_endpoint_asks_for_parks_nothing(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(204 if len(endpoint.requests) <= 100 else 503, {"Retry-After": "1"})
    sqlite.publish(numbered("t", 400, keys=100))
    with sqlite.relay(endpoint.url(), "--outage-backoff", "10ms", *sink_options(concurrency=4)) as relay:
        relay.wait_for(lambda: len(endpoint.requests) > 110, "some probes")
        relay.stop()
    assert sqlite.has_counts(pending=sqlite.status()["pending"])
