"""An incident in the console, in Chromium. Set SCREENSHOTS to a folder to keep pictures of it."""

import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.admin import listening, listening_to_all
from harness.brokers.webhook import Answer
from harness.console import find, press, row_of, unlock
from harness.incident import delivered_ids, doomed, kill, refuse_doomed
from harness.outbox import Event
from harness.proxy import Proxy


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


@pytest.fixture
def relay(sqlite, endpoint):
    endpoint.respond = refuse_doomed
    with listening(sqlite, endpoint.url()) as running:
        yield running


def open_with(page, relay, outbox, events):
    """Publishes the events, and opens an unlocked console once the doomed ones are dead."""
    outbox.publish(events)
    dead = len({event.key or event.id for event in events if event.payload.startswith(b"bad")})
    page.goto(relay.url)
    expect(page.locator("#dead")).to_have_text(f"{dead:,}")
    unlock(page)
    return events


def test_it_opens_on_the_worst_pipeline_and_leads_from_a_group_to_an_action(
    page, sqlite, postgres, endpoint, tmp_path
):
    refunds = [doomed(f"no order {1000 + n}", f"ORD-{n}", type="order.refunded") for n in range(120)]
    other = doomed("Währung ungültig 💥", "INV-7", topic="invoices", type="invoice.sent")
    kill(postgres, endpoint, [*refunds, other, Event("orders", "ORD-1")], "--pipeline", "billing")
    routes = {"analytics": (sqlite.url, endpoint.url()), "billing": (postgres.url, endpoint.url())}
    with listening_to_all(tmp_path, routes) as relay:
        relay.wait_for_metrics("billing", dead_events=121)
        page.goto(relay.url)
        expect(page.locator("#name")).to_have_text("billing")
        expect(page.locator("#state")).to_have_text("Dead events")
        expect(page.locator("#conditions")).to_contain_text("outferry dead summary")
        expect(page.locator("#time-to-drain")).to_have_text("Some stuck")
        expect(page.locator("#groups tbody tr")).to_contain_text(["no order", "Währung ungültig 💥"])
        unlock(page)
        page.get_by_role("link", name="1 event", exact=True).click()
        expect(page.locator("#parked-list tbody tr")).to_have_count(1)
        screenshot(page, "groups")

        page.get_by_role("link", name="120 events").click()
        endpoint.respond = lambda _: Answer()
        expect(page.locator("#parked-list tbody tr")).to_have_count(50)
        press(page, "Retry these")
        expect(page.locator("#confirm-title")).to_have_text("Retry 120 events?")
        press(page.locator("#confirm"), "Retry")
        expect(page.locator("#dead")).to_have_text("1")
        expect(page.locator("#action-list tbody tr")).to_contain_text([re.compile("retry.*120")])
        assert other.id not in delivered_ids(endpoint)

        page.goto(f"{relay.url}/#Billing")
        expect(page.locator("#missing")).to_contain_text("no such pipeline")
        expect(page.get_by_role("button", name="Pause")).to_be_hidden()


def test_a_confirmation_takes_only_the_events_that_it_counted(page, relay, sqlite):
    open_with(page, relay, sqlite, [doomed() for _ in range(3)])
    press(page, "Discard all")
    expect(page.locator("#confirm-title")).to_have_text("Discard 3 events?")
    later = sqlite.publish([doomed(), doomed()])
    expect(page.locator("#dead")).to_have_text("5")
    press(page, "Discard for good")
    expect(page.locator("#dead")).to_have_text("2")
    assert {event["id"] for event in relay.get("parked")["events"]} == {event.id for event in later}


def test_of_two_events_with_one_id_a_row_shows_and_discards_its_own(page, relay, sqlite):
    open_with(page, relay, sqlite, [doomed("first", "a", id="twin"), doomed("second", "b", id="twin")])
    press(page.locator("#parked-list tr", has_text="second"), "twin")
    expect(page.locator(".payload pre")).to_have_text("bad: second")
    press(page.locator("#event"), "Discard")
    press(page, "Discard for good")
    expect(page.locator("#parked-list tbody tr")).to_contain_text(["first"])
    expect(page.locator("#dead")).to_have_text("1")


def test_a_double_click_acts_once(page, relay, sqlite, endpoint):
    first, _ = open_with(page, relay, sqlite, [doomed(), doomed()])
    endpoint.respond = lambda _: Answer()
    row_of(page, first).get_by_role("button", name="Retry").dblclick(delay=150)
    expect(page.locator("#dead")).to_have_text("1")
    page.get_by_role("button", name="Pause").dblclick(delay=150)
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert [action["action"] for action in relay.get("actions")["actions"]] == ["pause", "retry"]


def test_an_action_without_an_answer_is_not_called_failed(page, relay, sqlite):
    open_with(page, relay, sqlite, [doomed()])
    press(page, "Discard all")
    expect(page.locator("#confirm-title")).to_have_text("Discard 1 event?")
    relay.process.send_signal(signal.SIGSTOP)
    try:
        press(page, "Discard for good")
        expect(page.locator("#toast")).to_contain_text("it may still be applied")
    finally:
        relay.process.send_signal(signal.SIGCONT)
    expect(page.locator("#toast")).to_contain_text("Queued the discard of 1 event")


def test_every_view_survives_reload_and_back(page, relay, sqlite):
    last = open_with(page, relay, sqlite, [doomed(key=f"k{n}") for n in range(120)])[-1]
    for page_start in ("k50", "k100"):
        page.get_by_role("link", name="Next page").click()
        expect(page.locator("#parked-list tbody tr").first).to_contain_text(page_start)
    press(page, last.id)
    find(page, "k7")
    page.reload()
    expect(page.locator("#search-results .pill")).to_have_text("Dead")
    expect(page.locator(".facts")).to_contain_text(last.id)
    expect(page.locator("#parked-list tbody tr")).to_have_count(20)
    page.go_back()
    expect(page.locator("#search")).to_be_hidden()
    page.go_back()
    expect(page.locator("#event")).to_be_hidden()
    press(page, "Held events")
    page.reload()
    expect(page.locator("#parked-list")).to_contain_text("No held events")


def test_an_open_search_follows_its_events_and_tells_discarded_from_delivered(page, relay, sqlite):
    dead, _ = open_with(page, relay, sqlite, [doomed(key="a"), Event("orders", "a")])
    places = find(page, "a").locator(".pill")
    expect(places).to_have_text(["Dead", "Held"])
    expect(page.locator("#search-time")).to_contain_text("as of")
    press(row_of(page, dead), "Retry")
    expect(row_of(page, dead)).to_contain_text("Failed after it was sent again")
    page.locator("#search-results").get_by_role("link", name=dead.id).click()
    press(page.locator("#event"), "Discard")
    press(page, "Discard for good")
    expect(places).to_have_text(["Discarded", "Done"])


def test_an_update_keeps_focus_selection_and_scroll(page, relay, sqlite):
    first, long = open_with(page, relay, sqlite, [doomed(), doomed("line\n" * 400)])
    press(page, long.id)
    payload = page.locator(".payload pre")
    payload.evaluate("node => { node.scrollTop = 300; getSelection().selectAllChildren(node); }")
    retry = row_of(page, long).get_by_role("button", name="Retry")
    retry.focus()
    relay.post("discard", id=first.id)
    sqlite.publish([doomed("new"), doomed("new")])
    expect(page.locator("#parked-list tbody tr")).to_have_count(3)
    expect(retry).to_be_focused()
    assert payload.evaluate("node => node.scrollTop") == 300
    assert page.evaluate("getSelection().toString()").startswith("bad: line")


def test_the_keyboard_alone_repairs_an_event(page, relay, sqlite, endpoint):
    [event] = open_with(page, relay, sqlite, [doomed()])

    def tab_to_and_press(name):
        target = page.get_by_role("button", name=name, exact=True)
        expect(target).to_be_enabled()
        for _ in range(60):
            if target.evaluate("node => node === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    tab_to_and_press(event.id)
    expect(page.locator(".payload pre")).to_have_text("bad: refused")
    tab_to_and_press("Repair…")
    page.keyboard.press("Control+A")
    page.keyboard.type("good")
    tab_to_and_press("Continue")
    tab_to_and_press("Repair")
    relay.wait_for(lambda: delivered_ids(endpoint) == [event.id], "the repaired event")
    assert endpoint.requests[-1].body == b"good"


def test_a_replay_is_counted_and_confirmed(page, relay, sqlite, endpoint):
    again, _ = open_with(page, relay, sqlite, [Event("orders", type="paid"), Event("orders", type="sent")])
    relay.wait_for(sqlite.has_counts, "both events")
    press(page, "Replay…")
    page.locator("#replay-dialog").get_by_label("Type").fill("paid")
    press(page, "Continue")
    expect(page.locator("#confirm-title")).to_have_text("Replay 1 event?")
    press(page.locator("#confirm"), "Replay")
    expect(page.locator("#replay-list")).to_contain_text("finished, 1 of 1")
    assert delivered_ids(endpoint)[2:] == [again.id]


def test_at_390_pixels_all_text_and_every_button_is_on_the_screen(page, relay, sqlite):
    page.set_viewport_size({"width": 390, "height": 800})
    topic, key = "t" * 56, "k" * 52
    event, _ = open_with(page, relay, sqlite, [doomed("e" * 150, key, topic), Event(topic, key)])
    press(page, event.id)
    for place in (row_of(page, event), page.locator(".facts")):
        expect(place).to_contain_text(topic)
        expect(place).to_contain_text(key)
    expect(page.locator(".payload pre")).to_be_visible()
    screenshot(page, "narrow")
    cut = page.evaluate("""[...document.querySelectorAll("main :is(button, td, td div, dd, p)")]
        .filter((node) => node.getBoundingClientRect().right > 390 || node.scrollWidth > node.clientWidth + 1)
        .map((node) => node.outerHTML)""")
    assert cut == []


def test_an_event_with_a_huge_key_opens_with_those_behind_it(page, relay, sqlite):
    key = "k" * 200_000
    dead, held = open_with(page, relay, sqlite, [doomed(key=key), Event("orders", key)])
    press(page, dead.id)
    expect(page.locator(".held-behind li")).to_contain_text([held.id])


def test_while_the_relay_is_away_nothing_looks_current_and_lock_still_locks(page, relay, sqlite):
    [event] = sqlite.publish([doomed()])
    with Proxy(relay.port) as proxy:
        page.goto(f"http://127.0.0.1:{proxy.port}")
        unlock(page)
        press(page, event.id)
        expect(page.locator(".payload pre")).to_be_visible()
        proxy.refusing = True
        proxy.cut()
        expect(page.locator("#offline")).to_contain_text("so this page is from")
        press(page, "Lock")
        expect(page.locator(".payload")).to_contain_text("Hidden")
        expect(page.locator("#pipeline")).to_have_css("filter", "grayscale(1)")
        screenshot(page, "away")
        proxy.refusing = False
        expect(page.locator("#offline")).to_be_hidden()
        unlock(page)
        expect(page.locator(".payload pre")).to_have_text("bad: refused")


def test_a_chart_draws_no_line_where_it_has_no_samples(page, relay):
    page.goto(relay.url)
    lines = page.get_by_role("img", name="Backlog").locator(".line")
    expect(lines).to_have_count(1)
    relay.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#offline")).to_be_visible()
    finally:
        relay.process.send_signal(signal.SIGCONT)
    expect(lines).to_have_count(2)
