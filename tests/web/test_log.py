import re
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from prockeep import Client
from tests.support.commands import PYTHON
from tests.support.processes import eventually, files_holding

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]

# The contrast of an element's text with what is behind it, as WCAG defines that.
CONTRAST = """element => {
    const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(level => level / 255)
        .map(level => level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4)
        .reduce((sum, level, index) => sum + level * [0.2126, 0.7152, 0.0722][index], 0.05);
    let behind = element;
    while (getComputedStyle(behind).backgroundColor === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    const ratio = luminance(getComputedStyle(element).color) / luminance(getComputedStyle(behind).backgroundColor);
    return Math.max(ratio, 1 / ratio);
}"""


def line(page, number):
    return page.locator(f".row[data-line='{number}']")


def top_of(row):
    return round(row.bounding_box()["y"])


def test_d5_a_selection_over_a_scroll_is_copied_whole_and_pauses_the_follow(client, dashboard):
    texts = ["" if number % 5 == 0 else f"  line {number}" for number in range(1, 301)]
    Path("log").write_text("\n".join(texts) + "\n")
    job = client.start("cat log; cat", until="line 299").job
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(page.locator(".position")).to_have_text("300 lines, following")
    last = line(page, 299).locator(".text").bounding_box()
    page.mouse.move(last["x"] + last["width"] + 40, last["y"] + 5)
    page.mouse.down()
    page.mouse.move(last["x"], last["y"] - 40)
    expect(page.locator(".position")).to_have_text("300 lines, paused")
    client.feed(job.id, "more\n" * 3000)
    line(page, 244).scroll_into_view_if_needed()
    first = line(page, 245).locator(".content").bounding_box()
    page.mouse.move(first["x"] + 1, first["y"] + 5)
    page.mouse.up()
    expect(page.locator(".position")).to_have_text("3,300 lines, paused")
    page.keyboard.press("Control+c")
    assert page.evaluate("navigator.clipboard.readText()").split("\n") == texts[244:299]
    page.get_by_role("button", name="Follow").click()
    expect(line(page, 3300)).to_be_in_viewport()
    client.feed(job.id, "a prompt> ")
    expect(line(page, 3301)).to_be_in_viewport()
    client.feed(job.id, "and its answer\n")
    expect(line(page, 3301)).to_have_text("a prompt> and its answer")


def test_a_paused_log_still_gets_the_jobs_last_lines(client, dashboard):
    job = client.start("seq 600; read line; seq 601 650; echo FATAL; exit 1", until="600").job
    page = dashboard.open(f"#/job/{job.id}/log?line=300")
    expect(line(page, 300)).to_be_in_viewport()
    for number in (450, 550, 300):
        line(page, number).scroll_into_view_if_needed()
    expect(line(page, 600)).to_have_count(1)
    client.send(job.id, "", until="never")
    expect(page.locator(".position")).to_have_text("651 lines")
    line(page, 600).scroll_into_view_if_needed()
    expect(line(page, 651)).to_have_text("FATAL")


def test_d6_attempts_have_dividers_and_a_filter(client, dashboard):
    job = client.run("echo x >>tries; echo try $(wc -l <tries); echo end; exit 1", retries=2, backoff=0).job
    page = dashboard.open(f"#/job/{job.id}/log")
    parts = [text for number in (1, 2, 3) for text in (f"Attempt {number} .* exited 1", f"try {number}", "end")]
    expect(page.locator(".log .divider, .row")).to_have_text(list(map(re.compile, parts)))
    page.get_by_label("Attempt", exact=True).select_option("2")
    expect(page.locator(".row")).to_have_text(["try 2", "end"])
    page.get_by_label("Attempt", exact=True).select_option("")
    expect(page.locator(".row")).to_have_count(6)


def test_d7_a_logs_place_survives_another_tab_back_and_a_reload(client, dashboard):
    job = client.run("seq 5000").job
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(line(page, 5000)).to_be_in_viewport()
    for number in range(4900, 2900, -50):  # far enough for the page to let the end go
        line(page, number).scroll_into_view_if_needed()
    expect(line(page, 5000)).to_have_count(0)
    before = top_of(line(page, 2950))
    for come_back in (page.go_back, page.get_by_role("link", name="Log", exact=True).click):
        page.get_by_role("link", name="Events").click()
        expect(page.locator("table")).to_be_visible()
        come_back()
        expect(line(page, 2950)).to_be_in_viewport()
        assert top_of(line(page, 2950)) == before
    page.reload()
    expect(line(page, 2950)).to_be_in_viewport()


@pytest.mark.parametrize("column", [6000, 300_000])
def test_d8_a_hit_far_along_a_line_is_marked_and_in_view(client, dashboard, column):
    client.run([PYTHON, "-c", f"print('start' + 'ab ' * {column // 3} + 'Needle-7' + ' cd' * 9000 + 'end')"])
    page = dashboard.open("#/search?pattern=needle-%5Cd&mode=regex&ignore_case=true")
    expect(page.locator(".hit mark")).to_have_text("Needle-7")
    page.keyboard.press("Enter")
    expect(page.locator(".row.target mark")).to_have_text("Needle-7")
    expect(page.locator(".row.target mark")).to_be_in_viewport()
    page.get_by_role("button", name="more characters").last.click()
    expect(page.locator(".row .text")).to_have_text(re.compile("^start.*end$"))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_d10_every_colour_is_legible_and_one_spans_lines(client, dashboard, theme):
    codes = [
        *range(30, 38),
        *range(90, 98),
        "38;2;250;250;250",
        "38;5;234",
        "2;37",
        7,
        "7;31",
        "7;97",
        43,
        "44;34",
        "47;37",
    ]
    samples = "".join(f"\x1b[{code}m{code}\x1b[0m " for code in codes)
    Path("log").write_text("\x1b[32m" + "green\n" * 500 + f"\x1b[0mplain\n{samples}\n")
    page = dashboard.open(f"#/job/{client.run('cat log').job.id}/log", theme=theme)
    expect(spans := line(page, 502).locator(".text span")).to_have_count(len(codes))
    assert min(span.evaluate(CONTRAST) for span in spans.all()) >= 4.49
    expect(spans.get_by_text("7;31")).to_have_css("background-color", "rgb(211, 47, 47)")
    red, green, blue = map(
        int, re.findall(r"\d+", line(page, 500).locator(".text span").evaluate("e => getComputedStyle(e).color"))
    )
    assert green > max(red, blue) + 50
    expect(line(page, 501).locator(".text span")).to_have_count(0)


def test_d14_why_leads_to_the_fatal_traceback(client, dashboard):
    program = "import traceback\ntry: {}['user']\nexcept KeyError: traceback.print_exc()\n"
    program += "import sys; print('step\\n' * 300, file=sys.stderr)\n{}['user']"
    job = client.run([PYTHON, "-c", program]).job
    page = dashboard.open(f"#/job/{job.id}/why")
    page.locator(".main-error a").click()
    expect(page.locator(".row.target")).to_have_attribute("data-line", str(job.lines))
    page.go_back()
    page.locator(".errors a", has_text="KeyError").click()
    expect(page.locator(".row.target")).to_have_attribute("data-line", str(job.lines))


def test_a_million_lines_from_a_file(client, dashboard, tmp_path):
    job = client.run("seq -f 'entry %.0f.' 1000000; echo 'error: broke'; exit 1", name="long").job
    client.export(tmp_path / "night.db")
    dashboard.serve("--db", tmp_path / "night.db")
    page = dashboard.open(f"#/job/{job.id}/log")
    expect(line(page, 1000001)).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("entry 654321.\n")
    page.locator(".hit", has_text="654321").press("Enter")
    expect(page.locator(".row.target")).to_have_text("entry 654321.")
    expect(page.locator(".row.target")).to_be_in_viewport()
    page.locator(".log").press("Home")
    expect(line(page, 1)).to_be_in_viewport()
    page.get_by_label("Go to line").fill("500000")
    page.keyboard.press("Enter")
    expect(line(page, 500000)).to_be_in_viewport()
    assert page.locator(".row").count() <= 1500


def test_scrolling_back_crosses_a_gap_and_names_it(configure, client, dashboard, tmp_path):
    configure('[retention]\nmax_job_size = "100kB"\n')
    job = client.run([PYTHON, "-c", "import os\nfor n in range(1, 4001): print(n, os.urandom(150).hex())"]).job
    client.prune()
    client.export(file := tmp_path / "gap.db")  # in the home, the gap widens once the index counts against the cap
    dashboard.serve("--db", file)
    stored = [each.line for each in Client(db=file).iter_lines(job.id, on_gap=lambda *_: None)]
    before, after = next((a, b) for a, b in pairwise(stored) if b > a + 1)
    page = dashboard.open(f"#/job/{job.id}/log?line={after}")
    expect(page.locator(".divider")).to_have_text(f"Lines {before + 1:,} to {after - 1:,} are no longer stored")
    expect(line(page, before)).to_have_count(1)


def test_a_redraw_does_not_undo_a_scroll_whose_event_is_still_to_come(client, dashboard):
    page = dashboard.open(f"#/job/{client.run('seq 300').job.id}/log")
    expect(line(page, 300)).to_be_visible()
    scrolled_by = page.evaluate("""async () => {
        const address = new URL("log/viewport.js", document.querySelector("script[type=module]").src);
        const viewport = new (await import(address)).Viewport({});
        const element = (viewport.element = document.querySelector(".log"));
        element.scrollTop = 2000;
        viewport.pause();
        element.scrollTop -= 500;
        viewport.restore();
        return element.scrollTop - 2000;
    }""")
    assert scrolled_by == -500


def copied(page):
    page.evaluate("navigator.clipboard.writeText('')")
    page.keyboard.press("Control+c")
    return eventually(lambda: page.evaluate("navigator.clipboard.readText()"))


def test_a_range_beyond_the_held_lines_is_copied_whole(client, dashboard):
    page = dashboard.open(f"#/job/{client.run('seq 5000').job.id}/log")
    line(page, 4990).locator(".content").click()
    for number in range(4900, 2900, -50):
        line(page, number).scroll_into_view_if_needed()
    expect(line(page, 4990)).to_have_count(0)
    line(page, 2991).locator(".content").click(position={"x": 1, "y": 5}, modifiers=["Shift"])
    assert copied(page).split("\n") == [str(number) for number in range(2991, 4991)]
    page.keyboard.press("Control+a")
    assert copied(page).split("\n") == [str(number) for number in range(1, 5001)]
    expect(page.locator(".announcement")).to_contain_text("Copied 5,000 lines.")
    line(page, 2995).locator(".text").dblclick()
    assert copied(page) == "2995"


def test_a_long_line_is_copied_whole_and_too_much_is_refused_aloud(client, dashboard):
    job = client.run([PYTHON, "-c", "print('first', '😀b ' * 20_000, 'last', sep='\\n')"]).job
    page = dashboard.open(f"#/job/{job.id}/log?line=2")
    line(page, 2).locator(".text").select_text()
    assert copied(page) == "😀b " * 20_000
    huge = client.run([PYTHON, "-c", "for _ in range(2100): print('x' * 10_000)"]).job
    page = dashboard.open(f"#/job/{huge.id}/log")
    expect(line(page, 2100)).to_have_count(1)
    page.locator(".log").press("Control+a")
    page.keyboard.press("Control+c")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was copied: that is more than 20,000,000 characters")


def test_a_chosen_attempt_says_that_it_has_ended_and_offers_the_next(client, dashboard):
    job = client.start("echo x >>tries; [ $(wc -l <tries) = 4 ] || echo try $(wc -l <tries); cat", until="try").job
    client.restart(job.id, until="try")
    page, whole = dashboard.open(f"#/job/{job.id}/log?attempt=2"), dashboard.open(f"#/job/{job.id}/log")
    expect(page.locator(".position")).to_contain_text("following")
    client.restart(job.id, until="try")
    expect(page.locator(".ended")).to_have_text("Attempt 2 has ended. Show attempt 3")
    expect(page.locator(".position")).not_to_contain_text("following")
    expect(page.locator(".row")).to_have_text(["try 2"])
    page.get_by_role("link", name="Show attempt 3").click()
    expect(page.locator(".log .divider, .row")).to_have_text([re.compile("Attempt 3"), "try 3"])
    client.restart(job.id)  # this one prints nothing
    expect(whole.locator(".divider")).to_have_text([re.compile(f"Attempt {number} ") for number in (1, 2, 3, 4)])


def test_a_scroll_just_after_follow_is_not_undone(client, dashboard):
    job = client.start("seq 300; cat", until="300").job
    page = dashboard.open(f"#/job/{job.id}/log?line=150")
    expect(line(page, 300)).to_have_count(1)
    held = []
    page.route("**/lines?before=*", lambda route: held.append(route))
    with page.expect_request("**/lines?before=*"):
        page.get_by_role("button", name="Follow").click()
    line(page, 200).evaluate("row => row.scrollIntoView()")
    expect(page.locator(".position")).to_have_text("300 lines, paused")
    held.pop().continue_()
    client.feed(job.id, "more\n")
    expect(line(page, 301)).to_have_count(1)
    expect(line(page, 200)).to_be_in_viewport()


def test_a_control_of_direction_is_named_and_reverses_nothing(client, dashboard):
    text = "error: left\u202eabc xyz"
    job = client.run(f"echo '{text}'; false").job
    is_in_order = """element => {
        const node = [...element.childNodes].at(-1), range = new Range();
        const left = at => (range.setStart(node, at), range.setEnd(node, at + 1), range.getBoundingClientRect().left);
        return left(0) < left(4);
    }"""
    views = {"": ".clue code", "#/search?pattern=error": ".hit .text", f"#/job/{job.id}/log": ".row .text"}
    for view, selector in views.items():
        page = dashboard.open(view)
        expect(page.locator(f"{selector} .control")).to_have_attribute("data-code", "U+202E")
        assert page.locator(selector).evaluate(is_in_order)
    page.locator(".log").press("Control+a")
    assert copied(page) == text


def test_a_job_that_waits_on_a_pipe_can_be_answered(client, dashboard, home):
    program = "print('hello', input('Name: ')); print('got', len(input('Password: ')))"
    job = client.start([PYTHON, "-uc", program], until_input=True).job
    page = dashboard.open()
    page.get_by_role("link", name="waits for input").click()
    page.get_by_label("Input").fill("Ada")
    page.keyboard.press("Enter")
    expect(page.locator(".log")).to_contain_text("hello Ada")
    page.get_by_label("Secret").check()
    page.get_by_label("Input").fill("hunter2-plum")
    page.get_by_label("Input").press("Enter")
    expect(page.locator(".job-top .badge")).to_have_text(["exited 0"])
    expect(page.locator(".send-outcome")).to_have_text("The secret was sent.")
    assert "got 12" in client.logs(job.id).output and files_holding(home, "hunter2-plum") == []
