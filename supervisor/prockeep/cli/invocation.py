"""One run of the `prockeep` command."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any

from prockeep.cli import console
from prockeep.client.client import Client
from prockeep.model.errors import bad_argument
from prockeep.model.results.base import Answer, has_warning
from prockeep.present.audience import Audience

COMPLETION_VARIABLE = "_PROCKEEP_COMPLETE"
CONDITIONS = ("until", "until_port", "until_input", "until_ready", "quiet", "idle")
_NOTES_ARE_WARNINGS = ("up", "down", "stop", "rm", "restart", "signal")


class Invocation:
    """What holds for whichever command runs."""

    def __init__(self) -> None:
        self.command: str | None = None
        self.values: dict[str, Any] = {}  # of the command's own parameters
        self.flags: dict[str, list[str]] = {}  # the options that were given, each with its spellings
        self.json = False
        self.brief = False
        self.reader: str | None = None
        self.workspace: str | None = None
        self.db: str | None = None
        self.fleet = False
        self.host: str | None = None
        self.is_interrupted = False  # the command ends by SIGINT, as its job has

    def remember(self, name: str, value: object) -> None:
        """Take a shared flag's value. Leaving it out after the command does not undo it."""
        if value or (value == "" and name in ("reader", "db", "host")):
            setattr(self, name, value)

    @cached_property
    def client(self) -> Client:
        return self.new_client()

    def new_client(self, **changes: Any) -> Client:
        if self.json and self.brief:
            raise bad_argument("--json and --brief do not go together", "keep one of them")
        if self.brief:
            import_module("prockeep.present.brief")  # now, since the job that this call runs may upgrade prockeep
        given: dict[str, Any] = {"workspace": self.workspace, "db": self.db, "brief": self.brief, "reader": self.reader}
        given |= {"fleet": self.fleet, "host": self.host}
        return Client(caller=f"prockeep {self.command}", on_progress=console.progress.show, **given | changes)

    @property
    def is_for_people(self) -> bool:
        """Whether notes go to stderr. In the other two forms, the answer holds them."""
        return not (self.json or self.brief)

    @property
    def shows_local_times(self) -> bool:
        """Whether UTC times in the answer are converted. A terminal has a person before it, also in the brief form."""
        return os.isatty(1) and not self.json

    def show(self, result: Any, as_text: Callable[[], str]) -> None:
        console.progress.end()
        if self.json:
            console.print_json(result)
        elif self.brief and self._has_brief_form(result):
            console.write(self._brief_text(result))
        else:
            self.note_notices(result)
            self._note_caveats(result)
            self.note_warnings(result)
            console.write(as_text())

    def note_notices(self, result: object) -> None:
        if not all(console.note(f"! {notice.text}") for notice in getattr(result, "notices", ())):
            self.client.retract()

    def note_gap(self, job: str, size: int) -> None:
        fate = (
            "are not in the fleet: see `output` under [fleet]"
            if self.fleet
            else "were dropped, and are no longer stored"
        )
        console.note(f"prockeep: gap: {size:,} bytes of {job}'s output {fate}")

    def _note_caveats(self, result: object) -> None:
        if cause := getattr(result, "stale_cause", None):
            console.note(f"prockeep: no supervisor could start, so this may be out of date: {cause}")
        if caveat := getattr(result, "caveat", None):
            console.note(f"prockeep: {caveat}")

    def note_warnings(self, result: object) -> None:
        """The other notes of a reply are about its own shape, which a person sees."""
        if (note := getattr(result, "note", None)) and (self.command in _NOTES_ARE_WARNINGS or has_warning(note)):
            console.note(f"prockeep: {Audience.CLI.hint(note)}")

    def show_as_brief(self, result: Answer) -> None:
        """Show a result whose brief form also suits a person, who gets its notices and caveats on stderr."""
        self.show(result, lambda: self._brief_text(replace(result, notices=[], stale_cause=None, caveat=None)))

    def _brief_text(self, result: Any) -> str:
        from prockeep.present.brief import render

        text = render(result, Audience.CLI, self.command or "", self.values | {"fleet": self.fleet})
        return text if text.endswith("\n") else text + "\n"

    def _has_brief_form(self, result: Any) -> bool:
        from prockeep.present.brief import has_brief_form

        return has_brief_form(result)
