"""The echo that a wait has to leave out."""

from prockeep.model.cursors import Cursor
from prockeep.store.output.log import Log
from prockeep.terminal.echo.inputs import Echo, Typed, TypedEcho
from prockeep.terminal.typed_inputs import TypedInputs
from prockeep.text.reading import Reader, lines_of


def echo_for_matching(inputs: TypedInputs | None, log: Log, cursor: Cursor) -> Echo:
    """Leave out the echo of all input, since no typed line may match, whoever typed it and when."""
    return _advanced_to(cursor, TypedEcho(inputs.reaching(cursor), cursor, True), log) if inputs else Echo()


def echo_for_reply(inputs: TypedInputs | None, log: Log, cursor: Cursor, own: Typed | None) -> Echo:
    """Leave out the call's own input, and any whose echo the caller has not had in full.

    What was typed after the cursor stays, since the output is then a record of the session.
    """
    if not inputs:
        return Echo()
    reaching = inputs.reaching(cursor)

    def after(number: int) -> Typed | None:
        typed = reaching(number)
        if typed and (typed.at.offset, typed.at.stdout.chars) <= (cursor.offset, cursor.stdout.chars):
            return typed
        return own if own and own.number > number else None

    return _advanced_to(cursor, TypedEcho(after, cursor, False), log)


def _advanced_to(cursor: Cursor, echo: TypedEcho, log: Log) -> Echo:
    """Follow the output before the cursor, to know which echo is still to come."""
    reader, offset = Reader(Cursor(log.job)), echo.next_offset(0)
    while offset is not None and offset < cursor.offset:
        for line in lines_of(log.pieces(offset, cursor.offset)):
            echo.without(reader.row(line))
            if (offset := echo.next_offset(line.end)) != line.end:
                break
        else:
            break
    echo.forget_held()
    return echo
