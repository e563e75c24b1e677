import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from prockeep.text.clean import clean, clean_bytes, safe_cut
from prockeep.text.printable import one_line
from prockeep.text.redraws import collapse, replay
from prockeep.text.styles import styled

PARTS = [
    b"\x1b",
    b"[",
    b"]",
    b"1",
    b"999",
    b";",
    b"\x07",
    b"\r",
    b"\n",
    b"\x08",
    b"\xf0\x9f",
    b"\x90\x8d",
    b"\xff",
    b"ab ",
]
PARTS += [
    b"\x1b[31m",
    b"\x1b[K",
    b"\x1b[2K",
    b"\x1b[3D",
    b"\x1b[5C",
    b"\x1b[A",
    b"\x1b[2P",
    b"\x1b[@",
    "漢".encode(),
    b"m",
]
OUTPUT = st.lists(st.sampled_from(PARTS), max_size=30).map(b"".join) | st.binary(max_size=60)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        (b"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b\x1b(B", "ab"),
        (b"10%\r50%\r100%\n", "100%\n"),
        (b"loading...\r\x1b[Kdone\n", "done\n"),
        (b"abcdef\rXY\n", "XYcdef\n"),
        (b"cat\x08\x08ut\n", "cut\n"),
        (b"typo\x08 \x08\n", "typ\n"),
        (b">>> p\x1b[5D>>> pr\x1b[6D>>> pri", ">>> pri"),
        ("漢字\b\bxy".encode(), "漢xy"),
        (b"a\xff\x00b", "a\ufffd\x00b"),
        (b"\x1b[01m\x1b[Kerror:\x1b[m\x1b[K x", "error: x"),
    ],
)
def test_what_a_person_would_see(raw, text):
    assert clean(raw) == text


def test_a_return_on_a_wrapped_line_stays_in_its_row():
    assert clean(b"0123456789 \rabc", width=10) == "0123456789abc"


@pytest.mark.parametrize("half", [b"\xf0\x9f", b"\x1b", b"\x1b[1", b"\x1b]0;tit"])
def test_half_a_character_or_escape_is_held_back(half):
    assert clean(b"a" + half, unfinished=True) == "a"


@given(OUTPUT, st.sampled_from([0, 4, 80]))
@example(b"\r\x07\n", 0)
def test_cleaning_a_block_equals_cleaning_each_line(raw, width):
    text, lines = clean_bytes(raw, width), raw.split(b"\n")
    assert text == b"".join(clean_bytes(line + b"\n", width) for line in lines[:-1]) + clean_bytes(lines[-1], width)
    assert text.count(b"\n") == raw.count(b"\n")
    assert not set(text.decode()) & set("\x1b\r\x08")


@given(OUTPUT)
def test_colours_never_change_the_text(raw):
    line = raw.replace(b"\n", b"")
    assert "".join(run.text for run in styled(line, 0)) == clean(line)


def test_colours():
    runs = styled(b"\x1b[1;31ma\x1b[22;38;5;196mb\x1b[0mc\n", 0)
    assert runs == [("a", {"bold": 1, "fg": 1}), ("b", {"fg": "#ff0000"}), ("c", {})]


@pytest.mark.parametrize("end", ["🐍".encode(), b"\x1b[31m", b"\x1b[3", b"\xf0\x9f"])
def test_a_long_line_is_not_cut_inside_a_character_or_an_escape(end):
    assert safe_cut(b"x" * 10 + end) == 10


@given(st.text())
def test_a_table_cell_holds_no_control_character(text):
    assert not any(character < " " or "\x7f" <= character <= "\x9f" for character in one_line(text))


DRAFT_PARTS = ["\r", "\x1b[G", "\x1b[1G", "\x1b[K", "\x1b[2K", "\x1b[1K", "\x1b[3C", "\x1b[A", "\x08", "abc", "x", "漢"]


@pytest.mark.exhaustive
@settings(max_examples=2000)
@given(st.lists(st.sampled_from(DRAFT_PARTS), max_size=20).map("".join), st.sampled_from([0, 4, 7, 40]))
def test_skipping_erased_drafts_changes_no_line(line, width):
    assert collapse(line, width).rstrip(" ") == replay(line, width).rstrip(" ")
