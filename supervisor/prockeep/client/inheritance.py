"""What the jobs of a call take from this process."""

import os
import sys
from dataclasses import replace

from prockeep.client import agents
from prockeep.client.backends import autostart
from prockeep.client.place import as_utf_8
from prockeep.model.caller import Inherited
from prockeep.system import backend, contexts
from prockeep.system.process import PIDS


def inherited(is_one_command: bool) -> Inherited:
    """Read the environment, limits and context of the calling thread as they are now.

    `is_one_command` says that this process ends with the call.
    """
    autostart.check_process_table()
    context = contexts.current()
    if is_one_command and not context.sandbox and PIDS in context.confinements and agents.is_all_that_runs():
        context = replace(context, sandbox=f"a {PIDS}")
    open_files = context.resources["RLIMIT_NOFILE"][0]
    return Inherited(as_utf_8(_environment(is_one_command)), backend.umask(), open_files, context=context)


def _environment(is_one_command: bool) -> dict[str, str]:
    """Where the locale is C, Python sets LC_CTYPE as it starts. A command that runs without us would not get that."""
    variables = dict(os.environ)
    if is_one_command and sys.flags.utf8_mode and "LC_CTYPE" in variables:
        del variables["LC_CTYPE"]
        if (first := backend.first_environment().get("LC_CTYPE")) is not None:
            variables["LC_CTYPE"] = first
    return variables
