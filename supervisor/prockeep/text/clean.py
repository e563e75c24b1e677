"""Clean text: the one definition that reading, waiting and searching share.

No rule reaches across a newline, so cleaning many lines at once equals cleaning each, and keeps their count.
"""

import codecs
import re

from prockeep.secrets.labels import OPENING
from prockeep.text.redraws import MOTION, collapse

# The end of a sequence is optional, so half of one is held back like the rest.
_SEQUENCE = rb"(?:\[[0-?]*+[ -/]*+[@-~]?|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[ -/]*+[0-~]?)"
ESCAPE = re.compile(rb"\x1b" + _SEQUENCE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*+m")
_NOT_MOTION = re.compile(rb"\x1b(?!" + MOTION.encode() + rb")" + _SEQUENCE)
_MOVES = re.compile(rb"[\r\x08\x1b]")
_LONGEST_LABEL = 100
_SILENT = b"\x07\x0e\x0f"  # the bell, and shifts of character set


def clean_bytes(data: bytes, width: int = 0, unfinished: bool = False) -> bytes:
    """Return clean text in UTF-8. `width` is the terminal's, at which lines wrap; 0 for pipes."""
    if not data.isascii():
        text, used = codecs.utf_8_decode(data, "replace", not unfinished)
        if used < len(data) or "\ufffd" in text:
            data = text.encode()
    if b"\x1b" in data:
        uncoloured = _COLOUR.sub(b"", data)  # the usual case, at twice the speed
        data = _NOT_MOTION.sub(b"", data) if b"\x1b" in uncoloured else uncoloured
    if any(byte in data for byte in _SILENT):
        data = data.translate(None, _SILENT)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    if b"\r" in data or b"\x08" in data or b"\x1b" in data:
        lines = data.split(b"\n")
        data = b"\n".join(collapse(line.decode(), width).encode() if _MOVES.search(line) else line for line in lines)
    return data


def clean(data: bytes, width: int = 0, unfinished: bool = False) -> str:
    return clean_bytes(data, width, unfinished).decode()


def safe_cut(data: bytes) -> int:
    """Find the last place before the end of `data` that is inside no character, escape sequence or label."""
    cut = len(data) - 1
    while cut > len(data) - 4 and (data[cut] & 0xC0 == 0x80 or data[cut - 1] == 0x0D):
        cut -= 1
    for sequence in ESCAPE.finditer(data, max(0, cut - 4096)):
        if sequence.start() < cut < sequence.end():
            return sequence.start()
    label = data.rfind(OPENING, max(1, cut - _LONGEST_LABEL), cut + len(OPENING) - 1)
    return label if label > 0 and b"]" not in data[label:cut] else cut
