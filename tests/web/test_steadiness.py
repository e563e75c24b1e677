"""The page moves no control under the pointer, and its words about an action do not outlive their truth."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.git import commit, git
from tests.support.services import declare

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]


@pytest.fixture
def other_tree(workspace, tmp_path):
    """A second worktree of a project with one service."""
    declare(api={"command": "cat"})
    git("init", "-q")
    commit()
    git("worktree", "add", "-q", str(folder := tmp_path / "feature"))
    return folder


def confirm(page, label):
    page.get_by_role("button", name=label).click()
    page.get_by_role("dialog").get_by_role("button", name="Up").click()


def test_a_new_worktree_shows_with_its_up(client, dashboard, other_tree):
    page = dashboard.open()
    confirm(page, "Up all services of feature")
    expect(page.locator(".workspace", has_text="feature").locator(".badge.good")).to_have_text("running")
    assert [job.workspace for job in client.ps(everywhere=True).jobs] == [str(other_tree)]
    git("worktree", "add", "-q", str(other_tree.with_name("later")))
    expect(page.get_by_role("button", name="Up all services of later")).to_be_visible()


@pytest.mark.parametrize(("width", "height"), [(1280, 2400), (1280, 1000), (640, 500)])
@pytest.mark.parametrize("button", ["Down all services of feature", "Down api"])
def test_down_stays_under_the_pointer(client, dashboard, other_tree, tmp_path, width, height, button):
    git("worktree", "add", "-q", str(third := tmp_path / "zebra"))
    for each in (None, third, other_tree):
        client.up(workspace=each)
    client.run("echo 'error: at first'; test -e fixed")
    page = dashboard.open(width=width, height=height)
    expect(page.locator(".card canvas")).to_have_count(6)
    down = page.locator(".workspace", has_text="feature").get_by_role("button", name=button)
    down.click()
    place = down.bounding_box()

    def expect_same_place():
        assert down.bounding_box() == pytest.approx(place, abs=1)

    expect(page.locator(".card canvas")).to_have_count(4)
    expect_same_place()
    Path("fixed").touch()
    client.run("echo 'error: at first'; test -e fixed")
    expect(page.locator(".failures .trouble")).to_have_count(0)
    expect_same_place()
    for number in range(3):
        client.run(f"echo 'error: number {number}'; false")
    expect(page.locator(".failures .trouble")).to_have_count(3)
    expect_same_place()
    assert page.locator(".workspace h1").all_inner_texts() == ["workspace", "feature", "zebra"]
    page.mouse.move(1, 1)
    if height > 1000:
        expect(page.locator(".failures h1")).to_be_in_viewport()


@pytest.mark.parametrize("by", ["the page", "the agent"])
def test_the_word_of_a_failed_up_goes_once_it_has_succeeded(client, dashboard, by):
    declare(api={"command": "test -e database && echo listening && cat", "ready": {"pattern": "listening"}})
    page = dashboard.open()
    confirm(page, "Up all services")
    expect(page.locator(".announcement")).to_contain_text("Up all services of workspace failed")
    Path("database").touch()
    confirm(page, "Up api") if by == "the page" else client.up()
    expect(page.locator(".card .badge.good")).to_have_text("ready")
    expect(page.locator(".announcement")).to_have_count(0)


def test_down_works_while_the_services_file_is_broken(client, dashboard):
    declare(api={"command": "cat"}, worker={"command": "cat"})
    client.up()
    Path("prockeep.toml").write_text("[services")
    page = dashboard.open()
    expect(page.locator(".workspace > .problem")).to_contain_text("prockeep.toml")
    page.get_by_role("button", name="Down api").click()
    expect(page.locator(".card", has_text="api")).to_contain_text("stopped")
    page.get_by_role("button", name="Down all services").click()
    expect(page.locator(".card .badge")).to_have_text(["stopped"] * 2)
    expect(page.locator(".announcement")).to_have_count(0)
