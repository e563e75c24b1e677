import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.summary import DigestedJob
from prockeep.findings.digests import digest_of
from prockeep.text.budgets import Budget

FAILED, LIVE, PASSED = DigestedJob(), DigestedJob(is_live=True), DigestedJob(has_passed=True, is_terse=True)
CUT = re.compile(r"\[… ([\d,]+) characters …\]")
OMISSION = re.compile(r"\[lines? (\d+)(?:-(\d+))? omitted\]")
COUNT = re.compile(r"\[\d+ like (this|these \d+ lines)\]")
SAMPLES = ["", "   ", "ERROR boom {}", "a.c:{}:1: error: bad", "    at f (a.js:{})", "warning: é {}", "ok {}", "{}"]
LINES = st.builds(str.format, st.sampled_from([*SAMPLES, "x " * 1010 + "{}", "3 failed"]), st.integers(0, 30))


def digest(lines, size=8000, block=1000, run=FAILED):
    starts = range(0, len(lines), block)
    blocks = (LineBlock(at + 1, "".join(f"{line}\n" for line in lines[at : at + block]).encode()) for at in starts)
    return digest_of(blocks, Budget(size), run)


def is_cut_from(shown, line):
    """Each marker must count exactly what it stands for."""
    parts = [f".{{{part.replace(',', '')}}}" if at % 2 else re.escape(part) for at, part in enumerate(CUT.split(shown))]
    return re.fullmatch("".join(parts), line)


def routine(count):
    return [f"copied item {number} of {count}" for number in range(count)]


@pytest.mark.exhaustive
@settings(max_examples=30)
@given(st.lists(st.tuples(LINES, st.sampled_from([1, 1, 1, 1, 3, 30, 700])), max_size=12), st.integers(200, 3000))
def test_a_digest_is_real_lines_in_order_with_every_omission_marked(runs, size):
    lines = [line for line, times in runs for _ in range(times)]
    result, number, shown = digest(lines, size, run=LIVE), 1, 0
    assert len(result.text) <= size
    for line in result.text.splitlines():
        if marker := OMISSION.fullmatch(line):
            assert int(marker[1]) == number
            number = int(marker[2] or marker[1]) + 1
        elif not COUNT.fullmatch(line):
            assert is_cut_from(line, lines[number - 1])
            number, shown = number + 1, shown + 1
    assert (number - 1, result.shown_lines, result.omitted_lines) == (len(lines), shown, len(lines) - shown)
    assert digest(lines, size, block=7, run=LIVE) == result
    assert len((grouped := digest(lines, size)).text) <= size
    assert digest(lines, size, block=7) == grouped


def test_routine_lines_do_not_pad_it_out():
    assert len(digest([*routine(5000), "ERROR no space left", *routine(5000)]).text) < 400


def test_repeats_are_shown_once_with_their_count_however_long_the_log():
    lines = [line for number in range(500) for line in (f"ERROR request {number * 7919:08x} timed out", *routine(200))]
    text = digest(lines).text
    assert (text.count("timed out"), text.count("timed out\n[500 like this]")) == (1, 1), text


@pytest.mark.parametrize("every", [1, 50, 20_000])
def test_the_skimmed_middle_of_a_huge_log_gives_its_failures_with_context_and_counts(every):
    lines = [f"{'ERROR slow' if number % every == 0 else 'copied'} {number:0120}" for number in range(120_000)]
    lines[89_999:90_001] = ["fatal: the index is corrupt", "    at rebuild (index.js:40)"]
    text, errors = digest(lines).text, sum(line.startswith("ERROR") for line in lines)
    assert "fatal: the index is corrupt\n    at rebuild (index.js:40)\n" in text
    assert f"[{errors} like this]" in text
    assert not re.search(r"copied \d+\n\[\d+ like", text)  # their count is only a lower bound


@pytest.mark.parametrize(
    ("line", "good", "bad"),
    [
        ('"GET /health HTTP/1.1" {} 12', 200, 503),
        ("worker exited with code {}", 0, 137),
        ('{{"level": {}, "msg": "done"}}', 30, 50),
        ("suite: 9 passed, {} failed", 0, 2),
    ],
)
def test_a_failure_that_differs_by_a_number_alone_is_not_folded_into_successes(line, good, bad):
    assert line.format(bad) in digest([line.format(bad if number == 2000 else good) for number in range(4000)]).text


def test_every_distinct_failure_is_shown_while_there_is_room():
    failures = [f"FAIL: case {number} expected {number * 2}, got {number * 3}" for number in range(1, 10)]
    text = digest([line for failure in failures for line in (failure, *routine(300))]).text
    assert [failure for failure in failures if failure not in text] == []


def test_one_message_keeps_each_of_its_places():
    lines = [line for number in range(1, 48) for line in ("E711 Comparison to `None`", f" --> a.py:{number}:1", "")]
    text = digest([*routine(999), *lines]).text
    assert (text.count("E711"), text[:8]) == (1, "47x E711")
    assert set(re.findall(r"a\.py:(\d+)", text)) == set(map(str, range(1, 48)))


def test_spare_room_goes_to_a_long_failure():
    line = f'{{"level": "error", "context": "{"x " * 700}", "msg": "the pool is empty"}}'
    assert line in digest([*routine(999), line, *routine(999)]).text


def test_a_tool_that_uses_no_known_word_shows_its_odd_line():
    assert "the flux is off by 7" in digest([*routine(4000), "the flux is off by 7", *routine(4000)]).text


def test_a_flood_of_one_kind_of_error_does_not_crowd_out_another():
    flood = [f"src/file_{chr(103 + n % 20)}{chr(103 + n // 20)}.c:{n}:1: error: unknown type" for n in range(400)]
    text = digest([*flood[:200], "ld: fatal: library ssl is missing", *flood[200:]], 2000).text
    assert flood[0] in text
    assert "library ssl is missing" in text


def test_a_trace_keeps_the_users_frames_and_drops_a_librarys():
    frame = '  File "/venv/lib/python3.12/site-packages/{0}/{0}.py", line 9, in {0}\n    return {0}()'
    library = "\n".join(frame.format(f"layer_{letter}") for letter in "ghijklmnopqrstuvwxyz").split("\n")
    own = ['  File "/app/views.py", line 12, in show', "    return rows[3]", "IndexError: list index out of range"]
    text = digest([*routine(999), "Traceback (most recent call last):", *library, *own, *routine(999)]).text
    assert "\n".join(own) in text
    assert text.count("site-packages") <= 1


def test_an_exception_of_any_name_ends_a_trace_of_any_length():
    frames = [f'  File "/app/step_{n}.py", line 1, in run\n    step_{n + 1}.run()' for n in range(100)]
    trace = "\n".join(["Traceback (most recent call last):", *frames, "    raise Gone(user)", "app.Gone: ada"])
    assert "raise Gone(user)\napp.Gone: ada\n" in digest([*routine(999), *trace.split("\n"), *routine(999)]).text


@pytest.mark.parametrize("filler", ["x", "é"])
def test_a_long_line_is_cut_around_its_failure(filler):
    text = digest([*routine(900), f"{filler * 50_000} fatal: bad object {filler * 50_000}", *routine(900)]).text
    assert "fatal: bad object" in text
    assert len(text) < 2400


def words(count):
    """Lines that are routine, but that differ in more than numbers."""
    return [f"visited /{''.join(chr(103 + int(digit)) for digit in str(number))}/page" for number in range(count)]


@pytest.mark.parametrize("bad", [[250], [3, 150, 290]])
@pytest.mark.parametrize("sign", ['"status": "error"', '"error": "no price"', '"ok": false'])
def test_r5_a_report_on_one_line_is_cut_around_each_error_and_says_how_much_went(bad, sign):
    fine = '"status": "ok", "error": null, "errors": []'
    line = f"[{', '.join(f'{{{chr(34)}id{chr(34)}: {n}, {sign if n in bad else fine}}}' for n in range(300))}]"
    for size in (8000, 2200):
        shown = digest([line], size).text.removesuffix("\n")
        assert is_cut_from(shown, line)
        assert [number for number in bad if f'"id": {number}, {sign}' not in shown] == [] or size < 8000
        assert f'"id": {bad[0]}, {sign}' in shown


def test_r6_spare_room_goes_to_the_end_unless_the_cause_is_plain():
    lines = [*words(3000), "visited /the/one/that/matters", *words(3200)[3000:]]
    assert "/the/one/that/matters" in digest(lines).text
    assert len(digest([*lines, "ValueError: no such page"]).text) < 600
    assert len(digest(lines, run=PASSED).text) < 600


@pytest.mark.parametrize(
    "report",
    [
        ["  1) test sums (ShopTest)", "     test/shop_test.exs:6", "     code: 13 = total(3)"],
        ["Two-argument open used at line 69, column 28.  See page 207.", 'The command "critic" exited with 2.'],
        ["Issues", "  01. 301 https://a.example/x", "  02. 404 https://a.example/y", "lint exited with 1"],
        ["[-] totals agree", "Expected: 12", "Actual  : 13"],
    ],
)
def test_r7_a_failure_of_an_unknown_tool_is_found_far_from_the_end(report):
    later = [*words(1500), 'The command "deploy" exited with 0.']
    text = digest([*words(1500), *report, *later], 4000).text
    assert [line for line in report if line not in text] == []


def test_r4_each_distinct_warning_of_a_build_that_passed_is_shown():
    warnings = [f"a.c:{n}:1: warning: writing {n + 5} bytes into a region of size 4 [-Woverflow]" for n in range(40)]
    lines = [line for each in warnings for line in (each, "a.c:1:1: note: the object is here", *routine(30))]
    text = digest(lines, run=PASSED).text
    assert [each for each in warnings if each not in text] == []
