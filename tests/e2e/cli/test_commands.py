"""Usage, exit statuses and what the commands print."""

import json
import os
import pty
import subprocess

import pytest

from harness.outbox import Event, numbered
from harness.process import free_port
from harness.relay import OUTFERRY, outferry


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], '"run"'),
        (["dead", "lst"], '"list"'),
        (["--db", "sqlite:x", "status"], "COMMAND --FLAG"),
        (["run", "--to", "stdout:"], '"db" is required'),
        (["run", "--db", "app.db", "--to", "stdout:"], "sqlite:"),
        (["run", "--db", "sqlite:x", "--to", "kafak://u:hunter2@h"], "kafka:"),
        (["run", "postgres://u:hunter2@h/d"], "needs --db"),
        (["run", "--dbb=postgres://u:hunter2@h/d"], '"--db"'),
        (["run", "--db", "sqlite:x", "--to", "stdout:", "--lease", "10"], "with its unit"),
        (["run", "--db", "sqlite:x", "--to", "stdout:", "--ordering", "loose"], "strict, pipelined, none"),
        (["run", "--db", "sqlite:x", "--to", "stdout:", "--pipeline", "a b"], "letters"),
        (["run", "--db", "sqlite:x", "--to", "stdout:", "--to", "file:x"], "fan out"),
        (["dead", "discard", "--db", "sqlite:x"], "--all"),
        (["dead", "retry", "--db", "sqlite:x", "--all", "some-id"], "one way"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(arguments, message):
    done = outferry(*arguments, expect=2)
    [line] = done.stderr.splitlines()
    assert message in line
    assert "hunter2" not in line
    assert not done.stdout


def test_settings_come_from_the_environment_and_flags_win(sqlite):
    sqlite.publish([Event("a"), Event("b")])
    env = {"OUTFERRY_DB": sqlite.url, "OUTFERRY_TO": "stdout:", "OUTFERRY_ONCE": "1", "OUTFERRY_TOPICS": "a"}
    assert json.loads(outferry("run", env=env).stdout)["topic"] == "a"
    assert json.loads(outferry("run", "--topics", "b", "--pipeline", "other", env=env).stdout)["topic"] == "b"
    assert "OUTFERRY_LEASE" in outferry("run", env=env | {"OUTFERRY_LEASE": "soon"}, expect=2).stderr


def test_a_variable_holds_one_pair_to_a_line(sqlite):
    sqlite.publish([Event("t")])
    done = sqlite.run_once("stdout:", "--header", "b=flag", env={"OUTFERRY_HEADER": "a=1,2\r\nb=3\n"})
    assert json.loads(done.stdout)["headers"] == {"a": "1,2", "b": "flag"}
    done = sqlite.run_once("stdout:", env={"OUTFERRY_SINK_OPTION": "hunter2"}, expect=2)
    assert done.stderr == "outferry: OUTFERRY_SINK_OPTION takes NAME=VALUE\n"


def test_once_gives_up_on_a_stalled_sink_and_says_why(sqlite):
    sqlite.publish(numbered("orders", 3))
    done = sqlite.run_once(f"redis://127.0.0.1:{free_port()}", "--stall-timeout", "1s", expect=1)
    assert "no progress" in done.stderr.splitlines()[-1]
    assert "refused" in done.stderr.splitlines()[-1]
    assert sqlite.has_counts(pending=3)


def test_once_draws_a_progress_bar_only_on_a_terminal(sqlite):
    sqlite.publish(numbered("orders", 300))
    terminal, screen = pty.openpty()
    command = [OUTFERRY, "run", "--once", "--db", sqlite.url, "--to", "stdout:", "--max-rate", "300"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=screen, check=True)
    drawn = os.read(terminal, 1 << 16).decode()
    assert "[#" in drawn
    assert "/300, " in drawn
    assert "\x1b" not in sqlite.run_once("stdout:", "--pipeline", "piped").stderr


def test_tables_show_counts_and_escape_what_writers_wrote(sqlite):
    assert "No pipeline" in sqlite.command("status").stdout
    [bad, _] = sqlite.publish([Event("t", "\x1b[2Jkey\n", b"\x07", headers=[]), Event("t", "\x1b[2Jkey\n")])
    log = sqlite.run_once("stdout:", expect=3).stderr
    heading, row, *_ = (line.split() for line in sqlite.command("status").stdout.splitlines())
    assert {"PIPELINE": "default", "HELD": "1", "DEAD": "1"}.items() <= dict(
        zip(heading, row, strict=False)
    ).items()
    for text in (log, sqlite.command("dead", "list").stdout, sqlite.command("dead", "show", bad.id).stdout):
        assert r"\x1b[2Jkey\x0a" in text
        assert "\x1b" not in text


def test_requests_name_what_they_cannot_do(sqlite):
    [bad, held] = sqlite.publish([Event("t", "k", headers=[]), Event("t", "k")])
    sqlite.run_once("stdout:", expect=3)
    assert held.id in sqlite.command("dead", "discard", bad.id, held.id, expect=1).stderr
    assert "default" in sqlite.command("dead", "list", "--pipeline", "typo", expect=2).stderr
    assert sqlite.status()["queued_requests"] == 0
    sqlite.command("dead", "retry", bad.id)
    sqlite.command("dead", "discard", bad.id)
    assert "final" in sqlite.command("dead", "retry", bad.id, expect=1).stderr
    assert json.loads(sqlite.run_once("stdout:").stdout)["id"] == held.id


def test_check_goes_through_every_part_and_changes_nothing(postgres_server, stream):
    outbox = postgres_server.new_outbox()

    def verdicts(to, expect):
        lines = outbox.command("check", "--to", to, expect=expect).stdout.splitlines()[1:]
        return [" ".join(line.split()[:2]) for line in lines if "warn" not in line]

    assert verdicts(stream.url, 2) == ["ok config", "ok database", "FAIL schema", "ok sink"]
    outbox.init().publish(numbered(stream.topic, 3))
    passed = ["ok config", "ok database", "ok schema", "ok privileges"]
    assert verdicts(f"redis://127.0.0.1:{free_port()}", 1) == [*passed, "FAIL sink"]
    assert verdicts(stream.url, 0) == [*passed, "ok sink"]
    assert (stream.count(), outbox.status()) == (0, {})


def test_a_pipeline_is_removed_only_when_stopped_and_not_by_accident(sqlite):
    sqlite.publish([Event("t", headers=[])])
    with sqlite.relay("stdout:", "--pipeline", "old") as relay:
        relay.wait_for(sqlite.dead, "a dead event")
        assert "stop its relays" in sqlite.command("pipeline", "remove", "old", expect=1).stderr
        relay.stop()
    assert "--force" in sqlite.command("pipeline", "remove", "old", expect=1).stderr
    assert "old" in sqlite.command("pipeline", "list").stdout
    assert sqlite.has_counts("old", dead=1)
    sqlite.command("pipeline", "remove", "old", "--force")
    assert (sqlite.status("old"), sqlite.dead()) == ({}, [])
    sqlite.command("pipeline", "pause", "old", expect=2)
