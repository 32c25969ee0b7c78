"""A secret in a file can be changed under a running relay."""

import contextlib
import os
import threading

import pymysql
import pytest

from harness.brokers.redis import Redis
from harness.brokers.webhook import Answer, Endpoint
from harness.outbox import numbered
from harness.relay import Relay
from harness.stream import Stream, Writers


@pytest.fixture
def secret(tmp_path):
    """Writes the file `secret` in one step, as a secrets manager does."""

    def write(text):
        (tmp_path / "next").write_text(text + "\n")
        (tmp_path / "next").chmod(0o600)
        return (tmp_path / "next").rename(tmp_path / "secret")

    return write


@pytest.fixture
def relay_of(tmp_path):
    def start(text):
        (tmp_path / "outferry.toml").write_text(text)
        return Relay("--config", tmp_path / "outferry.toml", "--lease", "1s", "--log-level", "debug")

    return start


def change_postgres_password(outbox, password):
    outbox.sql(f"ALTER ROLE guarded PASSWORD '{password}'")
    outbox.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'guarded'")


@pytest.fixture
def guarded(postgres):
    postgres.sql("DROP ROLE IF EXISTS guarded; CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'old/pw'")
    return postgres


@pytest.mark.parametrize("way", ["reference", "passfile"])
def test_a_postgres_password(guarded, stream, secret, relay_of, way):
    prefix = "*:*:*:guarded:" if way == "passfile" else ""
    path = secret(prefix + "old/pw")
    url = guarded.server.url(guarded.database, user="guarded:${file:secret|url}")
    if way == "passfile":
        url = guarded.server.url(guarded.database, user="guarded") + f"?passfile={path}"
    with relay_of(f'to = "{stream.url}"\n[databases]\nshop = "{url}"') as relay:
        relay.wait_until_leading()
        change_postgres_password(guarded, "new/pw")
        relay.wait_for_log("password authentication failed")
        secret(prefix + "new/pw")
        stream.wait_for(relay, guarded.publish(numbered(stream.topic, 5)), timeout=15)
        assert "pw" not in relay.log()


def test_a_mysql_password(mysql, stream, secret, relay_of):
    user = f"rotated_{mysql.database}"
    mysql.sql(f"CREATE USER {user}@localhost IDENTIFIED BY 'old'")
    mysql.sql(f"GRANT ALL ON {mysql.database}.* TO {user}@localhost")
    secret("old")
    url = mysql.server.url(mysql.database, user=user + ":${file:secret}")
    with relay_of(f'db = "{url}"\nto = "{stream.url}"') as relay:
        relay.wait_until_leading()
        mysql.sql(f"ALTER USER {user}@localhost IDENTIFIED BY 'new'")
        secret("new")
        for (session,) in mysql.sql(f"SELECT id FROM information_schema.processlist WHERE user = '{user}'"):
            # The relay may have closed the session meanwhile.
            with contextlib.suppress(pymysql.OperationalError):
                mysql.sql(f"KILL {session}")
        relay.wait_for(lambda: relay.log().count("leading as") > 1, "a new connection", 15)
        stream.wait_for(relay, mysql.publish(numbered(stream.topic, 5)))


@pytest.mark.parametrize("mishap", ["removed", "other database"])
def test_a_file_that_is_gone_or_leads_elsewhere_is_not_followed(guarded, stream, secret, relay_of, mishap):
    path = secret(guarded.server.url(guarded.database, user="guarded:old%2Fpw"))
    with relay_of(f'db = "${{file:secret}}"\nto = "{stream.url}"') as relay:
        relay.wait_until_leading()
        path.unlink() if mishap == "removed" else secret(guarded.server.url("postgres"))
        change_postgres_password(guarded, "old/pw")
        relay.wait_for_log("going on with the file's former content")
        stream.wait_for(relay, guarded.publish(numbered(stream.topic, 5)))


def test_a_pipe_is_read_only_once(guarded, stream, relay_of, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=("old/pw",), daemon=True).start()
    url = guarded.server.url(guarded.database, user="guarded:${file:pipe|url}")
    with relay_of(f'db = "{url}"\nto = "{stream.url}"') as relay:
        stream.wait_for(relay, guarded.publish(numbered(stream.topic, 5)))


def test_a_password_in_the_sinks_url(sqlite, secret, relay_of):
    with Redis() as redis:
        stream = Stream(redis)
        redis.client.execute_command("ACL SETUSER relay on >old ~* +@all")
        secret("old")
        url = stream.url.replace("//", "//relay:${file:secret}@")
        with relay_of(f'db = "{sqlite.url}"\nto = "{url}"\noutage_backoff = "200ms"') as relay:
            events = sqlite.publish(numbered(stream.topic, 5))
            stream.wait_for(relay, events)
            redis.client.execute_command("ACL SETUSER relay resetpass >new")
            redis.client.execute_command("CLIENT KILL USER relay")
            events += sqlite.publish(numbered(stream.topic, 5))
            relay.wait_for_log("sink unavailable")
            secret("new")
            stream.wait_for(relay, events, timeout=15)


def test_a_setting_of_a_busy_sink_changes_with_no_event_repeated(sqlite, secret, relay_of):
    secret("old")
    with Endpoint(lambda _: Answer(204)) as endpoint:
        config = (
            f'db = "{sqlite.url}"\nto = "{endpoint.url()}"\nsink.authorization = "Bearer ${{file:secret}}"'
        )

        def tokens():
            return {request.headers["Authorization"] for request in endpoint.requests if request.id}

        def ids():
            return [request.id for request in endpoint.requests if request.id]

        with relay_of(config) as relay:
            with Writers(sqlite, "orders", count=1) as writers:
                relay.wait_for(tokens, "the first request")
                secret("new")
                relay.wait_for(lambda: tokens() == {"Bearer old", "Bearer new"}, "the new token", 15)
            relay.wait_for(lambda: len(ids()) >= len(writers.committed), "every event")
        assert sorted(ids()) == sorted(event.id for event in writers.committed)
