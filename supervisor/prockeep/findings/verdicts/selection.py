"""What a command asks its tools to run, apart from how they are to print it."""

import os
import re
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from prockeep.findings.commands import steps
from prockeep.findings.content import only_shows
from prockeep.model.record import Spec

_SPACE = "\0"  # stands for one inside a word
_LAUNCHERS = r"(?:(?:timeout \d\S*|time|env|npx|(?:uv|poetry|pipenv) run|\S*python[\d.]* -m) )*"
_NEUTRAL = (
    r"-q+|-v+|--quiet|--verbose|--(?:no-)?colou?r(?:=\S+)?|--nocapture|--output-on-failure|-count=1"
    r"|--no-fail-fast|--bail\S*|--?failfast"
)
_NEUTRAL_IN_PYTEST = (
    r"-[qvsxl]+|--exitfirst|--no-header|--showlocals|-r[a-zA-Z]+|-p no:\S+|-n ?(?:\d+|auto)"
    r"|--(?:tb|maxfail|durations|capture|color)[= ]\S+|--cov\S*"
)
_REDIRECTION = r"(?:& |\d)?>>? ?\S+"
_FAILS_FAST = re.compile(r"-f|--?fail-?fast|--bail.*|--stop-on-failure")
_FILTERS = re.compile(
    r"-[ktm]|--?(?:run|skip|tests|lf|last-failed|deselect|test-?[nN]ame-?[pP]attern)(?:=.*)?|-Dtest=.*|.*::.*"
)
_ASSIGNMENT = re.compile(r"\w+=")


class CommandScope(NamedTuple):
    directory: str
    words: tuple[str, ...]  # the same for two commands that run the same tests and checks
    variables: tuple[str, ...]
    has_pipe: bool
    has_redirection: bool
    has_own_status: bool  # it exits 0 only if each of its pipelines did
    fails_fast: bool

    @property
    def has_filter(self) -> bool:
        """Whether it picks among the tests of a file."""
        return any(map(_FILTERS.fullmatch, self.words))

    @property
    def reruns_failures(self) -> bool:
        return self.words in (("pytest", "--lf"), ("pytest", "--last-failed"))

    def names(self, test: str) -> bool:
        """Tell whether it asks for a test by its id, or for the class, the file or the folder that holds it."""
        return f"{test} ".startswith(_starts_of_tests(self.words))


@lru_cache(256)
def _starts_of_tests(words: tuple[str, ...]) -> tuple[str, ...]:
    if any(_FILTERS.fullmatch(word) and "::" not in word for word in words):
        return ()
    return tuple(word.removeprefix("./").rstrip("/") + joint for word in words[1:] for joint in ("::", *"./[ "))


def selection_of(spec: Spec) -> CommandScope:
    return selection_of_command(tuple(spec.shown_command), spec.cwd, tuple(sorted(map("=".join, spec.env.items()))))


@lru_cache(1024)
def selection_of_command(command: tuple[str, ...], directory: str, variables: tuple[str, ...] = ()) -> CommandScope:
    parts, words = steps(list(command)), list[str]()
    for step in parts:
        if step.words[0] == "cd" and not words:
            directory = os.path.normpath(os.path.join(directory, *step.words[1:2]))
        elif not (only_shows([step.text]) or step.words[0] in ("tee", "true")):
            own = list(dropwhile(_ASSIGNMENT.match, step.words))
            variables += tuple(step.words[: len(step.words) - len(own)])
            words += _choosing(own)
    every_word = [word for step in parts for word in step.words]
    return CommandScope(
        directory,
        tuple(words) or command,
        variables,
        has_pipe=any(step.operator == "|" for step in parts),
        has_redirection=any(">" in word[:2] for word in every_word),
        has_own_status=bool(parts) and all(step.operator in ("&&", "|") for step in parts[:-1]),
        fails_fast=any(map(_FAILS_FAST.fullmatch, every_word)),
    )


def _choosing(words: list[str]) -> list[str]:
    """Leave out the programs that only launch another, the options that choose no test, and redirections."""
    text = re.sub(rf"^{_LAUNCHERS}", "", " ".join(word.replace(" ", _SPACE) for word in words))
    text = re.sub(r"^\S*/(?=pytest\b)", "", text)
    neutral = f"{_NEUTRAL}|{_NEUTRAL_IN_PYTEST}" if text.startswith("pytest") else _NEUTRAL
    return [
        word.replace(_SPACE, " ")
        for word in re.sub(rf" (?:{neutral}|{_REDIRECTION})(?= |$)", "", text).split(" ")
        if word
    ]
