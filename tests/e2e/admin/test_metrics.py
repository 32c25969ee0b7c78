import json
import subprocess
import threading
import time
from datetime import datetime

import pytest

from harness.admin import listening, listening_to_all
from harness.brokers.webhook import POISON, Answer, Endpoint
from harness.cdc import DebeziumOutbox
from harness.outbox import Event, numbered
from harness.process import free_port, program
from harness.proxy import Proxy
from harness.relay import outferry


def test_metrics_follow_an_outage_and_the_recovery(outbox, endpoint):
    with listening(outbox, endpoint.url()) as relay:
        relay.wait_for_metrics(leader=1, has_leader=1, pending_events=0, oldest_pending_age_seconds=0)
        assert "sink_up" not in relay.metrics()

        endpoint.stop()
        began = time.monotonic()
        outbox.publish(numbered("orders", 40))
        down = relay.wait_for_metrics(pending_events=40, sink_up=0, published_events_total=0, ready=0)
        assert down["failures_total:unavailable"] > 0
        assert down["sample_stale"] == down["dead_events"] == down["retrying_events"] == 0
        age = "oldest_pending_age_seconds"
        relay.wait_for(lambda: relay.metrics()[age] > down[age] + 0.3, "the oldest event to age")
        assert relay.request("GET", "/readyz").status == 503
        assert relay.health()["state"] == "sink_unavailable"

        endpoint.start()
        up = relay.wait_for_metrics(pending_events=0, sink_up=1, published_events_total=40, ready=1)
        assert up[age] == 0
        assert up["delivery_latency_seconds_count"] == up["delivery_latency_seconds_bucket:+Inf"] == 40
        assert up["delivery_latency_seconds_bucket:0.25"] == 0
        assert 0.3 < up["delivery_latency_seconds_sum"] / 40 < time.monotonic() - began + 1
        assert relay.request("GET", "/readyz").status == 200
        relay.stop()


def test_metrics_count_parked_events_and_pass_promtool(sqlite, endpoint):
    answers = {POISON: 413, b"500": 500}
    endpoint.respond = lambda request: Answer(answers.get(request.body, 204))
    sqlite.publish([Event("t", "a", POISON), Event("t", "a"), Event("t", "a"), Event("t", "b", b"500")])
    with listening(sqlite, endpoint.url(), "--max-attempts", 1000) as relay:
        metrics = relay.wait_for_metrics(dead_events=1, held_events=2, retrying_events=1, pending_events=0)
        assert metrics["failures_total:rejected"] == metrics["deaths_total"] == 1
        assert metrics["failures_total:failed"] > 0
        assert metrics["oldest_retrying_age_seconds"] > 0

        scrape = relay.request("GET", "/metrics")
        assert scrape.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        subprocess.run([program("promtool"), "check", "metrics"], input=scrape.text, text=True, check=True)


def test_a_standby_is_ready_and_reports_the_backlog_but_not_leadership(sqlite, endpoint):
    endpoint.stop()
    sqlite.publish(numbered("orders", 5))
    with listening(sqlite, endpoint.url()) as leader:
        leader.wait_until_leading()
        with listening(sqlite, endpoint.url()) as standby:
            standby.wait_for_metrics(leader=0, has_leader=1, pending_events=5, ready=1)
            assert standby.health()["state"] == "standby"
            leader.stop()
            standby.wait_for_metrics(leader=1, sink_up=0)


def test_a_standby_repeats_the_cause_that_a_stalled_leader_gives(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(503, body=b"out of order")
    sqlite.publish(numbered("orders", 1))
    with listening(sqlite, endpoint.url(), "--lease", "3s") as leader:
        leader.wait_until_leading()
        # The standby reaches no sink, so it does not take the lease that the leader offers.
        with listening(sqlite, f"http://127.0.0.1:{free_port()}", "--stall-timeout", "200ms") as standby:
            standby.wait_for(lambda: "out of order" in (standby.health()["problem"] or ""), "the cause")
            assert standby.health()["state"] == "stalled"


def test_shards_add_up_to_one_pipeline(sqlite, endpoint):
    sqlite.publish(numbered("orders", 60, keys=20))
    with listening(sqlite, endpoint.url(), "--shards", 3) as relay:
        relay.wait_for_metrics(leader=1, led_shards=3, published_events_total=60, pending_events=0)


@pytest.mark.parametrize("fault", ["refusing", "silent"])
def test_figures_are_kept_and_marked_stale_while_the_database_is_away(postgres, endpoint, fault):
    endpoint.stop()
    postgres.publish(numbered("orders", 7))
    with (
        Proxy(postgres.server.port) as proxy,
        listening(postgres.through(proxy.port), endpoint.url()) as relay,
    ):
        relay.wait_for_metrics(pending_events=7, sample_stale=0)
        proxy.refusing = True
        proxy.cut() if fault == "refusing" else proxy.blackhole()
        relay.wait_for_metrics(pending_events=7, sample_stale=1, ready=0)
        relay.wait_for(lambda: relay.metrics()["sample_age_seconds"] > 0.5, "the sample to age")
        assert relay.health()["state"] == "database_unavailable"

        postgres.publish(numbered("orders", 2))
        proxy.refusing = False
        proxy.cut()
        relay.wait_for_metrics(pending_events=9, sample_stale=0)


def test_events_that_wait_only_in_the_log_still_show_as_a_stall(postgres_server, endpoint):
    with DebeziumOutbox.on(postgres_server).create().started() as outbox:
        endpoint.stop()
        [event, *_] = outbox.publish_and_delete(numbered("orders", 5))
        with listening(outbox, endpoint.url(), "--stall-timeout", "300ms") as relay:
            stalled = relay.wait_for_metrics(pending_events=5, pending_is_estimate=1, stalled=1)
            assert stalled["oldest_pending_age_seconds"] >= 0.3
            outbox.write_elsewhere(4)
            relay.wait_for(lambda: relay.metrics()["slot_lag_bytes"] > 4 << 20, "the lag to grow")
            assert relay.metrics()["slot_retained_wal_bytes"] > 4 << 20
            assert relay.get("search", q=event.id) == {"events": [], "complete": False, "next_cursor": None}
            assert "/readyz" in outbox.command("status", "--max-age", "1h", expect=2).stderr

            endpoint.start()
            relay.wait_for_metrics(published_events_total=5, pending_events=0, stalled=0)
            relay.wait_for(lambda: relay.metrics()["slot_lag_bytes"] < 4 << 20, "the lag to shrink")


def test_scrapes_cause_no_queries(sqlite, endpoint):
    with listening(sqlite, endpoint.url(), "--sample-interval", "1h") as relay:
        relay.wait_for_metrics(samples_total=1)
        assert {relay.metrics()["samples_total"] for _ in range(20)} == {1}


def test_a_backlog_beyond_a_million_is_estimated(sqlite, endpoint):
    endpoint.stop()
    sqlite.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000500)"
        " INSERT INTO outferry_events (id, topic, created_at) SELECT i, 't', '2024-01-01T00:00:00Z' FROM n"
    )
    with listening(sqlite, endpoint.url()) as relay:
        relay.wait_for_metrics(pending_events=1_000_500, pending_is_estimate=1)

        newest = relay.get("search", q="7")
        assert (newest["events"], newest["complete"]) == ([], False)
        older = relay.get("search", q="7", cursor=newest["next_cursor"])
        assert ([event["place"] for event in older["events"]], older["complete"]) == (["pending"], True)
        for last_or_first in ("500", "501"):
            pages = [
                relay.get("search", q=last_or_first, **at) for at in ({}, {"cursor": newest["next_cursor"]})
            ]
            assert sum(len(page["events"]) for page in pages) == 1


def test_health_shows_a_pipeline_stalled_by_a_sink_that_never_answers(sqlite, endpoint, tmp_path):
    answering = threading.Event()
    with (
        Endpoint(lambda _: answering.wait(60) and Answer()) as hung,
        listening_to_all(
            tmp_path,
            {"hung": (sqlite.url, hung.url()), "fine": (sqlite.url, endpoint.url())},
            "--stall-timeout",
            "2s",
        ) as relay,
    ):
        sqlite.publish(numbered("orders", 3))
        relay.wait_for_metrics("fine", published_events_total=3, pending_events=0, stalled=0)
        relay.wait_for_state("stalled", "hung")
        assert relay.metrics("hung")["stalled"] == 1

        readiness = relay.request("GET", "/readyz")
        assert readiness.status == 503
        assert readiness.json()["pipelines"] == [
            {"name": "hung", "state": "stalled", "ready": False, "problem": "the sink has not answered"},
            {"name": "fine", "state": "running", "ready": True, "problem": None},
        ]
        assert relay.request("GET", "/readyz", pipeline="fine").status == 200
        assert relay.request("GET", "/healthz").status == 200

        answering.set()
        relay.wait_for_state("running", "hung")


def test_a_pipeline_that_cannot_start_says_why_and_exports_no_false_zero(sqlite, endpoint, tmp_path):
    missing = (f"sqlite:{tmp_path}/missing.db", endpoint.url())
    with listening_to_all(tmp_path, {"lost": missing, "fine": (sqlite.url, endpoint.url())}) as relay:
        relay.wait_for_state("blocked", "lost")
        assert "missing.db does not exist" in relay.health("lost")["problem"]
        assert "pending_events" not in relay.wait_for_metrics("lost", sample_stale=1, ready=0)
        relay.wait_for_state("running", "fine")


def test_a_sink_that_fails_everything_is_a_stall_but_a_pause_is_not(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(500, body=b"out of order")
    sqlite.publish(numbered("orders", 3))
    with listening(sqlite, endpoint.url(), "--stall-timeout", "500ms") as relay:
        relay.wait_for_state("stalled")
        relay.wait_for(lambda: "out of order" in relay.health()["problem"], "the cause")
        sqlite.command("pipeline", "pause", "default")
        relay.wait_for_metrics(paused=1, stalled=0, ready=1)


def test_json_logs_are_one_object_a_line_and_do_not_flood_in_an_outage(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(503, body=f'"down"\n{request.id}'.encode())
    sqlite.publish(numbered("orders", 100, keys=100))
    with listening(sqlite, endpoint.url(), "--log-format", "json", "--outage-backoff", "1ms") as relay:
        relay.wait_for(lambda: relay.metrics()["failures_total:unavailable"] > 200, "many failures")
        relay.stop()
        lines = [json.loads(line) for line in relay.log().splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    outages = [line for line in lines if '"down"' in line["message"]]
    assert {(line["level"], line["pipeline"]) for line in outages} == {("warning", "default")}
    assert len(lines) < 20


def test_the_error_that_ends_a_relay_is_json_too(tmp_path):
    arguments = ("--db", f"sqlite:{tmp_path}/none.db", "--to", "stdout:", "--log-format", "json")
    line = json.loads(outferry("run", *arguments, expect=2).stderr)
    assert line["level"] == "error"
    assert "does not exist" in line["message"]


def test_max_age_fails_for_an_old_pending_event(outbox, endpoint):
    outbox.run_once(endpoint.url())
    outbox.command("status", "--max-age", "0")

    outbox.publish(numbered("orders", 1))
    outbox.command("status", "--max-age", "1h")
    late = outbox.command("status", "--json", "--max-age", "1ms", expect=1)
    assert "pipeline default" in late.stderr
    assert json.loads(late.stdout)["pipelines"][0]["pending"] == 1


def test_max_age_fails_with_no_pipeline(sqlite):
    assert "no pipeline" in sqlite.command("status", "--max-age", "1h", expect=1).stderr


def test_max_age_counts_retrying_events(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(500)
    sqlite.publish(numbered("orders", 1))
    with listening(sqlite, endpoint.url()) as relay:
        relay.wait_for_metrics(pending_events=0, retrying_events=1)
        sqlite.command("status", "--max-age", "1h")
        sqlite.command("status", "--max-age", "1ms", expect=1)
    assert "--max-age" in sqlite.command("status", "--max-age", "soon", expect=2).stderr


def test_once_exits_while_listening(sqlite, endpoint):
    sqlite.publish(numbered("orders", 5))
    sqlite.run_once(endpoint.url(), "--listen", f"localhost:{free_port()}")
    assert endpoint.count("orders") == 5
