"""What a user of the console does."""

from playwright.sync_api import expect

from harness.admin import TOKEN


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def offer_token(page, token):
    press(page, "Unlock")
    page.get_by_label("Admin token", exact=True).fill(token)
    press(page, "Use token")


def unlock(page):
    offer_token(page, TOKEN)
    # The dialog stays until the relay has answered, and takes whatever is typed meanwhile.
    expect(page.locator("#token-dialog")).to_be_hidden()


def find(page, text):
    page.get_by_role("searchbox").fill(text)
    press(page, "Find")
    return page.locator("#search-results")


def row_of(page, event):
    return page.locator("#parked-list").get_by_role("row").filter(has_text=event.id)
