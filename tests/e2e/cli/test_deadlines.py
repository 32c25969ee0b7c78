"""No command waits for ever on a silent database, and none is cut while the database answers."""

import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.certificates import Certificates
from harness.mysql import Mysql
from harness.outbox import numbered
from harness.postgres import PgBouncer
from harness.proxy import Proxy
from harness.relay import outferry

WITH_TIMEOUT = [
    "init",
    "init --inbox",
    "status",
    "pipeline list",
    "pipeline pause",
    "pipeline resume",
    "pipeline remove default",
    "dead list",
    "dead show --all",
    "dead retry --all",
    "dead discard --all",
    "replay --list",
    "prune --older-than 1d",
    "inbox prune --older-than 1d",
]


def run_together(commands, timeout):
    def run(command):
        done = outferry(*command, expect=1, timeout=timeout)
        return done.stdout + done.stderr

    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(run, commands))


def test_every_command_ends_by_itself_when_a_login_works_and_nothing_more(postgres, mysql):
    with (
        Proxy(postgres.server.port) as behind,
        PgBouncer(behind.port) as pooler,
        Proxy(mysql.server.port) as proxy,
    ):
        # Once it has seen the server, PgBouncer takes logins without it.
        postgres.through(pooler.port).command("status")
        behind.on_request = lambda *_: behind.blackhole()
        proxy.on_request = lambda link, data: data[3] == 0 and setattr(link, "drops_requests", True)
        commands = [*WITH_TIMEOUT, "check --to stdout:", "run --once --to stdout:", "tail"]
        urls = (postgres.url, mysql.through(proxy.port).url)
        for output in run_together(
            [(*command.split(), "--db", url) for command in commands for url in urls], 28
        ):
            assert "gave no answer within 10" in output


@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_the_timeout_ends_a_command_whose_server_falls_silent_midway(request, database):
    outbox = request.getfixturevalue(database)
    with Proxy(outbox.server.port) as proxy:
        proxy.on_request = lambda link, data: (
            (b"migrations" in data or b"inbox" in data) and setattr(link, "drops_requests", True)
        )
        url = outbox.through(proxy.port).url
        for output in run_together(
            [(*name.split(), "--db", url, "--timeout", "2s") for name in WITH_TIMEOUT], 20
        ):
            # One `init` may wait for another's lock, which the server ends after the same time.
            endings = ("gave no answer within 2", "statement timeout", "is still running")
            assert any(ending in output for ending in endings), output


def test_a_server_that_falls_silent_during_the_login(postgres, tmp_path):
    files = Certificates(tmp_path)
    with (
        Mysql(ssl_cert=files.server_cert, ssl_key=files.server_key) as server,
        Proxy(server.port) as after_greeting,
        Proxy(postgres.server.port) as at_once,
    ):
        after_greeting.on_request = at_once.on_request = lambda link, _: setattr(link, "drops_requests", True)
        greeting = server.url("shop", port=after_greeting.port)
        urls = (
            postgres.through(at_once.port).url,
            server.url("shop", port=at_once.port),
            greeting,
            f"{greeting}?ssl-mode=REQUIRED",
        )
        for output in run_together([("status", "--db", url) for url in urls], 15):
            assert "cannot reach" in output


def test_the_timeout_ends_the_wait_for_a_locked_sqlite_file(sqlite):
    sqlite.run_once("stdout:")
    with contextlib.closing(sqlite3.connect(sqlite.path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        [output] = run_together([("pipeline", "pause", "--db", sqlite.url, "--timeout", "500ms")], 10)
    assert "locked" in output


def test_work_that_takes_longer_than_the_timeout_is_not_cut(postgres):
    postgres.publish(numbered("orders", 10))
    postgres.run_once("stdout:")
    with Proxy(postgres.server.port) as proxy:
        proxy.on_request = lambda *_: time.sleep(0.1)
        began = time.monotonic()
        done = postgres.through(proxy.port).command("prune", "--older-than", "0s", "--timeout", "1s")
    assert time.monotonic() - began > 1 and "Pruned 10" in done.stdout
