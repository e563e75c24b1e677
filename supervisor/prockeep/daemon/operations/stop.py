"""`stop`: end jobs with their whole trees."""

from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.jobs.stopping import note_on_commands, stop_jobs
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.refusals import check_workspaces
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.threads import off_loop
from prockeep.model import requests
from prockeep.model.replies import Jobs, joined_notes
from prockeep.store.jobs import records


@dataclass
class StopOperation:
    jobs: JobTable
    store: Store
    feed: EventFeed

    async def __call__(self, call: Call, request: requests.Stop) -> Jobs:
        workspace = call.caller.workspace
        look = partial(origins.abandoned, self.jobs.active_in(None), workspace)
        abandoned = await off_loop(look) if request.abandoned else []

        note = None

        def choose() -> list[int]:
            nonlocal note
            if request.all:
                self.feed.publish(ServicesDismissed(workspace))
                return [record.id for record in self.jobs.active_in(workspace)]
            if request.abandoned:
                return [record.id for record in abandoned if record.id in self.jobs.runners]
            chosen = self.jobs.choose_all(call, request.job)
            note = check_workspaces(call, list(map(self.jobs.record, chosen)))
            return chosen

        order = call.stop_order("as it was abandoned" if request.abandoned else "")
        order = replace(order, signal=request.signal, grace=request.given().get("grace"))
        stopped = await stop_jobs(self.jobs, choose, order)
        elsewhere = len(self.jobs.runners.keys() - {each.id for each in stopped}) if request.all else 0
        shown = [records.show_record(self.store.db, each) for each in stopped]
        return Jobs(shown, elsewhere=elsewhere, note=joined_notes(note, note_on_commands(stopped)))
