"""Echo and prompts, on what real programs once printed. Each session is also replayed one byte at a time."""

import pytest

from prockeep.daemon.waits.echoes import echo_for_reply
from prockeep.model import requests
from prockeep.model.output import Stream
from prockeep.secrets.labels import Labels
from prockeep.store.output import reads
from prockeep.store.output.log import Log
from prockeep.terminal.asking import Signs, quiet_needed
from prockeep.terminal.factory import new_emulator
from prockeep.terminal.live import LiveTerminal
from prockeep.terminal.typed_inputs import TypedInputs, remember, terminal_memo
from prockeep.terminal.typing_plans import plan_typing
from prockeep.text.budgets import Budget
from tests.support.stores import Store
from tests.support.transcripts import COLS, PAUSE_S, ROWS, SESSIONS, load, probe_of


class Replay:
    """Does with a recorded session what the supervisor does with a live one."""

    def __init__(self, session, read_size):
        self._session, self._read_size = session, read_size
        self._store, self._inputs = Store(4096, width=COLS), TypedInputs()
        self._terminal = LiveTerminal(new_emulator(ROWS, COLS))
        self._modes = self._typed = self._sent = None
        self._began = 0.0

    @property
    def _log(self):
        return Log.of(self._store.db, 1)

    def take(self, read):
        data, self._modes = read["text"].encode(), read["modes"]
        for at in range(0, len(data), self._read_size):
            part = data[at : at + self._read_size]
            self._store.write(Stream.STDOUT, part, self._began + read["at"])
            self._terminal.feed(self._terminal.position + len(part), part)

    def type(self, text):
        log, view, probe = self._log, self._terminal.view(), probe_of(self._modes)
        plan = plan_typing(text.encode(), True, probe, view, self._session.has_editor)
        memo = terminal_memo(plan, probe, view, log.tip.size, log.tip.stdout, self._terminal, self._inputs)
        memo |= {"cursor": str(log.end_cursor()), "ends_in_escape": False, **plan._asdict()}
        request, self._began = requests.Send({"job": "j1", "text": text}), memo["time"]
        self._typed, self._sent = remember(self._inputs, request, memo, 1, self._terminal, is_shell=False)

    def answer(self):
        echo = echo_for_reply(self._inputs, self._log, self._sent.at, self._typed)
        return reads.make_reply(self._store.db, self._log, self._sent.at, "", Budget(8000, len), echo, Labels()).output

    def asks(self):
        view, tip, sent = self._terminal.view(), self._log.tip, self._sent
        new_line = "" if sent and sent.at.offset == tip.size else view.before_cursor.ljust(view.cursor_col)
        signs = Signs(view, not self._modes["canonical"], self._modes["quotes"], new_line, tip.stdout[-16:])
        if sent:
            has_new_prompt = self._terminal.prompts > sent.prompts
            signs = signs._replace(is_entered=True, has_new_prompt=has_new_prompt, old_prompt=sent.prompt)
        return quiet_needed(signs) is not None


@pytest.mark.parametrize("read_size", [1, 1 << 16])
@pytest.mark.parametrize("name", SESSIONS)
def test_an_answer_has_no_echo_and_ends_at_a_prompt_which_no_pause_is_taken_for(name, read_size):
    session, (start, *steps) = SESSIONS[name], load(name)
    replay, pauses = Replay(session, read_size), 0
    for read in start:
        replay.take(read)
    assert replay.asks()
    for (text, answer), recorded in zip(session.steps, steps, strict=True):
        replay.type(text)
        for before, read in zip([{"at": 0}, *recorded], recorded, strict=False):
            if read["at"] - before["at"] > 0.75 * PAUSE_S:
                pauses += 1
                assert not replay.asks(), text
            replay.take(read)
        assert (replay.answer().rstrip(" "), replay.asks()) == (answer + session.prompt.rstrip(" "), True)
    assert pauses == sum("sleep" in text for text, _ in session.steps)
