"""A broken pipeline shows as broken, with its cause, and the operator's commands go on for the others."""

import copy

import pytest

from harness.admin import listening_to_all
from harness.cdc import DebeziumOutbox
from harness.outbox import Event, numbered
from harness.releases import first_release_roles
from harness.table import MINIMAL, Table, minimal_row

SET_SOURCE = "UPDATE {}pipelines SET source = '%s' WHERE name = 'broken'"
DAMAGE = {
    "dropped table": ("DROP TABLE outbox", "outbox"),
    "source is no JSON": (SET_SOURCE % "[[", "damaged"),
    "source has other types": (SET_SOURCE % '{{"table": 1}}', "damaged"),
    "source is huge": (SET_SOURCE % ('{{"table": "' + "x" * 300_000 + '"}}'), "damaged"),
    "unknown role": (SET_SOURCE % '{{"table": "outbox", "columns.later": "x"}}', "later"),
    "unknown mode": (SET_SOURCE % '{{"mode": "later"}}', "mode"),
    "position": ("UPDATE {}leases SET position = 'later 1' WHERE pipeline = 'broken'", "position"),
    "no lease": ("DELETE FROM {}leases WHERE pipeline = 'broken'", "position"),
}


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def outbox(request):
    """The pipeline `broken` reads a user's table, and `default` the managed one. Each has a dead event."""
    outbox = request.getfixturevalue(request.param)
    own = Table(copy.copy(outbox), MINIMAL)
    own.add(minimal_row(topic=""))
    own.outbox.run_once("stdout:", "--pipeline", "broken", expect=3)
    outbox.publish([Event("")])
    outbox.run_once("stdout:", expect=3)
    outbox.publish(numbered("orders", 2))
    return outbox


def assert_only_one_is_broken(outbox, cause):
    broken = outbox.status("broken")
    assert (broken["state"], broken["pending"], broken["dead"]) == ("broken", None, 1)
    assert cause in broken["problem"]
    assert outbox.status()["state"] == "stopped" and outbox.has_counts(pending=2, dead=1)
    rows = outbox.command("pipeline", "list").stdout.splitlines()
    assert rows[1].split()[:3] == ["broken", "broken", "?"] and cause in rows[-1]
    assert "is broken" in outbox.command("status", "--max-age", "1h", expect=1).stderr
    assert len(outbox.dead()) == 2


@pytest.mark.parametrize("damage", DAMAGE)
def test_commands_go_on_beside_a_broken_pipeline_which_can_be_removed(outbox, damage):
    statement, cause = DAMAGE[damage]
    outbox.sql(statement.format(outbox.tables))
    assert_only_one_is_broken(outbox, cause)
    outbox.command("dead", "discard", "--pipeline", "default", "--all")
    outbox.command("replay", "--since", "1h", "--dry-run")
    outbox.command("pipeline", "remove", "broken", "--force")
    assert outbox.status("broken") == {}
    outbox.command("status", "--max-age", "1h")


@pytest.mark.parametrize("outbox", ["postgres", "mysql"], indirect=True)
def test_a_table_that_the_operator_may_not_read_breaks_only_its_pipeline(outbox):
    _, operator = first_release_roles(outbox)
    assert_only_one_is_broken(operator, "outbox")


def test_damaged_settings_are_refused_by_check_with_the_fix(sqlite):
    sqlite.run_once("stdout:")
    sqlite.sql("UPDATE outferry_pipelines SET source = '['")
    assert "pipeline remove default" in sqlite.command("check", "--to", "stdout:", expect=2).stdout


@pytest.mark.parametrize("position", ["cdc damaged", "damaged"])
def test_removing_a_pipeline_with_a_damaged_position_drops_its_slot_alone(cdc, position):
    [kept] = cdc.slots()
    cdc.started("--pipeline", "default-2")
    cdc.sql("UPDATE outferry.leases SET position = %s WHERE pipeline = 'default-2'", position)
    assert (cdc.status("default-2")["state"], cdc.status()["state"]) == ("broken", "stopped")
    cdc.command("pipeline", "remove", "default-2")
    assert cdc.slots() == [kept]


@pytest.mark.parametrize(
    "damage",
    ["DROP TABLE outbox", "UPDATE outferry.leases SET position = 'damaged'"],
    ids=["table", "position"],
)
def test_a_pipeline_that_reads_a_users_table_from_the_log_shows_its_damage(postgres_server, damage):
    with DebeziumOutbox.on(postgres_server) as outbox:
        outbox.create().started().sql(damage)
        assert outbox.status()["state"] == "broken"
        outbox.command("pipeline", "remove", "default")
        assert outbox.slots() == []


def test_the_metrics_and_the_api_show_which_pipeline_is_broken(polled, tmp_path):
    pipelines = {name: (polled.url, f"file:{tmp_path}/{name}") for name in ("broken", "sound")}
    with listening_to_all(tmp_path, pipelines) as relay:
        relay.wait_for_metrics("broken", broken=0, leader=1)
        polled.sql(f"UPDATE {polled.tables}leases SET position = 'x', epoch = 99 WHERE pipeline = 'broken'")
        metrics = relay.wait_for_metrics("broken", broken=1, ready=0, sample_stale=1, dead_events=0)
        assert "pending_events" not in metrics
        relay.wait_for_metrics("sound", broken=0, ready=1, pending_events=0)
        broken, sound = relay.get("pipelines")["pipelines"]
        assert (broken["state"], broken["status"]["state"], sound["state"]) == ("broken", "broken", "running")
        assert "position" in broken["problem"]

        polled.sql(f"UPDATE {polled.tables}leases SET position = '' WHERE pipeline = 'broken'")
        relay.wait_for_metrics("broken", broken=0, sample_stale=0)
