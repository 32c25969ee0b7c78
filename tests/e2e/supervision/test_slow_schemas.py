"""A schema check has a deadline whatever the keyword, and slow checks hold up only their own keys."""

import json
import random

import pytest

from harness.outbox import Event, numbered

CODES = [f"C{n}" for n in range(8000)]
BRANCH = {"items": {"$ref": "#"}, "type": "array"}
TREE = {"anyOf": [BRANCH, BRANCH]}
DEEP = b"[" * 60 + b"1" + b"]" * 60


@pytest.fixture
def checking(tmp_path):
    def arguments(schema):
        (tmp_path / "schema.json").write_text(json.dumps(schema))
        return "--schema", f"checked={tmp_path}/schema.json"

    return arguments


def checked(stream, key, value):
    return Event(
        stream.topic, key, value if isinstance(value, bytes) else json.dumps(value).encode(), "checked"
    )


@pytest.mark.parametrize(
    "codes",
    [{"enum": CODES}, {"oneOf": [{"const": code, "title": code} for code in CODES]}],
    ids=["enum", "oneOf"],
)
def test_a_long_code_list_is_checked_in_time(sqlite, stream, checking, codes):
    good, bad = sqlite.publish(
        [checked(stream, "a", ["C7999"] * 20_000), checked(stream, "b", ["C1", "C8000"])]
    )
    sqlite.run_once(stream.url, *checking({"items": codes}), expect=3)
    assert stream.ids() == [good.id]
    [dead] = sqlite.dead()
    assert dead["id"] == bad.id and "at /1" in dead["last_error"]


SLOW = {
    "const": ({"contains": {"anyOf": [{"const": [n]} for n in range(8000)]}}, lambda: [[-1]] * 20_000),
    "required": (
        {"items": {"not": {"anyOf": [{"required": [code]} for code in CODES]}}},
        lambda: [{}] * 50_000,
    ),
    "uniqueItems": ({"allOf": [{"uniqueItems": True}] * 2000}, lambda: list(range(50_000))),
    "maxLength": ({"allOf": [{"maxLength": 10**8}] * 8000}, lambda: "x" * 4_000_000),
    "pattern": ({"pattern": "a[ab]{900}c"}, lambda: "".join(random.Random(1).choices("ab", k=2_000_000))),
}


@pytest.mark.parametrize("keyword", SLOW)
def test_no_keyword_escapes_the_deadline(sqlite, stream, checking, keyword):
    schema, value = SLOW[keyword]
    sqlite.publish([checked(stream, "a", value())])
    sqlite.run_once(stream.url, *checking(schema), "--stall-timeout", "90s", expect=3)
    assert "takes too long" in sqlite.dead()[0]["last_error"]


def test_other_keys_and_a_stop_do_not_wait_for_a_run_of_slow_events(sqlite, stream, checking):
    slow = sqlite.publish([checked(stream, f"slow-{n}", DEEP + b" " * (10_000 + n)) for n in range(500)])
    good = sqlite.publish([checked(stream, "good", [[]]), *numbered(stream.topic, 10)])
    with sqlite.relay(stream.url, *checking(TREE), "--lease", "2s") as relay:
        stream.wait_for(relay, good)
        relay.wait_for(sqlite.dead, "a slow event to be dead")
        relay.stop()
        assert relay.log().count("leading") == 1
    status = sqlite.status()
    assert status["retrying"] > status["dead"] and status["retrying"] + status["dead"] == len(slow)


@pytest.mark.parametrize("ordering", ["strict", "pipelined"])
def test_a_slow_valid_event_is_delivered_in_its_place(sqlite, stream, checking, ordering):
    # Both alternatives are tried at each level, and the padding earns the time for that.
    schema = {"oneOf": [BRANCH, BRANCH | {"minItems": 2}]}
    slow = b"[" * 12 + b"]" * 12 + b" " * 200_000
    sqlite.publish([checked(stream, "dead", DEEP)])
    events = sqlite.publish(
        [checked(stream, "a", payload) for payload in (b"[]", slow, b"[]", slow + b" ", b"[]")]
    )
    sqlite.run_once(stream.url, *checking(schema), "--ordering", ordering, expect=3)
    assert stream.ids() == [event.id for event in events]


def test_a_schema_that_would_exhaust_the_stack_or_the_memory_is_refused(sqlite, checking):
    chain = {str(n): {"items": {"$ref": f"#/$defs/{n + 1}"}} for n in range(20_000)} | {"20000": {}}
    patterns = [{"pattern": f"\\pL{{100}}{n}"} for n in range(20_000)]
    for schema, complaint in (
        ({"$ref": "#/$defs/0", "$defs": chain}, "deep"),
        ({"allOf": patterns}, "too large"),
    ):
        assert complaint in sqlite.run_once("stdout:", *checking(schema), expect=2).stderr
