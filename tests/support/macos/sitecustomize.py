"""Makes psutil behave towards prockeep as it does on macOS. `scripts/test --macos` puts this on PYTHONPATH.

The tests' own psutil stays as it is, so that they still find every process that is left behind.
"""

import os
import sys
from functools import wraps
from importlib.machinery import PathFinder

SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")


def as_on_macos(psutil):
    clock_error_s = 3600 + os.getpid() * 60  # as if the clock were set before each process starts

    class Process(psutil.Process):
        def cmdline(self):
            return self._in_mid_call(super().cmdline)

        def environ(self):
            return {} if self._in_mid_call(self.exe).startswith(SYSTEM_FOLDERS) else self._in_mid_call(super().environ)

        @wraps(psutil.Process.cpu_times)  # `oneshot` uses its attributes
        def cpu_times(self):
            return self._unless_roots(super().cpu_times)()._replace(children_user=0, children_system=0)

        @wraps(psutil.Process.memory_info)
        def memory_info(self):
            return self._unless_roots(super().memory_info)()

        def create_time(self):
            return super().create_time() + clock_error_s

        def status(self):
            status = super().status()
            return status if status in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED) else psutil.STATUS_RUNNING

        def _in_mid_call(self, read):
            try:
                return read()
            except psutil.NoSuchProcess:
                raise SystemError("<built-in function proc_cmdline> returned a result with an exception set") from None

        def _unless_roots(self, read):
            """The tests may run as root, so a name stands in for the owner."""
            if self.pid == 1 or self.name() == "sudo":
                raise psutil.AccessDenied(self.pid)
            return read

    changes = {"Process": Process, "boot_time": lambda: psutil.boot_time() + clock_error_s}
    simulated = type(psutil)("psutil")
    vars(simulated).update(vars(psutil) | changes)
    return simulated


def simulate(portable):
    portable.psutil = as_on_macos(portable.psutil)


def pass_this_file_on(own_python):
    own_python._OF_THE_INSTALLATION |= {"PYTHONPATH"}


CHANGES = {"prockeep.system.portable": simulate, "prockeep.own_python": pass_this_file_on}


class Finder:
    def find_spec(self, name, path, target=None):
        if name not in CHANGES or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module):
            execute(module)
            CHANGES[name](module)

        spec.loader.exec_module = execute_and_change
        return spec


sys.meta_path.insert(0, Finder())
