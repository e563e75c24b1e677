"""What one run printed that another did not, whatever their numbers, times and ids."""

from collections.abc import Iterable, Iterator
from zlib import crc32

from prockeep.text.digest.batches import LineBlock
from prockeep.text.digest.roles import Role, pattern_of
from prockeep.text.templates import template

_TIMESTAMP_LEFT = "\ufeff#[] "  # only one of the runs may have had timestamps


def _keys(block: LineBlock) -> list[int]:
    """Hash each line's template, so that a million of them fit in memory. The length makes a clash rarer."""
    templates = template(block.text.decode()).split("\n")[:-1]
    for index in pattern_of(Role.BAD_NUMBER).matching_lines(block.text):
        templates[index] += "!"
    return [crc32(key := each.strip(_TIMESTAMP_LEFT).encode()) | len(key) << 32 for each in templates]


class NewLines:
    """Knows the templates of one run's lines, and counts the lines of another that have none of them."""

    def __init__(self, other: Iterable[LineBlock]) -> None:
        self.count = 0
        self._known = {0, *(key for block in other for key in _keys(block))}

    def of(self, blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
        """Yield the blocks with each known line made blank, so that the others keep their numbers."""
        for block in blocks:
            pairs = zip(block.text.split(b"\n"), _keys(block), strict=False)
            lines = [b"" if key in self._known else line for line, key in pairs]
            self.count += len(lines) - lines.count(b"")
            yield block._replace(text=b"\n".join(lines) + b"\n")
