"""SIGHUP makes a relay read its config file again."""

import resource
import signal
import subprocess

import pytest

from harness.admin import TOKEN, WITH_TOKEN, ListeningRelay
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.relay import OUTFERRY, Relay
from harness.sinks import ids
from harness.sqlite import SqliteOutbox


class Config:
    """Each pipeline sends all of the outbox to a Redis stream of its own."""

    def __init__(self, folder, outbox, redis):
        self.path, self._outbox, self._redis = folder / "outferry.toml", outbox, redis
        self._prefix = redis.new_topic()

    def write(self, top="", **pipelines):
        """Takes each pipeline's further lines, by its name."""
        text = f'{top}\ndb = "{self._outbox.url}"\nto = "{self._redis.url()}"\n'
        for name, lines in pipelines.items():
            text += f'[[pipeline]]\nname = "{name}"\ntopic_template = "{self._prefix}-{name}"\n{lines}\n'
        self.path.write_text(text)

    def reload(self, relay, top="", **pipelines):
        """Returns the line that says what became of it."""

        def verdicts():
            return [line for line in relay.log().splitlines() if "reloaded" in line]

        earlier = len(verdicts())
        self.write(top, **pipelines)
        relay.process.send_signal(signal.SIGHUP)
        return relay.wait_for(lambda: verdicts()[earlier:], "the reload")[0]

    def arrived(self, name):
        return ids(self._redis, f"{self._prefix}-{name}")

    def last_headers(self, name):
        return self._redis.received(f"{self._prefix}-{name}")[-1].headers


@pytest.fixture
def config(tmp_path, database, brokers):
    return Config(tmp_path, database, brokers("redis"))


def terms_of(relay, name):
    return relay.log().count(f"pipeline {name}: leading as")


def test_new_pipelines_start_removed_ones_hand_over_and_the_others_are_not_touched(database, config):
    config.write(kept='lease = "1m"', removed='lease = "1m"')
    with ListeningRelay("--config", config.path) as relay:
        relay.wait_for(lambda: terms_of(relay, "kept") and terms_of(relay, "removed"), "both to lead")
        with Relay("--config", config.path, "--pipeline", "removed") as standby:
            standby.wait_for_log("standing by")
            verdict = config.reload(relay, "# Each line has moved.\n", added="", kept='lease = "1m"')
            assert "1 new, 0 changed, 1 removed, 1 unchanged" in verdict
            standby.wait_until_leading()
            events = database.publish(numbered("orders", 20))
            for name in ("kept", "removed", "added"):
                relay.wait_for(lambda: len(config.arrived(name)) == 20, f"the events of {name}")  # noqa: B023
                assert_complete_and_ordered(events, config.arrived(name))
        assert terms_of(relay, "kept") == 1
        shown = relay.request("GET", "/api/v1/pipelines").json()["pipelines"]
        assert [pipeline["name"] for pipeline in shown] == ["added", "kept"]
        relay.stop()


def test_a_pipeline_that_changes_under_load_restarts_with_no_duplicate(database, config):
    events = database.publish(numbered("orders", 3000, keys=100))
    config.write(orders="max_rate = 100")
    with Relay("--config", config.path) as relay:
        for round_, rate in enumerate((100, 100, 0), 1):
            before = len(config.arrived("orders"))
            relay.wait_for(lambda: terms_of(relay, "orders") == round_, "a new term")  # noqa: B023
            relay.wait_for(lambda: len(config.arrived("orders")) > before, "deliveries")  # noqa: B023
            lines = f'max_rate = {rate}\nheaders = {{ round = "{round_}" }}'
            assert "1 changed" in config.reload(relay, orders=lines)
        events += database.publish([Event("orders")])
        relay.wait_for(lambda: database.has_counts("orders"), "the backlog to drain")
    assert_complete_and_ordered(events, config.arrived("orders"))
    assert len(config.arrived("orders")) == len(events)
    assert config.last_headers("orders") == {"round": "3"}


only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@only_sqlite
@pytest.mark.parametrize(
    ("lines", "cause"), [("leese = 1", 'the nearest is "lease"'), ("[[broken", "outferry.toml:")]
)
def test_a_bad_file_changes_nothing_and_says_why_in_the_log_and_a_metric(database, config, lines, cause):
    def failure():
        text = relay.request("GET", "/metrics").text
        [line] = [line for line in text.splitlines() if line.startswith("outferry_config_reload_failed")]
        return line.replace('\\"', '"')

    config.write(orders="")
    with ListeningRelay("--config", config.path) as relay:
        relay.wait_until_leading()
        assert failure().endswith(" 0")
        assert cause in config.reload(relay, 'log_level = "error"', added="", orders=lines)
        relay.wait_for(lambda: failure().endswith(" 1"), "the metric")
        assert cause in failure()
        database.publish([Event("orders")])
        relay.wait_for(lambda: config.arrived("orders"), "the old settings to deliver")
        assert "1 unchanged" in config.reload(relay, orders="")
        relay.wait_for(lambda: failure().endswith(" 0"), "the metric")
        assert (terms_of(relay, "orders"), config.arrived("added")) == (1, [])


@only_sqlite
def test_a_setting_of_the_process_is_named_as_needing_a_restart(config):
    config.write(orders="")
    with Relay("--config", config.path) as relay:
        relay.wait_until_leading()
        assert "1 unchanged" in config.reload(relay, 'stall_timeout = "5m"', orders="")
        assert "take a restart" in relay.log()


@only_sqlite
def test_a_confirmation_does_not_outlive_the_settings_that_it_was_shown_under(database, config):
    database.publish([Event("orders", headers={"payload": "forged"})])
    config.write(orders="")
    with ListeningRelay("--config", config.path, env=WITH_TOKEN) as relay:
        relay.wait_for(lambda: database.has_counts("orders", dead=1), "the event to die")
        shown = relay.request("POST", "/api/v1/discard", token=TOKEN, all="true", dry_run="true").json()
        config.reload(relay, orders="max_rate = 5")
        relay.wait_for(lambda: terms_of(relay, "orders") == 2, "the restart")
        assert relay.request("POST", "/api/v1/discard", token=TOKEN, confirm=shown["confirm"]).status >= 400
    assert database.has_counts("orders", dead=1)


@only_sqlite
def test_the_soft_limit_on_open_files_is_raised_and_check_warns_of_the_hard_one(tmp_path, config):
    outboxes = [SqliteOutbox(tmp_path / f"{n}.db").init() for n in range(20)]
    for outbox in outboxes:
        outbox.publish([Event("orders")])
    config.write(**{f"p{n}": f'db = "{outbox.url}"' for n, outbox in enumerate(outboxes)})

    def limited(hard, *command):
        return subprocess.run(
            [OUTFERRY, *command, "--config", config.path],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard)),
            capture_output=True,
            text=True,
            timeout=120,
        )

    assert "the hard limit is 100" in limited(100, "check").stdout
    assert "open files" not in limited(500, "check").stdout
    done = limited(400, "run", "--once")
    assert done.returncode == 0 and "open files" not in done.stderr, done.stderr
