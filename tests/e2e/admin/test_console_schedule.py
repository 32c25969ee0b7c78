"""Scheduled events in the console, in Chromium."""

from playwright.sync_api import expect

from harness.admin import listening
from harness.console import find, press, unlock
from harness.outbox import Event, numbered
from harness.schedule import HOUR, backdate, schedule, waiting


def test_it_shows_finds_and_cancels_scheduled_events(page, sqlite):
    sqlite.sql(
        "CREATE TRIGGER refuse BEFORE INSERT ON outferry_events BEGIN SELECT RAISE(ABORT, '<b>full</b>'); END"
    )
    later = schedule(sqlite, numbered("orders", 21), HOUR)
    [stuck] = schedule(sqlite, [Event("orders", "ORD-1")], -HOUR)
    backdate(sqlite, 2 * HOUR)
    with listening(sqlite, "stdout:") as relay:
        page.goto(relay.url)
        section = page.locator("#scheduled")
        expect(section).to_contain_text("22 waiting · the oldest is 1h")
        expect(page.locator("#state")).to_have_text("Overdue events")
        press(page.locator("#conditions"), "Show them")
        expect(section).to_be_focused()
        expect(find(page, later[0].id)).to_contain_text("Scheduled")

        unlock(page)
        row = section.get_by_role("row").filter(has_text=stuck.id)
        expect(row).to_contain_text("<b>full</b>")
        press(row, "Cancel")
        press(page, "Cancel for good")
        expect(page.locator("#toast")).to_have_text("Cancelled 1 event.")
        expect(page.locator("#scheduled-summary")).to_have_text("21 waiting")
        assert waiting(sqlite) == 21

        section.get_by_role("link", name="Later").click()
        expect(section).to_contain_text(later[-1].id)
        sqlite.command("scheduled", "cancel", "--all")
        expect(section).to_be_hidden()
