"""Turning a command that an agent's own shell has run into an ended job."""

import hashlib
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from prockeep.agents.adapters.base import Missing, Output, ShellCommand, as_bytes
from prockeep.config.commands import shell_command
from prockeep.config.secrets import finder_of
from prockeep.config.settings import Settings
from prockeep.findings import content
from prockeep.model.events import Ended, Gap
from prockeep.model.jobs import State
from prockeep.model.lifecycle import Trigger
from prockeep.model.outcomes import Outcome
from prockeep.model.output import Stream
from prockeep.model.record import Origin, Record, Spec
from prockeep.model.units import signal_name
from prockeep.secrets.discovery import Variable
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import Labels
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output import appending
from prockeep.store.output.assembly import Assembler, Tip
from prockeep.store.output.chunks import Packed, pack
from prockeep.text.clean import clean
from prockeep.text.printable import shortened

_LONGEST_COMMAND = 8000  # a here-document can hold a whole file
_OWN_CALL = re.compile(
    r"(?:timeout \S+ |env |python[\d.]* -m |(?:uvx|(?:uv|pipx) (?:tool )?run) (?:--(?:from|spec|python) \S+ |-\S+ )*)?"
    r"(?:\S*/)?prockeep(?: |$)"
)


@dataclass(frozen=True)
class Recording:
    """All that is stored of one command. It is masked and packed off the event loop."""

    spec: Spec
    outcome: Outcome
    tip: Tip
    chunks: list[Packed]
    gaps: list[tuple[int, int]]
    chunk_size: int
    only_reads: bool
    seen: str | None  # masked and clean, like the output

    @property
    def stored_bytes(self) -> int:
        return sum(each.stored_bytes for each in self.chunks)

    def store(self, db: Database, job: int, request: str) -> None:
        outcome, began = self.outcome, self.outcome.time - (self.outcome.duration_s or 0)
        state = State.KILLED if outcome.signal else State.EXITED
        record = Record(job, self.spec, "", "", began, state, attempt=1, origin=Origin(foreground=True))
        record = replace(record, exit_code=outcome.exit_code, signal=outcome.signal, duration_s=outcome.duration_s)
        records.add(db, replace(record, started_at=began, ended_at=outcome.time, crashes=int(record.failed)), request)
        journal.begin_attempt(db, job, 1, None, began)
        appending.append(db, job, self.chunks, self.chunk_size, is_last=True)
        appending.save_tip(db, job, self.tip, (1, 0, 0, 0))
        if self.gaps:
            appending.add_gaps(db, job, self.gaps, is_loss=not self.only_reads)
            reason = "it only reads" if self.only_reads else "its client did not give it"
            journal.add_event(db, Gap(job, reason, sum(end - start for start, end in self.gaps)), outcome.time)
        journal.end_attempt(db, job, 1, state, outcome)
        journal.add_event(db, Ended(job, state.value, outcome.exit_code, outcome.signal), outcome.time)
        records.note_last_output(db, job)


def request_id(client: str, reader: str, call: str) -> str:
    """Name one call of an agent's shell tool. The name is short, since each job stores it twice."""
    return hashlib.blake2b(as_bytes(f"{client}:{reader}:{call}"), digest_size=8).hexdigest()


def spec_for(client: str, reader: str, workspace: str) -> Spec:
    """Make what the specs of a conversation's commands have in common."""
    owner = f"{client}:{zlib.crc32(as_bytes(reader)):08x}"  # a reader's own name stays out of exports
    return Spec([], workspace, workspace, stdin_open=False, owner=owner, recorded_from=client)


def prepare(
    command: ShellCommand, spec: Spec, environment: Mapping[str, str], known: list[Variable], settings: Settings
) -> Recording | None:
    """Fill in a spec from a command. None if it is a call of prockeep, which has made a job of its own."""
    words = shell_command(as_bytes(command.text).decode())
    if content.only_reads(words, besides=_OWN_CALL):
        return None
    spec = replace(spec, command=words, cwd=os.path.realpath(command.cwd), masked_from=1 if settings.mask else None)
    finder = finder_of(spec, environment, known) if settings.mask else SecretFinder({}, finds_tokens=False)
    *shell, text = finder.masked_words(words)  # it never runs again, so its secrets are of no use
    spec, now = replace(spec, command=[*shell, shortened(text, _LONGEST_COMMAND)]), time.time()
    only_reads, assembler = content.only_reads(words), Assembler(Tip(), settings.retention.chunk_size)
    size = sum(each.least_bytes if isinstance(each, Missing) else len(each) for each in command.output)
    for part in [Missing(size)] if only_reads else _masked(_in_whole_lines(command.output), finder):
        if isinstance(part, Missing):
            assembler.skip(part.least_bytes, 0)
        else:
            assembler.add(Stream.STDOUT, now, part)
    assembler.close_lines()
    chunks = [pack(each) for each in assembler.cutter.drafts()]
    seen = (
        None if only_reads or command.seen is None else clean(as_bytes(finder.masked(as_bytes(command.seen).decode())))
    )
    outcome = Outcome(Trigger.EXITED, now, command.exit_code, duration_s=command.duration_s)
    with suppress(ValueError):
        outcome = replace(outcome, exit_code=None, signal=signal_name(command.signal)) if command.signal else outcome
    return Recording(
        spec, outcome, assembler.tip, chunks, assembler.gaps, settings.retention.chunk_size, only_reads, seen
    )


def _in_whole_lines(output: Output) -> Iterator[bytes | Missing]:
    """Give the part of a line beside a gap to that gap. It could be half a secret, which no rule would find."""
    for at, part in enumerate(output):
        if isinstance(part, Missing):
            yield part
            continue
        start = (part.find(b"\n") + 1 or len(part)) if at > 0 else 0
        end = max(start, part.rfind(b"\n") + 1) if at < len(output) - 1 else len(part)
        yield from (Missing(start), part[start:end], Missing(len(part) - end))


def _masked(output: Iterator[bytes | Missing], finder: SecretFinder) -> Iterator[bytes | Missing]:
    labels = Labels()
    for part in output:
        yield (
            part
            if isinstance(part, Missing)
            else labels.put_in(part, finder.spans(part, with_labels=True), 0, len(part))
        )
