import re
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from prockeep import Client
from tests.support.commands import PYTHON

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
