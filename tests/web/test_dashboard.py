import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.commands import need

pytestmark = pytest.mark.own_home

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=30_000)


@pytest.fixture
def dashboard(cli):
    """Opens it in Chromium. No error may reach the console, and no request may leave the server."""
    problems = []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=need("chromium"), args=QUIET) as browser,
    ):

        def open_page(*before):
            url, page = json.loads(cli.spawn(*before, "web", "--json").stdout.readline())["url"], browser.new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: problems.append(message.text))
            page.on(
                "request", lambda request: request.url.startswith(url.partition("?")[0]) or problems.append(request.url)
            )
            page.goto(url)
            return page

        yield open_page
    assert problems == []


def test_live_jobs_with_markup_by_keyboard(client, dashboard, workspace):
    (folder := workspace / "<img src=x>").mkdir()
    job = client.start(f"printf '\\033[31m{MARKUP}\\033[0m\\n'; cat", pty=True, until="bold", workspace=folder).job
    page = dashboard()
    expect(page.locator(".card .plot")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".row .text span").first).to_have_text(MARKUP)
    expect(page.locator(".row .text span").first).to_have_css("color", "rgb(198, 38, 38)")
    client.send(job.id, "a new line")
    expect(page.locator(".row").last).to_contain_text("a new line")
    page.get_by_role("link", name="Screen").press("Enter")
    expect(page.locator(".screen")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Restart").press("Enter")
    expect(page.locator(".about")).to_contain_text("Attempt2")
    page.get_by_role("button", name="Stop").press("Enter")
    page.get_by_role("link", name="Why").click()
    expect(page.locator(".cause")).to_contain_text("stopped by the dashboard")
    page.get_by_role("button", name="Dark theme").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 26)")
    assert page.locator("img").count() == 0


@pytest.mark.exhaustive
def test_a_million_lines_from_a_file(client, dashboard, tmp_path):
    client.run("seq -f 'entry %.0f.' 1000000; echo 'error: broke'; exit 1", name="long")
    client.export(tmp_path / "night.db")
    page = dashboard("--db", tmp_path / "night.db")
    page.locator(".bar.bad").click()
    page.locator(".hit", has_text="error: broke").click()
    expect(page.locator(".row.target")).to_have_text("1000001error: broke")
    page.keyboard.press("/")
    page.keyboard.type("entry 654321.\n")
    page.locator(".hit", has_text="654321").press("Enter")
    expect(page.locator(".row.target")).to_have_text("654321entry 654321.")
    expect(page.locator(".row.target")).to_be_in_viewport()
    page.locator(".log").press("Home")
    expect(page.locator(".row").first).to_have_text("1entry 1.")
    assert page.locator(".row").count() < 100
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()


def test_an_open_page_does_not_undo_a_daemon_stop(client, dashboard):
    client.start("sleep 60", name="sleeper")
    page = dashboard()
    expect(page.locator(".card")).to_contain_text("sleeper")
    client.daemon("stop")
    expect(page.locator("#notice")).to_contain_text("No supervisor runs")
    assert not client.daemon().running
    client.daemon("start")
    expect(page.locator("#notice")).to_be_hidden()
