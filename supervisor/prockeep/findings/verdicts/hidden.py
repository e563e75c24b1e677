"""What an exit code of 0 is worth when it is not that of every step, as in `pytest | tail`.

Such a run hides a failure, or shows that there is none, or leaves that open.
"""

import re
from functools import cache
from itertools import pairwise

import re2

from prockeep.findings.commands import ShellStep, steps
from prockeep.findings.content import only_shows
from prockeep.findings.digests import line_blocks
from prockeep.findings.extraction import any_line_of
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.text.roles import FAILED, pattern_of

_END_BYTES = 64 << 10  # a program that dies says why at its end
_PYTHON_FRAME = r'^  File ".+", line \d+'
# A caught exception is printed in the same form, but only from the frame that caught it, and more output follows.
_UNCAUGHT_IN_PYTHON = re2.compile(
    rb"(?m)^Traceback \(most recent call last\):\n  File .+, in (?:<module>|_run_module_as_main)$"
    rb"|%s.*\n(?:  .*\n)*.+\n\z" % _PYTHON_FRAME.encode()
)
_LAST_WORDS = (
    rf"{_PYTHON_FRAME}$",  # a syntax error
    r"^Node\.js v\d+\.\d+\.\d+$",
    r'^Exception in thread "main" ',
    r"^goroutine \d+ .*\[running\]:$|^exit status [1-9]\d*$",
    r"^thread 'main'.* panicked at ",
    r"^\S+:\d+:in [`'].*': .+ \([\w:]+\)$",  # Ruby
    r"^g?make(?:\[\d+\])?: \*\*\* |^ninja: build stopped: |^npm (?:error|ERR!) |^error: could not compile ",
    r"^\S*sh:.*(?:command not found|: not found$|Segmentation fault)",
)
_CLOSED_PIPE = ("Broken pipe", r"\bEPIPE\b")  # `head` has left, which is no fault of the program

_FETCHES_LOG = re.compile(r"(?:journalctl|dmesg|curl|wget|gh|(?:docker|podman|kubectl|pm2|prockeep)\b.* logs)(?: |$)")
_PRINTS_FILE = re.compile(r"(?:z?cat|head|tail|sed|awk|less|[efz]?grep|rg|jq|git (?:log|show|diff|grep))(?: |$)")
_WRITTEN_FILE = re.compile(r"> ?(\S+)")
_KEEPS_END = re.compile(r"(?:tail|tee|cat)(?: |$)")
_HEAD = re.compile(r"head(?: -(?:n ?)?(?P<lines>\d{1,9}))?")
_LINES_OF_HEAD = 10
_pattern = cache(any_line_of)


def hides_failure(run: EndedRun) -> bool:
    """Tell whether it has exited 0, though its tools have listed or counted failures, or a program in it has died."""
    if not run.has_passed or run.has_shown_success or not _does_work(run):
        return False
    report = run.report
    if report.findings or not (report.is_whole or run.log.dropped(*run.bounds)):
        return True
    return not report.has_tests and shows_crash(run)  # tests that pass may well log an exception


def shows_crash(run: EndedRun) -> bool:
    """Tell whether the output of a run that exited 0 has the last words of one of its own programs."""
    if not run.has_passed or (run.selection.has_own_status and not run.selection.has_pipe):
        return False
    end = _end_of_output(run)
    has_last_words = _pattern(_LAST_WORDS).occurs_in(end) or _UNCAUGHT_IN_PYTHON.search(end)
    if not has_last_words or _pattern(_CLOSED_PIPE).occurs_in(end):
        return False
    parts = steps(run.spec.shown_command)
    has_document = any(word.startswith("<<") for step in parts for word in step.words)  # its lines pass for steps
    return _loses_status(parts) and not has_document and not _quotes_other_output(parts)


def may_hide_failure(run: EndedRun) -> bool:
    """Tell whether its exit code is not that of every step, and a line near its end so much as states a failure."""
    if run.has_shown_success:
        return False
    end = _end_of_output(run)
    signs = (pattern_of(FAILED, with_prefixes=True), _pattern((_PYTHON_FRAME, *_LAST_WORDS)))
    return any(each.occurs_in(end) for each in signs)


def rules_out_failure(run: EndedRun) -> bool:
    """Tell whether a run that hides no failure would have shown one, as `pytest | head -1` would not."""
    if run.has_shown_success or not _loses_status(parts := steps(run.spec.shown_command)):
        return True
    if run.is_stored and any(each.has_summary for each in run.report.coverage):
        return True
    filters = (after for step, after in pairwise(parts) if step.operator == "|")
    shows_end = not run.selection.has_redirection and all(_keeps_end(each, run) for each in filters)
    return shows_end and not may_hide_failure(run)


def _keeps_end(step: ShellStep, run: EndedRun) -> bool:
    if head := _HEAD.fullmatch(step.text):
        return run.log.tip.lines < int(head["lines"] or _LINES_OF_HEAD)
    return bool(_KEEPS_END.match(step.text))


def _loses_status(parts: list[ShellStep]) -> bool:
    return any(_works(step) and step.operator != "&&" for step in parts[:-1])


def _does_work(run: EndedRun) -> bool:
    parts = steps(run.spec.shown_command)
    return not parts or any(map(_works, parts))


def _works(step: ShellStep) -> bool:
    return not (only_shows([step.text]) or _FETCHES_LOG.match(step.text) or step.words[0] in ("tee", "true", "sleep"))


def _quotes_other_output(parts: list[ShellStep]) -> bool:
    """Tell whether a command prints a log, or a file that it has not just written."""
    written = {name for step in parts for name in _WRITTEN_FILE.findall(step.text)}
    pipelines: list[list[ShellStep]] = [[]]
    for step in parts:
        pipelines[-1].append(step)
        pipelines += [[]] * (step.operator != "|")
    return any(
        (_FETCHES_LOG.match(first.text) or _PRINTS_FILE.match(first.text)) and written.isdisjoint(first.words)
        for first, *filters in filter(None, pipelines)
        if not any(map(_works, filters))
    )


def _end_of_output(run: EndedRun) -> bytes:
    start, end = run.bounds
    return b"".join(each.text for each in line_blocks(run.log, start + max(0, run.size - _END_BYTES), end))
