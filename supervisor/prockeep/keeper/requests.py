"""What a keeper does when its supervisor asks."""

import json

from prockeep.keeper.child import set_size
from prockeep.keeper.inputs import PipeInput
from prockeep.keeper.protocol import MAX_QUEUED_INPUT, Message
from prockeep.keeper.pump import OutputPump
from prockeep.keeper.reaper import Reaper
from prockeep.keeper.spool import RecordKind, SpoolWriter
from prockeep.secrets.finder import SecretFinder
from prockeep.system import backend
from prockeep.system.process import BLOCKED, InputWait

_REMEMBERED_REQUESTS = 256  # older ones are in the database, by way of their receipts in the spool


class Requests:
    """Carries out each request by the method `_on_<op>`."""

    def __init__(self, reaper: Reaper, stdin: PipeInput, output: OutputPump, spool: SpoolWriter) -> None:
        self._reaper = reaper
        self._stdin = stdin
        self._output = output
        self._spool = spool
        self._receipts: dict[str, Message] = {}
        self._answered_to = 0

    def carry_out(self, request: Message) -> Message:
        """Carry a request out, and return its result. One that is repeated under its `id` gets the first result."""
        if (identity := request.get("id")) in self._receipts:
            return self._receipts[identity]
        handler = getattr(self, f"_on_{request['op']}", None)
        result: Message = (handler(request) or {}) if handler else {"refused": "unknown"}
        if identity and "refused" not in result:
            self._receipts[identity] = result
            self._spool.append(RecordKind.RECEIPT, json.dumps([identity, result]).encode())
            if len(self._receipts) > _REMEMBERED_REQUESTS:
                del self._receipts[next(iter(self._receipts))]
        return result

    def _on_sync(self, request: Message) -> Message:
        self._output.drain()
        return {**self._stdin.modes(), "unread": self._stdin.unread()}

    def _on_probe(self, request: Message) -> Message:
        tree = self._reaper.tree.members()
        wait = self._stdin.wait(tree)
        # Looked at afresh: a reader may have just woken the next stage of its pipeline.
        listeners = [] if wait is InputWait.NONE else self._stdin.listeners(self._reaper.tree.members())
        result = self._on_sync(request)
        if wait in BLOCKED:
            self._output.release_held()
        others_run = any(each.state in "RD" for each in listeners)
        cpu_s = sum(each.cpu_s for each in listeners)
        return {**result, "wait": wait, "others_run": others_run, "cpu_s": cpu_s}

    def _on_blockers(self, request: Message) -> Message:
        """Say what some processes sleep on. Under Yama, only their ancestor may look."""
        return {"blockers": [backend.blockers(pid) for pid in request["pids"]]}

    def _on_input(self, request: Message) -> Message:
        data = request["data"].encode("latin-1")
        if not self._stdin.accepting:
            return {"refused": "closed"}
        if self._stdin.queued + len(data) > MAX_QUEUED_INPUT:
            return {"refused": "full", "queued": self._stdin.queued}
        if request["secret"]:
            self._output.mask_password(request["secret"].encode("latin-1"))
        if typed := request.get("typed"):
            values = [each.encode("latin-1") for each in typed["values"]]
            self._output.mask_typed(SecretFinder.from_message(typed), values)
        self._output.expect_echo(data)
        self._stdin.add(data, request["eof"], request["lines"])
        return {"memo": request["memo"]}

    def _on_answer(self, request: Message) -> None:
        """Type the terminal's answer to a query, unless an earlier supervisor has."""
        if request["position"] > self._answered_to and self._stdin.queued < MAX_QUEUED_INPUT:
            self._answered_to = request["position"]
            self._stdin.answer(request["data"].encode("latin-1"))

    def _on_resize(self, request: Message) -> None:
        self._output.drain()
        self._spool.append(RecordKind.RESIZE, json.dumps([request["rows"], request["cols"]]).encode())
        set_size(self._stdin.descriptor, request["rows"], request["cols"])

    def _on_signal(self, request: Message) -> None:
        if request["main_only"]:
            self._reaper.signal_main(request["signal"])
        else:
            self._reaper.tree.signal(request["signal"])

    def _on_stop(self, request: Message) -> None:
        self._reaper.stop("stop", request["signal"], request["grace"])
