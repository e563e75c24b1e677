"""What is broken now, since which edit, and what an agent has run."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bench import past
from tests.support.browser import overflowing
from tests.support.commands import PYTHON
from tests.support.git import commit, git
from tests.support.hooks import Conversation
from tests.support.processes import eventually
from tests.support.services import declare
from tests.support.suites import PYTEST, QUICK

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]

SHOP = "def total(n):\n    return {}\ndef tax():\n    return {}\n"
TESTS = """import os, pytest, shop
@pytest.mark.parametrize("n", range(3))
def test_total(n):
    assert shop.total(n) == n
def test_tax():
    assert shop.tax() == 19
def test_coin():
    assert not os.path.exists("../tails"), "<b>tails</b>"
"""
FAILS_ON_INPUT = """import sys, traceback
print("listening", flush=True)
for line in sys.stdin:
    try: {}[line.strip()]
    except KeyError: traceback.print_exc()
"""


@pytest.fixture
def run_tests(client):
    git("init", "-q")
    Path("test_shop.py").write_text(TESTS)
    commit()

    def run(total="n", tax="19"):
        if not Path("shop.py").exists() or Path("shop.py").read_text() != SHOP.format(total, tax):
            Path("shop.py").write_text(SHOP.format(total, tax))
        job = client.run(PYTEST, env=QUICK).job
        client.diff(job.id)  # it returns once the repository's state is recorded
        return job

    return run


def test_a_failure_behind_a_pipe_shows_with_its_causes(client, dashboard, run_tests):
    Path("shop.py").write_text(SHOP.format("n", 7))
    assert client.run(f"{PYTEST} | tail -30", env=QUICK).job.exit_code == 0
    trouble = (page := dashboard.open()).locator(".failures .trouble")
    expect(trouble.locator(".badge.bad")).to_have_text("its output shows failures")
    expect(trouble).to_contain_text("assert 7 == 19")
    run_tests()
    expect(page.locator(".failures")).to_contain_text("No failure is waiting to be fixed.")


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (640, "dark")])
def test_failures_are_grouped_by_cause_with_the_verdict(dashboard, run_tests, width, theme):
    run_tests()
    before, job = run_tests(total="totl"), run_tests(total="totl", tax="7")
    Path("notes.txt").touch()
    page = dashboard.open(width=width, theme=theme)
    story = f"4 failed, 2 causes · since {before.id}: 1 new, 3 still · 1 file changed: shop.py · last passed as j1"
    expect(page.locator(".story")).to_have_text(f"{story} · edited since: notes.txt")
    causes = [re.compile(r"^assert 7 == 19 .*new"), re.compile(r"^3×NameError: name 'totl'.*shop.py:2still")]
    expect(page.locator(".failures .clue")).to_have_text(causes)
    assert overflowing(page) == []
    page.locator(".trouble .heading").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".row.target")).to_contain_text("test_tax")
    page.get_by_role("link", name="Why").click()
    expect(page.locator(".main-error .clue")).to_have_text(causes)
    expect(page.locator(".story")).to_have_text(story)
    expect(page.locator(".digest a", has_text="; new]")).to_have_count(1)
    fixed = run_tests()
    page.goto(f"{dashboard.url}#/job/{fixed.id}/why")
    expect(page.locator(".story")).to_contain_text(f"since {job.id}: 4 fixed")


@pytest.mark.parametrize(("width", "theme"), [(1280, "dark"), (640, "light")])
def test_a_tests_history_is_a_strip_of_runs(dashboard, run_tests, workspace, width, theme):
    run_tests()
    broke = run_tests(tax="7")
    (workspace.parent / "tails").touch()
    run_tests(tax="7")
    (workspace.parent / "tails").unlink()
    page = dashboard.open(width=width, theme=theme)
    page.get_by_role("link", name="Tests", exact=True).press("Enter")
    tax, coin = (page.locator(".test", has_text=name) for name in ("test_tax", "test_coin"))
    expect(tax.locator(".run")).to_have_class(["run unconfirmed", "run failed", "run failed"])
    expect(page.locator(".tests h2").first).to_have_text(re.compile(f"failing since {broke.id},.*changed.*shop.py"))
    expect(coin.locator(".badge")).to_have_text("flaky")
    expect(coin).to_contain_text("<b>tails</b>")
    assert overflowing(page) == []
    run_tests()
    expect(tax.locator(".badge")).to_have_text("fixed")
    expect(coin.locator(".run")).to_have_class(["run unconfirmed", "run passed", "run failed", "run passed"])
    page.get_by_label("Part of a test's id").fill("TAX")
    page.keyboard.press("Enter")
    expect(page.locator(".test")).to_have_count(1)
    tax.locator(".run.failed").first.press("Enter")
    expect(page.locator(".row.target")).to_contain_text("test_tax")
    assert f"/{broke.id}/" in page.url


def test_a_services_card_shows_its_open_errors_until_it_restarts(client, dashboard):
    Path("api.py").write_text(FAILS_ON_INPUT)
    job = client.start([PYTHON, "api.py"], name="api", until="listening").job
    page = dashboard.open()
    expect(page.locator(".card")).to_contain_text("running")
    client.feed(job.id, "sku\n")
    expect(page.locator(".card .clue")).to_have_text(re.compile("KeyError: 'sku'  api.py:4"))
    client.feed(job.id, "sku\n")
    expect(page.locator(".card .clue .times")).to_have_text("2×")
    expect(page.locator(".failures .badge.bad")).to_have_text("1 open error")
    page.locator(".card .clue").click()
    expect(page.locator(".row.target")).to_contain_text(re.compile("Traceback|KeyError"))
    page.get_by_role("link", name="Why").click()
    expect(page.locator(".open-errors")).to_contain_text("KeyError: 'sku'")
    client.restart(job.id, until="listening")
    page.keyboard.press("Escape")
    expect(page.locator(".failures")).to_contain_text("No failure is waiting")
    expect(page.locator(".clue")).to_have_count(0)


def test_a_service_that_never_became_ready_and_a_crash_loop_are_failures(client, dashboard, cli):
    stuck = {"command": "echo 'cannot reach the database'; cat", "ready": {"pattern": "listening", "timeout": "1s"}}
    declare(stuck=stuck, starting={"command": "cat", "ready": {"pattern": "listening", "timeout": "1h"}})
    cli.spawn("up")
    looping = "echo x >>tries; [ $(wc -l <tries) -gt 4 ] && cat; echo 'error: no queue'; exit 3"
    client.start(looping, name="worker", restart="always", backoff=0)
    eventually(lambda: client.job("worker").attempt == 5)
    page = dashboard.open()
    expect(page.locator(".trouble", has_text="crash loop")).to_contain_text("error: no queue")
    expect(page.locator(".trouble", has_text="not ready")).to_have_text(re.compile("^stuck.*cannot reach the database"))
    expect(page.locator(".card")).to_have_count(3)


def test_older_failures_can_be_reached(client, dashboard):
    for number in range(75):
        client.run(f"echo 'error: number {number}.'; false")
    page = dashboard.open()
    for count in (20, 70):
        expect(page.locator(".failures .trouble")).to_have_count(count)
        expect(page.locator(".failures")).to_contain_text(f"({75 - count} more)")
        page.get_by_role("link", name="Show older failures").click()
    expect(page.locator(".failures .trouble").last).to_contain_text("error: number 0.")
    expect(page.get_by_role("link", name="Show older failures")).to_have_count(0)


def assert_apart(bars):
    boxes = bars.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert all(one["width"] >= 4 and one["x"] + one["width"] <= other["x"] for one, other in pairwise(boxes))


@pytest.mark.parametrize("width", [1280, 640])
def test_each_of_some_close_runs_can_be_seen_and_opened(client, dashboard, width):
    jobs = [client.run(f"exit {code}", name="check").job for code in (1, 1, 1, 0)]
    page = dashboard.open(width=width)
    expect(bars := page.locator(".bar")).to_have_class(["bar bad"] * 3 + ["bar done"])
    for index, job in enumerate(jobs):
        assert_apart(bars)
        bars.nth(index).click()
        expect(page).to_have_url(re.compile(f"/job/{job.id}/"))
        page.go_back()
        expect(bars).to_have_count(4)


def test_a_crowd_of_runs_is_folded_and_the_zoom_opens_it(client, dashboard):
    client.run("exit 1", name="flood", retries=59, backoff=0)
    client.run("true", name="flood")
    page = dashboard.open()

    def shown():
        return page.locator(".bar, .fold").evaluate_all("all => all.reduce((sum, e) => sum + (+e.textContent || 1), 0)")

    def press_until(button, is_done):
        eventually(lambda: is_done() or button.press("Enter"))

    expect(page.locator(".bar").last).to_have_class("bar done")
    assert shown() == 61
    assert_apart(page.locator(".bar, .fold"))
    at_first = set(page.locator(".bar").evaluate_all("bars => bars.map(bar => bar.hash)"))
    assert len(at_first) < 61
    press_until(page.locator(".fold").first, lambda: not page.locator(".fold").count())
    assert set(page.locator(".bar").evaluate_all("bars => bars.map(bar => bar.hash)")) - at_first
    expect(choice := page.get_by_label("Time range")).to_have_value("Zoomed")
    press_until(page.get_by_role("button", name="Zoom out"), lambda: choice.input_value() == "All listed runs")
    press_until(page.get_by_role("button", name="Zoom in", exact=True), lambda: shown() < 61)
    expect(page.locator(".bar").last).to_have_class("bar done")
    press_until(page.get_by_role("button", name="Earlier"), lambda: not shown())
    expect(page.locator(".timeline")).to_contain_text("Nothing ran in this time.")
    page.get_by_label("Time range").select_option("All listed runs")
    eventually(lambda: shown() == 61)


def test_a_restart_by_a_health_check_is_red(client, dashboard):
    health = {"command": "test -e well || { touch well; false; }", "interval": "0.1s", "failures": 1}
    declare(api={"command": "cat", "health": health})
    client.up()
    eventually(lambda: client.job("api").attempt == 2)
    client.restart("api")
    page = dashboard.open()
    expect(page.locator(".bar")).to_have_class(["bar bad", "bar done", "bar good"])
    expect(page.locator(".bar.bad")).to_have_attribute("title", re.compile("stopped as unhealthy"))


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (640, "dark")])
def test_a_conversation_has_its_view_and_routine_commands_crowd_nothing(
    client, dashboard, monkeypatch, tmp_path, width, theme
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    client.run("true", name="lint")
    first, second = Conversation(), Conversation()
    first.run("sh build.sh")
    Path("build.sh").touch()
    for command in ("sh build.sh", "ls missing", "echo '<img src=x>'", "echo 'error: it broke'; exit 2", "git status"):
        second.run(command) if "broke" in command else first.run(command)
    page = dashboard.open(width=width, theme=theme)
    expect(page.locator(".failures .clue code")).to_have_text(["error: it broke"])
    expect(page.locator(".jobs .name")).to_have_text([re.compile("it broke"), "sh build.sh", "sh build.sh", "lint"])
    expect(page.locator(".lane")).to_have_count(3)
    expect(page.locator(".conversations .badge.done")).to_have_text(["5 commands", "1 command"])
    assert overflowing(page) == []
    page.get_by_role("link", name="Conversations").press("Enter")
    page.locator(".conversations a", has_text="5 commands").press("Enter")
    commands = ["git status", "echo '<img src=x>'", "ls missing", "sh build.sh", "sh build.sh"]
    expect(page.locator(".command code")).to_have_text(commands)
    first.run("echo more")
    expect(page.locator(".command code").first).to_have_text("echo more")
    assert overflowing(page) == []
    page.get_by_label("Only failures").press("Space")
    expect(page.locator(".command code").last).to_have_text("sh build.sh")
    expect(page.locator(".command.done")).to_have_count(0)
    page.locator(".command").last.press("Enter")
    expect(page.locator(".cause")).to_contain_text("exited with code")
    expect(page.get_by_role("button", name="Restart")).to_have_count(0)
    page.get_by_role("link", name=re.compile("^claude-code ")).click()
    expect(page.locator(".command")).to_have_count(6)
    first.run("cat build.sh /etc/passwd")
    page.locator(".command", has_text="cat").click()
    expect(page.locator("main > .warning")).to_contain_text("of its output is not stored: it only reads")


def test_diff_takes_a_name_from_the_jobs_workspace_or_any_other(client, dashboard, tmp_path):
    for name in ("shop", "blog"):
        (tmp_path / name).mkdir()
    base = client.run("echo a", name="base", workspace=tmp_path / "shop").job
    far = client.run("echo b", name="far", workspace=tmp_path / "blog").job
    client.run("echo c", name="base", workspace=tmp_path / "blog")
    page = dashboard.open(f"#/job/{client.run('echo d', workspace=tmp_path / 'shop').job.id}/diff")
    for job in (base, far):
        page.get_by_label("Job to compare with").fill(job.name)
        page.keyboard.press("Enter")
        expect(page.locator(".cause")).to_have_text(f"Compared with {job.id}")


def test_a_busy_workspace_hides_no_failure_of_another(client, dashboard, tmp_path):
    client.run("seq 100000; echo 'error: long ago'; false")
    past.add_past_jobs(client, past.project(tmp_path / "busy"), 5100)
    expect(dashboard.open().locator(".failures")).to_contain_text("error: long ago")
