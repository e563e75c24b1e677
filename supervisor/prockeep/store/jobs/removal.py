"""Deleting a job."""

import os

from prockeep.store.db.statements import Database
from prockeep.store.jobs import records, shipments, shipped


def remove(db: Database, job: int) -> bool:
    """Delete a job unless it is active, and return whether it went. A sink that knows of it still learns its end."""
    last_word = None
    if shipments.is_under_way(db, job):
        record = records.get(db, job)
        last_word = shipped.describe(db, record, shipped.finder_for_shipping(record, os.environ))
    if has_gone := records.remove(db, job):
        shipments.note_removed(db, job, last_word)
    return has_gone
