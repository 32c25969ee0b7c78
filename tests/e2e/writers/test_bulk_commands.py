"""Commands on many parked events write a range at a time, and miss none."""

import pytest

COUNT = 9000


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def littered(request):
    """Parked rows whose ordinals have gaps. A third of them are held, and the others dead."""
    outbox = request.getfixturevalue(request.param)
    outbox.run_once("stdout:")
    numbers = "WITH RECURSIVE digits (d) AS (SELECT 0 UNION ALL SELECT d + 1 FROM digits WHERE d < 99)"
    outbox.sql(
        f"INSERT INTO {outbox.tables}parked (pipeline, shard, ordinal, lane, state, attempts, last_error,"
        " next_try_us, parked_us, resend, seq, row_id, bytes, oversize, id, topic, type, content_type,"
        f" created_us, headers) {numbers} SELECT 'default', 0, n * 7, n,"
        " CASE WHEN n % 3 = 0 THEN 'held' ELSE 'dead' END,"
        " 0, '', 0, 0, 0, n, '', 0, 0, 'id', 't', '', '', 0, ''"
        f" FROM (SELECT a.d * 100 + b.d + 1 AS n FROM digits a, digits b) numbers WHERE n <= {COUNT}"
    )
    return outbox


def test_every_chosen_event_gets_its_intent_and_no_other(littered):
    dead = [n * 7 for n in range(1, COUNT + 1) if n % 3]
    for action in ("retry", "discard"):
        littered.command("dead", action, "--all")
        stored = f"SELECT ordinal FROM {littered.tables}intents WHERE action = '{action}' ORDER BY ordinal"
        assert [ordinal for (ordinal,) in littered.sql(stored)] == dead


def test_a_pipeline_loses_its_parked_events_only_by_force(littered):
    count = f"SELECT count(*) FROM {littered.tables}parked"
    assert f"has {COUNT} parked events" in littered.command("pipeline", "remove", "default", expect=1).stderr
    assert littered.sql(count) == [(COUNT,)]
    littered.command("pipeline", "remove", "default", "--force")
    assert littered.sql(count) == [(0,)]
