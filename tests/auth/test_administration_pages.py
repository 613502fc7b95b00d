"""The administrator's pages in Chromium."""

from playwright.sync_api import expect

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from tests.fixtures.browser import settle

PASSWORD = "a fake password"


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
    settle(page)


def test_double_clicks_remove_only_the_named_account(actor, browse):
    accounts.add_account(actor, "FAKE z", Role.ADMINISTRATOR, PASSWORD)
    for letter in "abcd":
        accounts.add_account(actor, f"FAKE {letter}", Role.GRADER, PASSWORD)
    page = browse("accounts")
    page.get_by_label("Name").fill("FAKE z")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    settle(page)
    for name, gap_ms in (("FAKE b", 0), ("FAKE c", 40), ("FAKE d", 150)):
        choose(page, "Account", name)
        page.get_by_role("tab", name="Remove").click()
        page.get_by_role("button", name="Remove the account").dblclick()
        expect(page.get_by_role("dialog")).to_contain_text(f"Remove the account of {name}")
        page.get_by_role("button", name="Confirm").dblclick(delay=gap_ms)
        expect(page.get_by_text(f"Removed {name}.")).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
        settle(page)
    assert list(accounts.list_accounts(actor)) == ["FAKE a", "FAKE z"]
