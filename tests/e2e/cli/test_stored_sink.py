"""A run with another sink takes the pipeline's events, and says so."""

import socket

import pytest

from harness.admin import listening
from harness.outbox import numbered

WARNING = "another sink"


def test_another_sink_goes_ahead_with_a_warning_and_shows_in_status(managed, tmp_path):
    real, name = f"file:{tmp_path}/events.jsonl", ("--pipeline", "orders")
    assert WARNING not in managed.run_once(real, *name).stderr + managed.run_once(real, *name).stderr
    unchanged = {"sink": real, "previous_sink": None, "sink_changed_at": None}
    assert unchanged.items() <= managed.status("orders").items()

    checked = managed.command("check", "--to", "stdout:", *name, *managed.run_arguments).stdout
    assert WARNING in checked and real in checked
    assert unchanged.items() <= managed.status("orders").items()

    managed.publish(numbered("orders", 3))
    done = managed.run_once("stdout:", *name)
    assert len(done.stdout.splitlines()) == 3
    assert WARNING in done.stderr and real in done.stderr
    status = managed.status("orders")
    assert (status["sink"], status["previous_sink"]) == ("stdout:", real) and status["sink_changed_at"]
    assert f"orders: the sink changed from {real} to stdout:" in managed.command("status").stdout
    assert WARNING not in managed.run_once("stdout:", *name).stderr


def test_a_standby_warns_and_stores_its_sink_only_once_it_leads(sqlite, tmp_path):
    real = f"file:{tmp_path}/events.jsonl"
    with sqlite.relay(real) as leader:
        leader.wait_for(lambda: sqlite.status().get("sink"), "the sink")
        with listening(sqlite, "stdout:") as standby:
            standby.wait_for_log("standing by")
            assert WARNING in standby.log()
            assert sqlite.status()["sink"] == real
            leader.stop()

            def shown():
                return standby.get("pipelines")["pipelines"][0]["status"]

            standby.wait_for(lambda: shown()["sink"] == "stdout:", "the new sink in the API")
            assert shown()["previous_sink"] == real


def test_a_removed_pipeline_leaves_no_sink_behind(polled, tmp_path):
    polled.run_once(f"file:{tmp_path}/events.jsonl")
    polled.command("pipeline", "remove", "default")
    assert WARNING not in polled.run_once("stdout:").stderr
    assert polled.status()["previous_sink"] is None


@pytest.fixture
def closed_port():
    """A port of this test's own, on which connections are refused."""
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield unlistening.getsockname()[1]


@pytest.mark.parametrize(
    ("first", "second", "differ"),
    [
        ("http://{}/hooks/hunter2-a", "http://{}/hooks/hunter2-b", True),
        ("http://{}/in?tenant=hunter2-a", "http://{}/in?tenant=hunter2-b", True),
        ("http://u:hunter2-a@{}/in?token=hunter2-a", "http://u:hunter2-b@{}/in?token=hunter2-b", False),
        ("amqp://{}?exchange=orders", "amqp://{}?exchange=audit", True),
        ("amqp://{}/shop", "amqp://{}/bank", True),
        ("amqp://u:hunter2-a@{}", "amqp://u:hunter2-b@{}/%2F?exchange=amq.topic&timeout=5s", False),
        ("redis://{}/1", "redis://{}/2", True),
        ("redis://:hunter2-a@{}", "redis://:hunter2-b@{}/0", False),
        ("nats://hunter2-a@{}", "nats://hunter2-b@{}", False),
        ("nats://{}", "nats://localhost:{port},{}", False),
        ("nats://{}", "redis://{}", True),
    ],
)
def test_a_sink_is_its_place_and_not_its_credentials(sqlite, closed_port, first, second, differ):
    for url in (first, second):
        log = sqlite.run_once(url.format(f"127.0.0.1:{closed_port}", port=closed_port)).stderr
    assert (WARNING in log) == differ
    assert (sqlite.status()["previous_sink"] is not None) == differ
    assert "hunter2" not in log + str(sqlite.sql("SELECT * FROM outferry_sinks"))


def test_a_file_is_known_by_its_whole_path(sqlite, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    sqlite.run_once(f"file:{tmp_path}/events.jsonl")
    monkeypatch.chdir(tmp_path)
    assert WARNING not in sqlite.run_once("file:./events.jsonl").stderr
    monkeypatch.chdir(tmp_path / "other")
    assert WARNING in sqlite.run_once("file:./events.jsonl").stderr
