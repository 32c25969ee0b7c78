import signal

import pytest

from harness.brokers.redis import Redis, Sentinel, redis_with_tls
from harness.certificates import Certificates
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import free_port, wait_until
from harness.proxy import Proxy

QUICK = ("--retry-backoff", "20ms", "--outage-backoff", "100ms", "--max-attempts", "1")
PASSWORD = "redis-s3cret"


@pytest.fixture
def redis():
    with Redis("repl-diskless-sync-delay 0") as server:
        yield server


@pytest.fixture
def replica(redis):
    with Redis(f"replicaof 127.0.0.1 {redis.port}") as server:
        # A new replica counts for WAIT up to a second before it is sent any writes.
        wait_until(lambda: redis.client.wait(1, 50) == 1, "the replica to connect")
        redis.client.set("written", 1)
        wait_until(lambda: redis.client.wait(1, 50) == 1, "the replica to catch up")
        yield server


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"), server_names=("localhost",))


@pytest.fixture(scope="module")
def secure(certificates):
    with redis_with_tls(certificates) as server:
        yield server


def ids(server, stream="orders"):
    return [message.id for message in server.received(stream)]


def refusal(sqlite, url, *arguments):
    [line] = sqlite.run_once(url, *arguments, expect=2).stderr.splitlines()
    assert PASSWORD not in line
    return line


def add_user(redis, *rules):
    redis.client.execute_command("ACL", "SETUSER", "relay", "on", f">{PASSWORD}", *rules)
    return f"redis://relay:{PASSWORD}@127.0.0.1:{redis.port}"


def test_the_path_selects_a_database(sqlite, redis):
    sqlite.publish([Event("orders")])
    assert "database 99" in refusal(sqlite, f"redis://127.0.0.1:{redis.port}/99")
    sqlite.run_once(f"redis://127.0.0.1:{redis.port}/3")
    assert (redis.connect(db=3).xlen("orders"), redis.count("orders")) == (1, 0)


def test_maxlen_trims_the_oldest_entries(sqlite, redis):
    events = sqlite.publish(numbered("orders", 1000, keys=100))
    sqlite.run_once(redis.url() + "&maxlen=100")
    assert 100 <= redis.count("orders") <= 200
    assert events[-1].id in ids(redis)


def test_a_key_of_another_type_fails_only_its_own_events(sqlite, redis):
    redis.client.set("taken", "text")
    bad = Event("taken", "bad")
    good = sqlite.publish([bad, *numbered("orders", 300, keys=1)])[1:]
    sqlite.run_once(
        redis.url(), "--retry-backoff", "10ms", "--max-attempts", "2", "--max-rate", "300", expect=3
    )
    [dead] = sqlite.dead()
    assert (dead["id"], dead["attempts"]) == (bad.id, 2)
    assert "WRONGTYPE" in dead["last_error"]
    assert_complete_and_ordered(good, ids(redis))


def test_an_event_over_the_servers_limit_spares_the_others(sqlite, redis):
    redis.client.config_set("proto-max-bulk-len", "1mb")
    huge = Event("orders", "huge", b"x" * (8 << 20))
    good = numbered("orders", 200)
    sqlite.publish([*good[:100], huge, *good[100:]])
    sqlite.run_once(redis.url(), *QUICK, expect=3)
    assert [dead["id"] for dead in sqlite.dead()] == [huge.id]
    assert_complete_and_ordered(good, ids(redis))


@pytest.mark.parametrize(
    ("code", "begin", "end"),
    [
        ("OOM", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("NOREPLICAS", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("READONLY", "REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE"),
        ("NOPERM", "ACL SETUSER default -xadd", "ACL SETUSER default +xadd"),
    ],
)
def test_a_server_that_refuses_writes_is_an_outage(sqlite, redis, code, begin, end):
    events = sqlite.publish(numbered("orders", 20))
    with sqlite.relay(redis.url(), *QUICK) as relay:
        relay.wait_for(sqlite.has_counts, "the first events")
        # As its own replica, the server refuses writes and never gets other data.
        redis.client.execute_command(*begin.format(port=redis.port).split())
        events += sqlite.publish(numbered("orders", 20))
        relay.wait_for_log(code)
        # A permission may concern one stream, so its events are parked while the sink counts as up.
        if code != "NOPERM":
            assert "sink unavailable" in relay.log()
            assert sqlite.has_counts(pending=20)
        redis.client.execute_command(*end.split())
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(redis))


def test_an_idle_connection_that_the_server_closes_is_no_outage(sqlite, redis):
    sqlite.publish([Event("orders")])
    with sqlite.relay(redis.url()) as relay:
        relay.wait_for(sqlite.has_counts, "the first event")
        assert redis.client.client_kill_filter(_type="normal", skipme=True) == 1
        sqlite.publish([Event("orders")])
        relay.wait_for(lambda: redis.count("orders") == 2, "the second event")
        assert "unavailable" not in relay.log()


def test_wait_holds_delivery_until_a_replica_has_the_entry(sqlite, redis, replica):
    def waits():
        return redis.client.info("commandstats")["cmdstat_wait"]["calls"]

    events = sqlite.publish(numbered("orders", 50))
    url = add_user(redis, "~*", "+xadd", "+wait")
    with sqlite.relay(url + "?wait=1&timeout=1s", *QUICK) as relay:
        relay.wait_for(sqlite.has_counts, "the first events")
        assert replica.count("orders") >= 50
        replica.signal(signal.SIGSTOP)
        events += sqlite.publish([Event("orders", f"late-{n}") for n in range(5)])
        relay.wait_for_log("0 of the 1 replicas")
        retries = waits() + 4
        relay.wait_for(lambda: waits() >= retries, "some retries")
        assert sqlite.has_counts(pending=5)
        assert redis.count("orders") == len(events), "retries added duplicates"
        replica.signal(signal.SIGCONT)
        relay.wait_for(sqlite.has_counts, "the last events")
    assert_complete_and_ordered(events, ids(replica))


def test_wait_confirms_nothing_while_batches_follow_each_other_to_a_frozen_replica(sqlite, redis, replica):
    events = sqlite.publish([Event("orders", "first")])
    with sqlite.relay(redis.url() + "&wait=1&timeout=1s", *QUICK) as relay:
        relay.wait_for(sqlite.has_counts, "the first event")
        replica.signal(signal.SIGSTOP)
        while "0 of the 1 replicas" not in relay.log():
            events += sqlite.publish([Event("orders", f"key-{len(events)}")])
            assert len(events) < 10_000, relay.log()
        retries = redis.client.info("commandstats")["cmdstat_wait"]["calls"] + 2
        relay.wait_for(
            lambda: redis.client.info("commandstats")["cmdstat_wait"]["calls"] >= retries, "retries"
        )
        assert sqlite.has_counts(pending=len(events) - 1)
        replica.signal(signal.SIGCONT)
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(replica))


def test_a_wait_for_a_frozen_replica_ends_when_the_address_leads_to_a_new_primary(sqlite, redis, replica):
    events = sqlite.publish([Event("orders", "key")])
    with (
        Redis() as successor,
        Redis(f"replicaof 127.0.0.1 {successor.port}") as new_replica,
        Proxy(redis.port) as address,
        sqlite.relay(f"redis://127.0.0.1:{address.port}?wait=1&timeout=1s", *QUICK) as relay,
    ):
        relay.wait_for(sqlite.has_counts, "the first event")
        replica.signal(signal.SIGSTOP)
        events += sqlite.publish([Event("orders", "key")])
        relay.wait_for_log("0 of the 1 replicas")
        address.target_port = successor.port
        relay.wait_for(sqlite.has_counts, "the sink to give up its connection", timeout=45)
        replica.signal(signal.SIGCONT)
        assert ids(redis) == [event.id for event in events]
        assert ids(new_replica) == [events[1].id]


def test_a_sentinel_is_refused_at_the_start(sqlite):
    with Sentinel() as sentinel:
        assert "is a sentinel" in refusal(sqlite, sentinel.url())


@pytest.mark.parametrize(
    ("rest", "answer"),
    [
        (f":{PASSWORD}@127.0.0.1:{{}}", f"ERR the backend is away, so {PASSWORD} was not checked"),
        ("127.0.0.1:{}/1", "ERR the backend is away"),
    ],
    ids=["AUTH", "SELECT"],
)
def test_an_unknown_error_at_the_login_is_shown_and_retried(sqlite, redis, rest, answer):
    def answer_as_a_proxy(link, _):
        link.drops_requests = True
        link.client.sendall(f"-{answer}\r\n".encode())

    redis.client.execute_command("ACL", "SETUSER", "default", *([f">{PASSWORD}"] if "@" in rest else []))
    sqlite.publish([Event("orders")])
    with Proxy(redis.port) as proxy:
        proxy.on_request = answer_as_a_proxy
        with sqlite.relay("redis://" + rest.format(proxy.port), *QUICK) as relay:
            relay.wait_for_log("the backend is away")
            relay.wait_until_leading()
            proxy.on_request = lambda link, data: None
            relay.wait_for(sqlite.has_counts, "the event to be delivered")
            assert PASSWORD not in relay.log()
    assert (
        redis.connect(db=int(rest.endswith("/1")), password=PASSWORD if "@" in rest else None).xlen("orders")
        == 1
    )


def test_a_replica_is_refused_at_the_start(sqlite, replica):
    assert "is a replica" in refusal(sqlite, replica.url())


def test_check_warns_of_settings_that_lose_events(sqlite, redis):
    def findings():
        done = sqlite.command("check", "--to", redis.url())
        return done.stdout + done.stderr

    assert "appendonly" not in findings()
    redis.client.config_set("appendonly", "no")
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert "appendonly yes" in findings()
    assert "noeviction" in findings()


def test_a_user_needs_only_xadd(sqlite, redis):
    [event] = sqlite.publish([Event("orders")])
    sqlite.run_once(add_user(redis, "+xadd", "~orders"))
    assert ids(redis) == [event.id]


def test_a_forbidden_stream_among_the_others_does_not_stop_them(sqlite, redis):
    events = sqlite.publish([Event("orders" if n % 5 else "secret", f"key-{n}") for n in range(30_000)])
    allowed = [event for event in events if event.topic == "orders"]
    url = add_user(redis, "+xadd", "~orders")
    with sqlite.relay(url, *QUICK) as relay:
        relay.wait_for(lambda: redis.count("orders") >= len(allowed), "the other events to pass")
        assert_complete_and_ordered(allowed, ids(redis))
        add_user(redis, "~secret")
        relay.wait_for(sqlite.has_counts, "the forbidden events to follow")
    assert redis.count("secret") == len(events) - len(allowed)


def test_wrong_credentials_get_one_line(sqlite, redis):
    address = f"127.0.0.1:{redis.port}"
    assert "remove it" in refusal(sqlite, f"redis://:{PASSWORD}@{address}")
    assert "user name or password" in refusal(sqlite, add_user(redis), "--sink-option", "password=wrong")
    redis.client.config_set("requirepass", PASSWORD)
    assert "wants a password" in refusal(sqlite, f"redis://{address}")
    sqlite.publish([Event("orders")])
    sqlite.run_once(f"redis://:{PASSWORD}@{address}")
    assert redis.count("orders") == 1


def client_files(certificates):
    return f"cert_file={certificates.client_cert}&key_file={certificates.client_key}"


def test_tls_with_a_client_certificate(sqlite, secure, certificates):
    stream = secure.new_topic()
    events = sqlite.publish(
        [*numbered(stream, 5000, keys=5000), Event(stream, "large", bytes(range(256)) * 40_000)]
    )
    sqlite.run_once(
        f"rediss://localhost:{secure.tls_port}?ca_file={certificates.ca}&{client_files(certificates)}"
    )
    assert [(m.id, m.payload) for m in secure.received(stream)] == [(e.id, e.payload) for e in events]


@pytest.mark.parametrize(
    ("host", "query", "cause"),
    [
        ("localhost", "ca_file={c.wrong_ca}&{client}", "server's certificate is refused"),
        ("localhost", "{client}", "server's certificate is refused"),
        ("127.0.0.1", "ca_file={c.ca}&{client}", "mismatch"),
        ("localhost", "ca_file={c.ca}", "wants a client certificate"),
        ("localhost", "ca_file={c.server_key}", "cannot load ca_file"),
        ("localhost", "cert_file={c.client_cert}&key_file={c.server_key}", "must be a pair"),
    ],
)
def test_a_wrong_certificate_is_refused(sqlite, secure, certificates, host, query, cause):
    query = query.format(c=certificates, client=client_files(certificates))
    assert cause in refusal(sqlite, f"rediss://{host}:{secure.tls_port}?{query}")


def test_a_certificate_for_another_host_name_is_refused(sqlite, tmp_path):
    other, port = Certificates(tmp_path / "tls", server_names=("other.test",)), free_port()
    files = (f"tls-cert-file {other.server_cert}", f"tls-key-file {other.server_key}")
    with Redis(f"tls-port {port}", "tls-auth-clients no", *files):
        assert "hostname mismatch" in refusal(sqlite, f"rediss://localhost:{port}?ca_file={other.ca}").lower()


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("/orders", "database number"),
        (",127.0.0.1:{port}", "one host"),
        ("?maxlen=0", "maxlen"),
        ("?ca_file=x", "TLS"),
    ],
)
def test_a_wrong_url_gets_one_line(sqlite, secure, rest, cause):
    assert cause in refusal(sqlite, f"redis://127.0.0.1:{secure.port}" + rest.format(port=secure.port))
