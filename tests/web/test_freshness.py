"""The page never shows old state as current."""

import os
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from prockeep import Client
from tests.support.processes import eventually, gate

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]


def expect_old(page, words):
    expect(page.locator(".banner.outdated")).to_contain_text(words)
    expect(page.locator(".columns")).to_have_css("filter", "grayscale(1)")


def expect_current(page):
    expect(page.locator(".banner.outdated")).to_have_count(0)
    expect(page.locator(".columns")).to_have_css("filter", "none")


def end_server(dashboard):
    dashboard.server.terminate()
    dashboard.server.wait()
    return urlsplit(dashboard.url).port


def test_d3_a_suspended_server_is_noticed_and_the_page_recovers(client, dashboard):
    client.start("cat", name="api")
    page = dashboard.open()
    expect(page.locator(".card")).to_contain_text("running")
    dashboard.server.send_signal(signal.SIGSTOP)
    client.stop("api")
    expect_old(page, "This is how things stood at")
    dashboard.server.send_signal(signal.SIGCONT)
    expect(page.locator(".jobs a")).to_contain_text("stopped")
    expect_current(page)


def test_a_page_that_is_left_alone_asks_less_and_still_shows_each_change(client, dashboard, workspace):
    client.start("cat", name="api")
    dashboard.context.clock.install()
    page = dashboard.open()
    expect(page.locator(".card")).to_contain_text("running")
    with page.expect_response(lambda answer: "known=" in answer.url and "durations" in answer.json()):
        page.clock.fast_forward(20_000)
    expect_current(page)
    client.run("echo 'error: left alone'; false")
    expect(page.locator(".failures")).to_contain_text("left alone")
    (workspace / "prockeep.toml").write_text('[services.docs]\ncommand = "cat"\n')  # which causes no event
    page.mouse.move(5, 5)
    expect(page.locator("main")).to_contain_text("docs")
    expect_current(page)


def test_redact_clears_an_open_page(client, dashboard):
    client.run("echo error: no login for plum-tart-77; false")
    page = dashboard.open()
    expect(page.locator(".failures")).to_contain_text("plum-tart-77")
    client.redact("plum-tart-77")
    expect(page.locator(".failures")).to_contain_text("[redacted]")
    expect(page.locator("body")).not_to_contain_text("plum-tart-77")


def test_d3_with_a_fixed_token_a_restart_needs_nothing(client, dashboard, monkeypatch):
    monkeypatch.setenv("PROCKEEP_TOKEN", "fixed")
    job = client.start("cat", name="api").job
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(page.locator(".log")).to_have_text("No output yet.")
    port = end_server(dashboard)
    client.send(job.id, "meanwhile", eof=True)
    expect_old(page, "is not running at this address")
    dashboard.serve(port=port)
    expect(page.locator(".row")).to_have_text("meanwhile")
    expect(page.locator(".job-top .badge")).to_have_text(["exited 0"])
    expect_current(page)


def test_d3_after_a_restart_the_page_takes_the_new_address_and_keeps_its_view(client, dashboard):
    job = client.run("exit 1").job
    page, old_address = dashboard.open(f"#/job/{job.id}/why"), dashboard.url
    expect(page.locator(".cause")).to_be_visible()
    dashboard.serve(port=end_server(dashboard))
    expect_old(page, "started again, with a new token")
    (reloaded := dashboard.context.new_page()).goto(old_address)
    expect(reloaded.locator("body")).to_contain_text("Open the address that it printed last.")

    dashboard.open()
    expect(page).to_have_url(f"{dashboard.url}#/job/{job.id}/why")
    expect(page.locator(".cause")).to_be_visible()
    expect_current(page)

    end_server(dashboard)
    dashboard.serve()
    page.get_by_label("New address").fill(dashboard.url)
    page.get_by_role("button", name="Reconnect").click()
    expect(page).to_have_url(f"{dashboard.url}#/job/{job.id}/why")
    expect(page.locator(".cause")).to_be_visible()


def test_an_open_page_does_not_undo_a_daemon_stop(client, dashboard):
    job = client.start("cat", name="sleeper", pty=True).job
    page, terminal = dashboard.open(), dashboard.open(f"#/job/{job.id}/terminal")
    expect(page.locator(".card")).to_contain_text("sleeper")
    terminal.get_by_role("button", name="Take over").click()
    eventually(lambda: client.screen(job.id).rows != 40)
    client.daemon("stop")
    expect_old(page, "No supervisor runs")
    expect(terminal.locator(".typing")).to_have_count(0)
    assert not client.daemon().running
    client.daemon("start")
    expect_current(page)
    client.feed(job.id, "back again")
    expect(terminal.locator(".xterm-rows")).to_contain_text("back again")


def test_d11_an_export_stands_still_and_gives_its_name_and_time(client, dashboard, tmp_path):
    job = client.start("cat", name="api").job
    client.export(file := tmp_path / "night.db")
    exported = Client(db=file).job(job.id).duration_s
    eventually(lambda: client.job(job.id).duration_s > exported + 2)
    dashboard.serve("--db", file)
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(page.locator(".banner.origin")).to_have_text(re.compile(r"file night\.db, exported \d+ \w+ 20\d\d"))
    shown = f"{round(exported * 1000)} ms" if exported < 1 else f"{int(exported)} s"
    expect(page.locator(".about")).to_contain_text(f"Up{shown}")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)


def test_d11_a_job_in_backoff_shows_no_pid_and_no_usage(client, dashboard):
    client.start(f"{gate()}; exit 1", name="api", restart="always", backoff=1000, max_backoff=1000)
    page = dashboard.open()
    expect(page.locator(".card .plot")).to_have_count(2)
    expect(page.locator(".card")).to_contain_text("PID")
    Path("go").touch()
    expect(page.locator(".card")).to_contain_text("attempt 2 exited")
    expect(page.locator(".card .plot")).to_have_count(0)
    expect(page.locator(".card")).not_to_contain_text("PID")
    expect(page.locator(".failures")).to_contain_text("api")


def test_d12_a_restart_says_first_that_the_environment_changes(client, dashboard, monkeypatch):
    dashboard.serve(env={**os.environ, "PROCKEEP_TOKEN": "not-for-jobs"})
    monkeypatch.setenv("FROM_THE_SHELL", "yes")
    job = client.start('echo "got ${FROM_THE_SHELL:-nothing}$PROCKEEP_TOKEN"; cat', until="got").job
    page = dashboard.open(f"#/job/{job.id}/log")
    page.get_by_role("button", name="Restart").press("Enter")  # a live job keeps its own, so nothing is asked
    expect(page.locator(".row")).to_have_text(["got yes", "got yes"])
    page.get_by_role("button", name="Stop").press("Enter")
    expect(page.locator(".job-top .badge")).to_have_text(["stopped"])
    expect(page.get_by_role("button", name="Stop")).to_be_focused()
    assert "the dashboard" in client.why(job.id).cause
    for choice, attempts in (("Cancel", 2), ("Restart", 3)):
        page.get_by_role("button", name=f"Restart {job.id}").press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("environment of prockeep web")
        page.get_by_role("dialog").get_by_role("button", name=choice).press("Enter")
        expect(page.locator(".row")).to_have_count(attempts)
        expect(page.get_by_role("button", name=f"Restart {job.id}")).to_be_focused()
    assert client.job(job.id).attempt == 3
    expect(page.locator(".row").last).to_have_text("got nothing")


def test_a_removed_job_does_not_stay_on_the_page(client, dashboard):
    job = client.run("echo gone", name="short").job
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(page.locator(".row")).to_have_text("gone")
    client.rm(job.id)
    expect(page.locator("main")).to_contain_text(f"no job {job.id}")
    expect(page.locator(".jobs a")).to_have_count(0)


def test_an_exports_page_says_when_its_server_has_ended(client, dashboard, tmp_path):
    client.run("echo 'error: at night'; false")
    client.export(file := tmp_path / "night.db")
    dashboard.serve("--db", file)
    page = dashboard.open()
    expect(page.locator(".failures")).to_contain_text("error: at night")
    end_server(dashboard)
    page.locator(".jobs a").click()
    expect_old(page, "is not running at this address")
    dashboard.serve("--db", file)
    page.get_by_label("New address").fill(dashboard.url)
    page.keyboard.press("Enter")
    expect(page.locator(".main-error")).to_contain_text("error: at night")
