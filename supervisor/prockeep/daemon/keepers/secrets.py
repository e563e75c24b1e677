"""Whether a job's attempt is masked, and what the supervisor remembers of the secrets that were."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from prockeep.config.secrets import finder_of
from prockeep.model.caller import Inherited
from prockeep.model.record import Spec
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import OPENING, Labels
from prockeep.text.patterns import Pattern

_REMEMBERED_JOBS = 200


def masking_finder(spec: Spec, inherited: Inherited | None) -> SecretFinder:
    """Make the finder of what masking covers for a job. For one that is not masked, it finds nothing."""
    if not spec.is_masked:
        return SecretFinder({}, finds_tokens=False)
    return finder_of(spec, inherited.environment if inherited else os.environ)


def with_masking(spec: Spec, inherited: Inherited, by_default: bool, attempt: int) -> Spec:
    """Decide whether an attempt is masked.

    The masked command is stored, since the environment that tells its secrets is gone once the job has ended.
    """
    is_wanted = by_default if spec.mask is None else spec.mask
    if not is_wanted:
        return spec if spec.masked_from is None else replace(spec, masked_from=None)
    if spec.is_masked and attempt > 1:
        return spec
    shown = finder_of(spec, inherited.environment).masked_words(spec.shown_command)
    return replace(spec, masked_from=attempt, masked_command=None if shown == spec.command else shown)


class JobLabels:
    """The labels of the jobs that last printed a secret, as their keepers have told them. None is ever stored."""

    def __init__(self) -> None:
        self._by_job: dict[int, Labels] = {}

    def of(self, job: int) -> Labels:
        return self._by_job.get(job) or Labels()

    def learn(self, job: int, message: Mapping[str, Any]) -> None:
        labels = self._by_job[job] = self._by_job.pop(job, Labels())
        labels.learn(message)

    def forget_old(self, active: Mapping[int, object]) -> None:
        for job in [job for job in self._by_job if job not in active][:-_REMEMBERED_JOBS]:
            del self._by_job[job]


class UnmaskedPattern(Pattern):
    """A pattern that sees each secret in place of its label. No secret has a newline, so the lines keep their numbers.

    `labels` gives those that the job's keeper has told. If they were lost with a supervisor, `finder` is asked for the
    values that the job's variables have now.
    """

    def __init__(self, inner: Pattern, labels: Callable[[], Labels], finder: Callable[[], SecretFinder]) -> None:
        self.required = []
        self._inner = inner
        self._labels = labels
        self._guessed = cache(lambda: finder().likely_labels())

    def as_printed(self, data: bytes) -> bytes:
        return (self._labels() or self._guessed()).restored(data) if OPENING in data else data

    def matching_lines(self, block: bytes) -> Iterator[int]:
        labels = self._labels()
        if OPENING in block:
            block = _as_utf_8(self.as_printed(block))
        # A job may print stars of its own, so a line counts both as it is and with a typed secret in their place.
        readings = [_as_utf_8(block.replace(stars, secret)) for stars, secret in labels.typed if stars in block]
        if not readings:
            return self._inner.matching_lines(block)
        return iter(sorted({index for each in (block, *readings) for index in self._inner.matching_lines(each)}))

    def place(self, line: str) -> int:
        return self._inner.place(line)


def _as_utf_8(data: bytes) -> bytes:
    return data.decode(errors="replace").encode()
