"""What a user of the console does."""

from harness.admin import TOKEN


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def unlock(page, token=TOKEN):
    press(page, "Unlock")
    page.get_by_label("Admin token", exact=True).fill(token)
    press(page, "Use token")


def find(page, text):
    page.get_by_role("searchbox").fill(text)
    press(page, "Find")
    return page.locator("#search-results")


def row_of(page, event):
    return page.locator("#parked-list").get_by_role("row").filter(has_text=event.id)
