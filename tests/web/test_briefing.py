import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import overflowing
from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate
from tests.support.services import SERVER, declare

pytestmark = pytest.mark.own_home

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
CRASHES_TWICE = "echo x >>tries; if [ $(wc -l <tries) -lt 3 ]; then echo 'error: no queue'; exit 3; fi; echo up; cat"
FIVE_PORTS = (
    "import socket; own = [socket.create_server(('127.0.0.1', 0)) for _ in range(5)]; print('up', flush=True); input()"
)


def test_it_opens_on_the_failure_and_leads_to_its_line(client, dashboard, workspace):
    (folder := workspace / "<img src=x>").mkdir()
    client.run(f"seq 500; echo 'error: {MARKUP}'; seq 500; exit 1", workspace=folder)
    page = dashboard.open()
    expect(page.locator(".failures code")).to_have_text(f"error: {MARKUP}")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".cause")).to_have_text("exited with code 1")
    expect(page.locator(".digest")).to_contain_text(MARKUP)
    page.locator(".main-error a").click()
    expect(page.locator(".row.target")).to_have_text(f"error: {MARKUP}")
    expect(page.locator(".row.target")).to_be_in_viewport()
    page.get_by_role("button", name="Dark theme").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 26)")
    assert page.locator("img").count() == 0


@pytest.mark.exhaustive
def test_d1_each_attempt_shows_with_a_count_of_crashes(client, dashboard):
    client.start(CRASHES_TWICE, name="worker", restart="always", backoff=0, until="up")
    client.run("test -e again || { touch again; exit 1; }", name="once")
    client.restart("once")
    page = dashboard.open()
    worker, once = (page.locator(".lane", has_text=name) for name in ("worker", "once"))
    expect(worker.locator(".bar")).to_have_class(["bar bad", "bar bad", "bar good"])
    expect(once.locator(".bar")).to_have_class(["bar bad", "bar done"])
    expect(worker).to_contain_text("2 crashes")
    expect(once).to_contain_text("1 crash")
    expect(page.locator(".card")).to_contain_text("2 crashes")
    worker.locator(".bar").nth(1).press("Enter")
    expect(page.locator(".log .divider")).to_have_text([re.compile("Attempt 2 .* exited 3")])
    expect(page.locator(".row")).to_have_text(["error: no queue"])


@pytest.mark.exhaustive
def test_d2_a_crashed_server_and_a_live_one_show_among_hundreds_of_jobs(client, dashboard):
    client.start("cat", name="steady")
    client.start(f"{gate()}; echo 'error: it fell'; exit 1", name="server")
    for number in range(310):
        client.run(["true", str(number)])
    page = dashboard.open()
    expect(page.locator(".card")).to_have_count(2)
    Path("go").touch()
    for _ in range(2):  # at once, and after hundreds more
        expect(page.locator(".failures")).to_contain_text("error: it fell")
        expect(page.locator(".lane", has_text="server").locator(".bar.bad")).to_have_count(1)
        expect(page.locator(".lane", has_text="steady").locator(".bar.good")).to_have_count(1)
        expect(page.locator(".jobs a.bad")).to_contain_text("server")
        last = [client.run(["true", str(number)]) for number in range(210)][-1]
        expect(page.locator(".jobs")).to_contain_text(last.job.id)


@pytest.mark.exhaustive
def test_d4_services_go_up_and_down_and_a_port_opens_its_server(client, dashboard):
    declare(
        web={"command": SERVER, "port": "auto", "ready": {"port": "own"}},
        backup={"command": "true", "schedule": "0 3 1 1 *"},
    )
    page = dashboard.open()
    expect(page.locator(".card .badge")).to_have_text(["down", "down"])
    page.get_by_role("button", name="Up all services").click()
    expect(page.get_by_role("dialog")).to_contain_text("environment of prockeep web")
    page.get_by_role("dialog").get_by_role("button", name="Up").click()
    expect(page.locator(".card", has_text="backup")).to_contain_text(re.compile("next run (1 Jan )?03:00:00"))
    expect(page.locator(".card .badge.good")).to_have_text("ready")
    expect(page.locator(".card canvas")).to_have_count(2)
    with dashboard.context.expect_page() as opened:
        page.locator("a.port").click()
    expect(opened.value.locator("body")).to_contain_text("prockeep.toml")
    assert opened.value.evaluate("document.referrer") == "" and "#/job" not in page.url
    page.bring_to_front()
    page.get_by_role("button", name="Down web").click()
    expect(page.locator(".card", has_text="web").locator(".badge")).to_have_text(["stopped"])
    assert client.ps().jobs == []


@pytest.mark.exhaustive
def test_the_keyboard_confirms_the_up_of_one_card(client, dashboard):
    declare(api={"command": "cat"})
    page = dashboard.open()
    page.get_by_role("button", name="Up api").press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".card .badge.good")).to_have_text("running")


@pytest.mark.exhaustive
def test_a_job_with_a_services_name_does_not_pass_for_the_service(client, dashboard):
    declare(api={"command": "cat", "port": "auto"})
    (service,) = client.up().jobs
    client.down()
    by_hand = client.start("sleep 60", name="api").job
    assert [each.job.id for each in client.status().services] == [service.id]
    card = dashboard.open().locator(".card", has_text=by_hand.id)
    expect(card).to_contain_text("running")
    expect(card.locator("a.port, button")).to_have_count(0)


@pytest.mark.exhaustive
def test_a_service_that_fails_to_come_up_is_a_failure_with_its_reason(client, dashboard):
    declare(api={"command": "echo 'error: no database'; exit 1", "ready": {"pattern": "listening"}})
    page = dashboard.open()
    page.get_by_role("button", name="Up api").click()
    page.get_by_role("dialog").get_by_role("button", name="Up").click()
    expect(page.locator(".announcement")).to_contain_text("Up api failed at")
    expect(page.locator(".failures")).to_contain_text("error: no database")
    Path("prockeep.toml").write_text("[services")
    expect(page.locator(".workspace > .problem")).to_contain_text("prockeep.toml")


@pytest.mark.exhaustive
def test_a_question_goes_when_the_agent_has_settled_it(client, dashboard):
    declare(api={"command": "cat"})
    page = dashboard.open()
    page.get_by_role("button", name="Up api").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    client.up()
    expect(page.get_by_role("dialog")).to_have_count(0)


@pytest.mark.exhaustive
def test_abandoned_jobs_are_named_and_can_be_stopped(client, dashboard, tmp_path):
    (gone := tmp_path / "worktree").mkdir()
    client.start("cat", name="orphan", workspace=gone)
    kept = client.start("cat", name="kept").job
    shutil.rmtree(gone)
    page = dashboard.open()
    expect(page.locator(".abandoned .trouble b")).to_have_text(["orphan"])
    page.get_by_role("button", name="Stop the abandoned jobs").click()
    expect(page.locator(".abandoned")).to_have_count(0)
    assert [job.id for job in client.ps(everywhere=True).jobs] == [kept.id]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (640, "dark")])
def test_d13_worktrees_are_told_apart_and_five_ports_fit(client, dashboard, tmp_path, width, theme):
    for tree in ("main", "feature"):
        (folder := tmp_path / tree / "shop").mkdir(parents=True)
        job = client.start(
            [PYTHON, "-c", FIVE_PORTS], name="a-server-with-a-long-name" * 2, workspace=folder, until="up"
        ).job
    page = dashboard.open(width=width, theme=theme)
    expect(page.locator("a.port")).to_have_count(10)
    assert sorted(page.locator(".jobs h2").all_inner_texts()) == ["feature/shop", "main/shop"]
    assert sorted(page.locator(".lane small").all_inner_texts()) == ["feature/shop", "main/shop"]
    assert overflowing(page) == []
    page.locator(f".card a.name[href*='{job.id}/']").click()
    expect(page.locator(".job-top a.port")).to_have_count(5)
    assert overflowing(page) == []


@pytest.mark.exhaustive
def test_d13_any_of_70_jobs_is_a_few_keys_away_and_the_focus_stays(client, dashboard):
    for number in range(69):
        client.run(["true"], name=f"task-{number}")
    client.start(gate(), name="last")
    page = dashboard.open()
    expect(page.locator(".jobs a")).to_have_count(70)
    assert (
        page.evaluate("[...document.querySelectorAll('a, button, input, select')].filter(e => e.tabIndex >= 0).length")
        < 12
    )
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_contain_text("last")
    client.start("cat", name="newcomer")
    Path("go").touch()
    expect(page.locator(".jobs a").nth(1)).to_have_text(re.compile("last.*exited 0"))
    expect(page.locator(":focus")).to_contain_text("last")
    page.keyboard.press("End")
    expect(page.locator(":focus")).to_contain_text("task-0")
    page.keyboard.press("f")
    page.keyboard.type("task-37")
    expect(page.locator(".jobs a")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.locator("main h1")).to_have_text("task-37")


@pytest.mark.exhaustive
def test_d7_back_and_a_reload_keep_the_timelines_range_and_the_scroll(client, dashboard):
    for number in range(30):
        client.run(f"exit {number + 1}")
    for _ in range(4):  # their cards grow when the plots arrive
        client.start("cat")
    page = dashboard.open(height=300)
    expect(page.locator(".card canvas")).to_have_count(8)
    page.get_by_label("Time range").select_option("Last hour")
    (bar := page.locator(".bar").nth(8)).evaluate("bar => bar.scrollIntoView({block: 'center'})")
    scrolled = eventually(lambda: page.locator(".page").evaluate("page => page.scrollTop"))
    bar.click()
    expect(page.locator(".cause")).to_contain_text("exited with code")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_label("Time range")).to_have_value("Last hour")
        expect(bar).to_be_focused()
        expect(page.locator(".card canvas")).to_have_count(8)
        assert page.locator(".page").evaluate("page => page.scrollTop") == scrolled


@pytest.mark.exhaustive
def test_diff_and_stored_usage(client, dashboard, workspace):
    shutil.rmtree(".git")
    subprocess.run(
        "git init -q && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty", shell=True, check=True
    )
    command = "echo compiling; if [ -e broken.c ]; then echo 'broken.c:1: error: no'; exit 1; fi"
    good = client.run(command, name="build").job
    client.diff(good.id)  # it returns once the repository's state is recorded
    (workspace / "broken.c").touch()
    bad = client.run(command, name="build").job
    page = dashboard.open(f"#/job/{bad.id}/diff")
    expect(page.locator(".cause")).to_have_text(f"Compared with {good.id}")
    expect(page.locator(".files")).to_have_text("broken.c")
    expect(page.locator(".digest")).to_have_text("[line 1 omitted] broken.c:1: error: no")

    hungry = client.start([PYTHON, "-c", "held = b'x' * 300_000_000; input()"]).job
    eventually(lambda: any(each.rss_bytes > 3e8 for each in client.usage(hungry.id).samples))
    client.stop(hungry.id)
    page = dashboard.open(f"#/job/{hungry.id}/usage")
    caption = re.compile(r"Memory 3\d\d MB at its peak, in its (whole tree|largest process)$")
    expect(page.locator(".plot.rss_bytes figcaption")).to_have_text(caption)
    expect(page.locator(".plot canvas")).to_have_count(2)


@pytest.mark.exhaustive
def test_r9_a_cause_leads_to_its_line_and_a_jobs_own_marker_leads_nowhere(client, dashboard):
    script = "seq 200; seq -f 'a.c:%g:1: error: no <b>name</b>' 5; echo '[lines 2-79 omitted]'; exit 1"
    page = dashboard.open(f"#/job/{client.run(script).job.id}/why")
    expect(page.locator(".main-error")).to_contain_text("a.c:1:1: error: no <b>name</b>")
    expect(page.locator(".digest b")).to_have_text(["5x a.c:1:1: error: no <b>name</b>"])
    expect(page.locator(".digest")).to_contain_text("\\[lines 2-79 omitted]")
    expect(page.locator(".digest a", has_text="2-79")).to_have_count(0)
    page.locator(".digest a", has_text="[line 201]").click()
    expect(page).to_have_url(re.compile(r"/log\?line=201"))
