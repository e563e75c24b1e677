"""Deleting a job."""

import os

from prockeep.config.secrets import finder_of
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records, shipments, shipped


def remove(db: Database, job: int) -> bool:
    """Delete a job unless it is active, and return whether it went. A sink that knows of it still learns its end."""
    last_record = None
    if shipments.is_under_way(db, job):
        record = records.get(db, job)
        last_record = shipped.describe(db, record, finder_of(record.spec, os.environ))
    if has_gone := records.remove(db, job):
        shipments.note_removed(db, job, last_record)
    return has_gone
