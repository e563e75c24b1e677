"""The errors that several operations give."""

from prockeep.daemon.call import Call
from prockeep.keeper.protocol import MAX_QUEUED_INPUT, Message
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import WAITING
from prockeep.model.record import Record, Spec
from prockeep.model.results.base import joined_notes
from prockeep.text.printable import command_text, shortened

_NAME_HINT = "stop it, pass `replace`, or choose another name"


def not_running(record: Record) -> ProckeepError:
    hint = "wait until it runs" if record.state in WAITING else "read its log, or restart it"
    state = "is ending" if record.state in ("running", "stopping") else f"is not running ({record.state})"
    return ProckeepError("not_running", f"{record.label} {state}", hint)


def name_in_use(holder: Record, hint: str = _NAME_HINT) -> ProckeepError:
    command = shortened(command_text(holder.spec.shown_command), 200)
    message = f"{holder.spec.name} is running as j{holder.id}: `{command}` in {holder.spec.cwd}"
    return ProckeepError("name_in_use", message, hint)


def check_same_command(holder: Record, spec: Spec, hint: str = _NAME_HINT) -> None:
    if (holder.spec.command, holder.spec.cwd) != (spec.command, spec.cwd):
        raise name_in_use(holder, hint)


def check_workspaces(call: Call, named: list[Record]) -> str | None:
    """Return a note on the jobs that a call names outside its workspace, where a mistaken id would go unseen.

    A model may end such a job only if it has started it, or has asked for every workspace.
    """
    foreign = [each for each in named if each.spec.workspace != call.caller.workspace]
    notes = [f"{each.label} belongs to the workspace {each.spec.workspace}" for each in foreign]
    for record, note in zip(foreign, notes, strict=True):
        if call.caller.brief and call.caller.workspace and call.caller.reader not in record.origin.readers:
            raise ProckeepError("other_workspace", note, "nothing was done; if you mean that job, pass `everywhere`")
    return joined_notes(*notes)


def check_taken(result: Message, record: Record) -> None:
    """Raise if the keeper refused some input."""
    if result.get("refused") == "full":
        message = f"{result['queued']:,} bytes of input are still unread; the limit is {MAX_QUEUED_INPUT:,}"
        raise ProckeepError("too_large", message, "nothing was sent; wait until the job has read more")
    if "refused" in result:
        hint = "start it with stdin open, or with `pty`; `signal` and `stop` still work"
        raise ProckeepError("stdin_closed", f"the stdin of {record.label} is closed", hint)
