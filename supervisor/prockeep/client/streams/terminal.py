"""Keeping a terminal emulator of the caller's in step with a job's screen."""

from collections.abc import Iterator

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower
from prockeep.model import requests
from prockeep.model.callbacks import ignore
from prockeep.model.protocol import daemon_stopped
from prockeep.model.replies import TerminalUpdate
from prockeep.model.transfers import Drawing, OutputBatch


def terminal_updates(session: Session, request: requests.Redraw) -> Iterator[TerminalUpdate]:
    """Yield a drawing of the screen, and then the output that follows it, until the job ends."""
    while True:
        drawing = session.call(request, Drawing)
        if drawing.stale and drawing.job.live:  # nothing would tell of the output that follows
            raise daemon_stopped()
        request.job, (rows, cols) = drawing.job.id, drawing.terminal_size
        yield TerminalUpdate(rows, cols, True, drawing.data)
        follower = Follower(session, {"job": request.job, "offset": drawing.offset}, ignore)
        for batch in follower.batches(follow=True):
            if _needs_new_drawing(drawing, batch):
                break
            if data := b"".join(data for _, data in follower.new_bytes(batch)):
                yield TerminalUpdate(rows, cols, False, data)
        else:
            return


def _needs_new_drawing(drawing: Drawing, batch: OutputBatch) -> bool:
    """A caller that has fallen behind a flood also gets one, and so skips to the present."""
    is_same_terminal = (batch.terminal_size, batch.job.attempt) == (drawing.terminal_size, drawing.job.attempt)
    return not is_same_terminal or batch.more or batch.dropped_bytes > 0 or (batch.stale and batch.job.live)
