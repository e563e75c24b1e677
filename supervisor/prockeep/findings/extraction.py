"""Reading the findings in a log of any size, by the formats of `formats`."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from prockeep.findings.digest.batches import LineBlock, joined
from prockeep.findings.finding import FindingKind, Findings, LogFinding, SourcePlace
from prockeep.findings.formats import TOOLS, Format, Proof, ToolOutput
from prockeep.text.patterns import AsciiPattern
from prockeep.text.prefixes import after_any_prefix, without_prefixes

_MAX_PASSAGES = 15_000
_MAX_READ_BYTES = 32 << 20  # of the stretches that hold findings; these limits keep a digest within seconds
_LONGEST_PASSAGE_LINES = 20_000
_LOOKAHEAD_LINES = 3  # a passage that ends this close to the end of a batch may go on in the next
_LEAD_LINES = 60
_LIBRARY = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|lib/python3[.\d]*|\.cargo/registry|\.rustup|pkg/mod)/"
    r"|^(?:/rustc/|/usr/(?:local/)?(?:bin|lib|include|share)|node:|<|_testmain)|/src/(?:runtime|testing|reflect)/\w+\.(?:go|s)$"
)
_is_library = lru_cache(1000)(_LIBRARY.search)
_PYTEST_MARK = re.compile(r"^E(?: {1,3}|$)")
_PADDING = re.compile(r" {2,}")


@cache
def multiline(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


def any_line_of(patterns: Iterable[str]) -> AsciiPattern:
    return AsciiPattern("|".join(re.sub(r"\(\?P<\w+>", "(?:", each) for each in patterns if each))


class Grammar:
    """The formats of some tools, compiled on first use. The first one that fits a passage counts."""

    def __init__(self, tools: Mapping[str, ToolOutput]) -> None:
        self.tools = tools
        self.opening_lines = [
            line
            for tool in tools.values()
            for line in (tool.tally, tool.footer, tool.recap, *(each.opens for each in tool.formats))
        ]

    @cached_property
    def openings(self) -> AsciiPattern:
        """Matches the lines, with their prefixes, that make a stretch worth reading."""
        return any_line_of(map(after_any_prefix, self.opening_lines))

    @cached_property
    def landmarks(self) -> AsciiPattern:
        return any_line_of([*self.opening_lines, *(tool.heading for tool in self.tools.values())])

    @cached_property
    def _formats(self) -> list[tuple[str, Format, re.Pattern[str]]]:
        forms = ((name, form) for name, tool in self.tools.items() for form in tool.formats)
        return [(name, form, multiline(rf"{form.opens}.*\n{form.body}")) for name, form in forms]

    def passage_at(self, text: str, start: int) -> tuple[str, Format, re.Match[str]] | None:
        for name, form, pattern in self._formats:
            if match := pattern.match(text, start):
                return name, form, match
        return None


OF_RUNS = Grammar(TOOLS)


def extract(blocks: Iterable[LineBlock], cwd: str = "", grammar: Grammar = OF_RUNS) -> Findings:
    extractor = Extractor(cwd, grammar)
    for block in joined(blocks):
        extractor.add(block)
    return extractor.result()


class _Passage(NamedTuple):
    finding: LogFinding
    proof: Proof


class Extractor:
    """Takes a log batch by batch. Only those near an opening line cost any time."""

    def __init__(self, cwd: str = "", grammar: Grammar = OF_RUNS) -> None:
        self._grammar = grammar
        self._root = cwd.rstrip("/") + "/" if cwd else ""
        self._passages: list[_Passage] = []
        self._headings: dict[str, dict[str, str]] = {}  # by tool
        self._since_footer = 0  # an index of `_passages`
        self._recaps: dict[str, int] = {}  # the line of each tool's first
        self._tallies: Counter[str] = Counter()
        self._before = LineBlock(0, b"")  # what is read again with the next batch
        self._next_line = 0  # earlier lines are done with
        self._is_unfinished = False
        self._read_bytes = 0

    @property
    def _is_full(self) -> bool:
        return self._read_bytes > _MAX_READ_BYTES or len(self._passages) > _MAX_PASSAGES

    def add(self, block: LineBlock, has_opening: bool | None = None) -> None:
        """Take the next batch. A caller that knows whether it has an opening line saves a search for one."""
        if has_opening is None:
            has_opening = self._grammar.openings.occurs_in(block.text)
        if self._is_full or not (has_opening or self._is_unfinished):
            self._before = block
            return
        if self._before.first_line + self._before.text.count(b"\n") == block.first_line:
            block = LineBlock(self._before.first_line, self._before.text + block.text)
        elif self._is_unfinished:
            self._read(self._before, is_last=True)
        self._read(block, is_last=False)

    def result(self) -> Findings:
        if self._is_full:  # a part of them would give wrong counts
            return Findings([], is_whole=False)
        if self._is_unfinished:
            self._read(self._before, is_last=True)
        found = _without_parents(_without_repeats(_merged(self._passages), self._recaps))
        counts = Counter((each.tool, each.kind) for each in found)
        agrees = all(
            counts[tool, FindingKind.TEST] <= tally <= counts[tool, FindingKind.TEST] + counts[tool, FindingKind.ERROR]
            for tool, tally in self._tallies.items()
        )
        return Findings(found, agrees)

    def _read(self, block: LineBlock, is_last: bool) -> None:
        self._read_bytes += len(block.text)
        raw = block.text.decode().split("\n")[:-1]
        lines = [line.rstrip() for line in without_prefixes(raw)]
        text = "\n".join(lines) + "\n"
        starts = [0, *accumulate(len(line) + 1 for line in lines)]
        stop, self._is_unfinished = len(lines), False
        for index in self._grammar.landmarks.matching_lines(text.encode()):
            if block.first_line + index < self._next_line:
                continue
            opened = self._grammar.passage_at(text, starts[index])
            size = opened[2][0].count("\n") if opened else 1
            if not is_last and index + size > len(lines) - _LOOKAHEAD_LINES and size < _LONGEST_PASSAGE_LINES:
                stop, self._is_unfinished = index, True
                break
            if opened:
                tool, form, match = opened
                lead = _lead(form, lines, index, max(0, self._next_line - block.first_line))
                span = range(block.first_line + index - len(lead), block.first_line + index + size)
                self._add_passage(tool, form, match, lead, span)
            else:
                self._note_landmark(lines[index], block.first_line + index)
            self._next_line = block.first_line + index + size
        kept = max(0, stop - _LEAD_LINES)
        self._before = LineBlock(block.first_line + kept, "".join(f"{line}\n" for line in raw[kept:]).encode())

    def _note_landmark(self, line: str, number: int) -> None:
        for name, tool in self._grammar.tools.items():
            if tool.heading and (found := multiline(tool.heading).match(line)):
                self._headings[name] = found.groupdict()
            if tool.recap and multiline(tool.recap).match(line):
                self._recaps.setdefault(name, number)
            if tool.tally and (found := multiline(tool.tally).match(line)):
                self._tallies[name] += sum(int(count) for count in found.groups() if count)
            if tool.footer and (found := multiline(tool.footer).match(line)):
                for at, (finding, proof) in enumerate(self._passages[self._since_footer :], self._since_footer):
                    if finding.tool == name and finding.name:
                        self._passages[at] = _Passage(finding._replace(suite=found["suite"] + tool.joint), proof)
                self._since_footer = len(self._passages)

    def _add_passage(self, tool: str, form: Format, match: re.Match[str], lead: list[str], span: range) -> None:
        finding = _finding(tool, form, self._headings.get(tool, {}), match, lead, span)
        if finding.place and finding.place.file.startswith(("/", ".")):
            file = finding.place.file.removeprefix(self._root).removeprefix("./")
            finding = finding._replace(place=finding.place._replace(file=file))
        at = len(self._passages) - 1
        if (
            finding.is_indirect
            and not finding.place
            and at >= 0
            and self._passages[at].finding.spans[0].stop == span.start
        ):
            finding = finding._replace(place=self._passages[at].finding.place)  # the same instantiation goes on
        while form.shares_body and finding.message and at >= 0 and _lacks_body(self._passages[at].finding, tool):
            above = self._passages[at].finding
            shared = finding._replace(name=above.name, suite=above.suite, spans=(span, *above.spans))
            self._passages[at], at = _Passage(shared, form.proof), at - 1
        self._passages.append(_Passage(finding, form.proof))


def _finding(
    tool: str, form: Format, heading: dict[str, str], match: re.Match[str], lead: list[str], span: range
) -> LogFinding:
    """Fill in a finding. A test's body knows more than its first line, and a diagnostic's first line knows best."""
    first_line, _, body = match[0].partition("\n")
    body, *printed = multiline(form.printed).split(body) if form.printed else [body]
    opening = heading | _given(match)
    is_indirect = "name" not in opening and bool(_is_library(opening.get("file", ""))) and bool(form.places)
    if is_indirect:
        del opening["file"]
    in_body = _place_in("\n".join([*lead, body]), form) | _message_in(body, form) if body or lead else {}
    fields = opening | in_body if "name" in opening or is_indirect else in_body | opening
    message = _PADDING.sub("  ", fields.get("message", "").strip())
    rest = _filled(fields.get("more", "") if "name" in opening else "\n".join([body, *lead]))
    more = [_PYTEST_MARK.sub("", line) for line in rest if line != "E"]
    if message.endswith(":") and len(more) == 1:
        message, more = f"{message} {more[0].strip()}", []
    return LogFinding(
        tool=tool,
        kind=FindingKind.WARNING if fields.get("severity", "").lower() == "warning" else form.kind,
        name=fields.get("name", "") + fields.get("case", ""),
        suite=fields["suite"] + TOOLS[tool].joint if "suite" in fields else "",
        message=message,
        place=SourcePlace(fields["file"], int(fields["line"][:18])) if {"file", "line"} <= fields.keys() else None,
        spans=(span,),
        first_line=first_line,
        more=tuple(more),
        source=fields.get("source", "").strip(),
        printed=tuple(_filled(fields.get("printed", "") + "".join(printed))),
        is_indirect=is_indirect,
    )


def _lead(form: Format, lines: list[str], index: int, earliest: int) -> list[str]:
    start = index
    while form.lead and start > max(earliest, index - _LEAD_LINES) and multiline(form.lead).match(lines[start - 1]):
        start -= 1
    return lines[start:index]


def _lacks_body(finding: LogFinding, tool: str) -> bool:
    return finding.tool == tool and not finding.message and len(finding.spans[0]) == 1


def _given(match: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in match.groupdict().items() if value}


def _filled(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _message_in(body: str, form: Format) -> dict[str, str]:
    for pattern in form.messages:
        if found := list(multiline(pattern).finditer(body)):
            return _given(found[-1 if form.ends_with_cause else 0])
    return {}


def _place_in(body: str, form: Format) -> dict[str, str]:
    """Find the innermost frame that is not a library's."""
    frames = (each for pattern in form.places for each in _matches(pattern, body))
    own = sorted(
        (each for each in frames if not _is_library(each["file"])),
        key=lambda each: each.start("file") - len(each.string),
    )
    return _given(own[-1 if form.ends_with_cause else 0]) if own else {}


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Find all matches. `re` finds a newline many times faster than it tries `^` at each character."""
    if not pattern.startswith("^"):
        yield from multiline(pattern).finditer(text)
        return
    search, text, at = multiline(f"\n{pattern[1:]}").search, f"\n{text}", 0
    while found := search(text, at):
        yield found
        at = max(found.end() - 1, found.start() + 1)


def _merged(passages: list[_Passage]) -> list[LogFinding]:
    """Join each listed test with the passages that explain it. Tests of one name come in the same order in both."""
    explaining: dict[tuple[str, str], deque[LogFinding]] = defaultdict(deque)
    for finding, proof in passages:
        if proof is not Proof.LISTING and finding.message:
            explaining[_short_name(finding)].append(finding)
    found, used = [], set[int]()
    for finding in (each for each, proof in passages if proof is Proof.LISTING):
        reports = explaining[_short_name(finding)]
        if report := next((each for each in reports if each.suite in ("", finding.suite)), None):
            reports.remove(report)
            used.add(id(report))
            fuller, other = (finding, report) if finding.place else (report, finding)
            found.append(fuller._replace(name=finding.name, suite=finding.suite, spans=fuller.spans + other.spans))
        else:
            found.append(finding)
    found += [each for each, proof in passages if proof is Proof.REPORT and each.message and id(each) not in used]
    return sorted(found, key=lambda each: each.line)


def _short_name(finding: LogFinding) -> tuple[str, str]:
    return finding.tool, finding.name.replace("::", ".").replace(" ", "")


def _without_repeats(found: list[LogFinding], recaps: dict[str, int]) -> list[LogFinding]:
    """Join what was printed again: a test in its runner's recap, or a header's error for each file that includes it."""
    kept: list[list[LogFinding]] = []
    earlier: dict[object, deque[list[LogFinding]]] = defaultdict(deque)
    for each in found:
        if each.name and each.tool not in recaps:
            kept.append([each])
            continue
        alike = earlier[each.identity, each.place, each.message, () if each.name else (each.first_line, each.more[:1])]
        if alike and not each.name:
            alike[0].append(each)
        elif alike and each.line > recaps.get(each.tool, each.line):
            alike.popleft().append(each)
        else:
            kept.append([each])
            alike.append(kept[-1])
    return [
        first._replace(spans=tuple(span for each in (first, *again) for span in each.spans)) if again else first
        for first, *again in kept
    ]


def _without_parents(found: list[LogFinding]) -> list[LogFinding]:
    """Leave out a test that has failed only because its subtests have."""
    subtests = (each for each in found if "/" in each.name)
    parents = {each.name[:at] for each in subtests for at, letter in enumerate(each.name) if letter == "/"}
    return [each for each in found if each.message or each.name not in parents]
