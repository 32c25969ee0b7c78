"""Finding what broke: the summary, selectors, pages and conditions."""

import subprocess
import uuid

import pytest

from harness.brokers.webhook import Answer
from harness.history import backdate, ids_of
from harness.incident import doomed, kill
from harness.outbox import Event
from harness.relay import OUTFERRY, outferry


def test_errors_that_differ_only_in_an_id_are_one_group(database, endpoint):
    same = [
        [f"order {uuid.uuid4()} is unknown" for _ in range(3)]
        + ["order ORD-17 is unknown", "order 4 is unknown"],
        [f"no account for user{n}@example.com at 2030-01-0{n}T10:00" for n in range(1, 4)],
        ['{"code": 4001, "request": "a1"}', '{"code": 4001, "request": "b22"}'],
        ['{"code": 4002, "request": "c3"}'],
        ["upstream said 502 Bad Gateway"],
        ["upstream said 504 Bad Gateway"],
        ["E100 for line 3", "E100 for line 4"],
        ["E200 for line 3"],
    ]
    events = [
        doomed(error, f"k{n}{m}", type="paid")
        for n, errors in enumerate(same)
        for m, error in enumerate(errors)
    ]
    others = [doomed("E100 for line 3", topic="audit", type="paid"), doomed("E100 for line 3", type="made")]
    kill(database, endpoint, [*events, *others, Event("orders", "k00", type="shipped")])

    summary = database.json("dead", "summary")
    groups = summary["groups"]
    assert summary["total"] == len(events) + 3
    assert [(group["state"], group["count"]) for group in groups] == [
        *(("dead", count) for count in sorted([*map(len, same), 1, 1], reverse=True)),
        ("held", 1),
    ]
    assert groups[0]["error"].endswith("order * is unknown") and "413" in groups[0]["error"]
    assert groups[0]["example"]["id"] == events[0].id
    assert groups[0]["first_created_at"] <= groups[0]["last_created_at"]
    assert [event["id"] for event in database.dead("--group", groups[0]["group"])] == ids_of(events[:5])
    assert (
        f"dead retry --pipeline default --group {groups[0]['group']}"
        in database.command("dead", "summary").stdout
    )


def test_selectors_combine_and_repeats_of_one_add_up(database, endpoint):
    endpoint_errors = ["Währung ungültig 💥", "100% wrong_", "other", "Other"]
    events = [
        doomed(error, key, topic, type)
        for error, key, topic, type in zip(
            endpoint_errors,
            ["a,b", "ORD-011", "ORD-012", "ord-013"],
            ["shop.a", "shop.b", "Shop.c", "audit"],
            ["x", "y", "y", None],
            strict=True,
        )
    ]
    database.publish(events)
    backdate(database, events[:1])
    kill(database, endpoint, [])

    def chosen(*selectors):
        listed = database.json("dead", "list", *selectors)
        numbers = [ids_of(events).index(event["id"]) for event in listed["events"]]
        assert listed["total"] == len(numbers) == database.json("dead", "summary", *selectors)["total"]
        assert database.json("dead", "discard", "--dry-run", *selectors)["events"] == len(numbers)
        return numbers

    assert chosen("--key", "a,b", "--key", "ORD-012") == [0, 2]
    assert chosen("--topic", "shop.*") == [0, 1]
    assert chosen("--topic", "?hop.[bc],none", "--topic", "audit") == [1, 2, 3]
    assert chosen("--type", "y", "--topic", "shop.b") == [1]
    assert chosen("--key-pattern", "ORD-01*") == chosen("--key-pattern", "O*1?") == [1, 2]
    assert chosen("--error", "ungültig 💥") == [0]
    assert chosen("--error", "%", "--error", "Other") == chosen("--error", "g_", "--error", "Ot") == [1, 3]
    assert chosen("--until", "2021-01-01") == [0]
    assert chosen("--id", f"{events[0].id},{events[1].id}", "--id", events[3].id) == [0, 1, 3]
    assert chosen("--since", "1h") == [1, 2, 3]
    assert database.dead(events[0].id)[0]["last_error"].endswith("Währung ungültig 💥")
    assert "--key-pattern" in database.command("dead", "list", "--key", "ORD-01*").stderr


def test_an_error_that_the_first_release_stored_is_shown_and_found_as_text(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed()])
    sqlite.sql("UPDATE outferry_parked SET last_error = ?", r"W\xc3\xa4hrung\x0a\xff \x")
    assert [event["last_error"] for event in sqlite.dead("--error", "Währung")] == [r"Währung\x0a\xff \x"]


def test_pages_cover_every_pipeline_once(database, endpoint):
    events = kill(database, endpoint, [doomed(key=str(n)) for n in range(7)], "--shards", 2)
    kill(database, endpoint, [], "--pipeline", "audit")
    seen, after = [], ()
    while True:
        page = database.json("dead", "list", "--limit", 3, *after)
        seen += [(event["pipeline"], event["id"]) for event in page["events"]]
        if not page["next"]:
            break
        after = ("--after", page["next"])
    assert sorted(seen) == sorted((name, event.id) for name in ("audit", "default") for event in events)
    assert "--after audit/0/3" in database.command("dead", "list", "--limit", 3).stderr
    assert len(database.dead("--pipeline", "audit", "--pipeline", "default")) == 14


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("replay", "--pipeline", "a", "--pipeline", "b"), "--pipeline is given twice"),
        (("dead", "list", "--since", "1h", "--since", "2h"), "--since is given twice"),
        (("run", "--to", "stdout:", "--header", "a=1", "--header", "a=2"), '"a" two values'),
        (("erase", "--key", "a", "--key", "b"), "--key is given twice"),
        (("dead", "discard", "--error", ""), "is empty"),
        (("dead", "discard", "--type", ""), "is empty"),
        (("dead", "discard", "--state", "held"), "choose the events"),
        (("dead", "retry", "--state", "held", "--all"), "cannot be retried ahead"),
        (("status", "--dry-run"), '"--dry-run"; --help lists'),
        (("status", "--max-ded"), 'the nearest is "--max-dead"'),
    ],
)
def test_an_unclear_command_is_refused(sqlite, arguments, cause):
    assert cause in sqlite.command(*arguments, expect=2).stderr


def test_a_reader_that_leaves_early_is_no_error(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed("x" * 150) for _ in range(1000)])
    command = f"set -o pipefail; {OUTFERRY} dead list --db {sqlite.url} | head -n 1"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.split()[3]) == (0, "", "TYPE")


def test_status_names_trouble_and_the_next_command(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed(key="a"), Event("orders", "a")])
    backdate(sqlite, sqlite.publish([Event("orders", "b")]))
    endpoint.respond = lambda _: Answer(500)
    with sqlite.relay(endpoint.url(), "--retry-backoff", "5ms") as relay:
        relay.wait_for(lambda: sqlite.has_counts(dead=1, held=1, retrying=1), "all three states")
        status = sqlite.status()
    assert status["state"] == "running"
    assert [each["name"] for each in status["conditions"]] == ["dead", "retrying", "held"]
    for condition in status["conditions"]:
        assert condition["command"] in sqlite.command("status").stdout
        assert "orders" in outferry(*condition["command"].split()[1:], env={"OUTFERRY_DB": sqlite.url}).stdout
    sqlite.command("status", "--max-dead", 1)
    assert "1 in pipeline default" in sqlite.command("status", "--max-dead", 0, expect=1).stderr
