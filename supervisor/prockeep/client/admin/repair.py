"""Replacing a damaged database while the supervisor is held off."""

import os

from prockeep.client.admin.supervisor import daemon_start, stop_and_lock
from prockeep.client.session import Session
from prockeep.daemon.jobs.files import last_job_id
from prockeep.maintenance.repair import is_sound, rebuild
from prockeep.model.results.admin import Repaired
from prockeep.store.db.connections import explain


def repair(session: Session) -> Repaired:
    session.check_has_home("repair")
    home, result = session.home, Repaired(None, [])
    lock = stop_and_lock(session)
    try:
        if os.path.exists(home.database) and not is_sound(home.database, session.progress):
            result = rebuild(home.database, last_job_id(home), session.progress)
    except Exception as error:
        raise explain(error, home.database) or error from None
    finally:
        os.close(lock)
    daemon_start(session, resume=False)
    return result
