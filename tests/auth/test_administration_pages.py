"""The administrator's pages in Chromium."""

from playwright.sync_api import expect

from aocore.services.auth import accounts
from aocore.services.auth.access import Role
from aocore.services.intake.folders import allow_folder, allowed_folders
from tests.fixtures.browser import go_to, settle

PASSWORD = "a fake password"


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
    settle(page)


def test_the_administrators_pages(actor, browse, tmp_path):
    """One test, since a server and a browser take seconds to start."""
    accounts.add_account(actor, "FAKE z", Role.ADMINISTRATOR, PASSWORD)
    for letter in "abcd":
        accounts.add_account(actor, f"FAKE {letter}", Role.GRADER, PASSWORD)
    page = browse("accounts")
    page.get_by_label("Name").fill("FAKE z")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    settle(page)
    check_that_double_clicks_remove_only_the_named_account(page, actor)
    check_that_backups_can_be_scheduled(page, tmp_path)
    check_that_a_double_click_presses_only_the_button_that_it_began_on(page, actor, tmp_path)
    check_that_a_password_change_is_confirmed(page)


def check_that_double_clicks_remove_only_the_named_account(page, actor):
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


def check_that_backups_can_be_scheduled(page, tmp_path):
    go_to(page, "Backups")
    expect(page.get_by_text("There is no good backup yet")).to_be_visible()
    page.get_by_label("Folder").fill(str(tmp_path / "disk"))
    page.get_by_role("button", name="Start daily backups").click()
    expect(page.get_by_text("There is no such folder")).to_be_visible()
    (tmp_path / "disk").mkdir()
    page.get_by_role("button", name="Start daily backups").click()
    expect(page.get_by_text("The last good backup was made today")).to_be_visible()
    settle(page)
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    page.get_by_role("button", name="Back up now").click()
    expect(page.get_by_text("Is its disk connected?")).to_be_visible()
    expect(page.get_by_text("That backup cannot be found now")).to_be_visible()


def check_that_a_double_click_presses_only_the_button_that_it_began_on(page, actor, tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        allow_folder(actor, str(tmp_path / name))
    go_to(page, "Check")
    page.get_by_role("button", name="Settings").click()
    buttons = page.get_by_role("button", name="Remove", exact=True)
    page.get_by_role("button", name="Allow", exact=True).click()
    settle(page)
    buttons.first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    settle(page)
    expect(page.get_by_text("Stop allowing")).to_have_count(0)
    buttons.last.click()
    page.get_by_role("button", name="Confirm").dblclick()
    expect(page.get_by_text("Stop allowing")).to_have_count(0)
    settle(page)
    assert allowed_folders(actor) == [tmp_path / "a", tmp_path / "b"]


def check_that_a_password_change_is_confirmed(page):
    page.goto("/login")
    page.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill("another fake one")
    page.get_by_role("button", name="Change password").click()
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    expect(page.get_by_label("New password again")).to_be_empty()
