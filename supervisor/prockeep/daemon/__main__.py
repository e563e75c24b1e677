"""`python -m prockeep.daemon HOME`: a detached supervisor, as `prockeep.launch` starts it."""

import os
import sys

if __name__ == "__main__":
    if os.fork():  # the second fork: no client that walks its own tree can find us
        os._exit(0)

    from prockeep.system import backend
    from prockeep.system.process import ProcessRole

    backend.take_role(ProcessRole.SUPERVISOR)  # before the slow imports: a job that started us may be stopped any time

    import prockeep.builds  # noqa: F401  # it notes which files this process is made of, before most are read
    from prockeep.home import Home
    from prockeep.supervisor import run_detached

    run_detached(Home(sys.argv[1]))
