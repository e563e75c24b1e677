"""Following a page of the manual as its reader would: running its commands, and comparing what they print."""

import re
import shlex
import subprocess
from typing import NamedTuple

SHOWN_HOME = "/home/you"

_BLOCK = re.compile(r"^ *```(sh|console)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_PORT = re.compile(r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=port ))\d+")
_VARYING = {
    "PORT": _PORT,
    "TIME": re.compile(r"\b(\d+m\d\ds|\d+(\.\d)?m?s)\b"),
    "DATE": re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\d.:+Z]*"),
    "PID": re.compile(r"(?<=pid=)\d+"),
    "SIZE": re.compile(r"\b[\d.]+ [kMG]B\b"),
    "TOKEN": re.compile(r"(?<=token=)\S+"),
    " ": re.compile(r"(?<=\S) +"),  # a table's columns are as wide as their values
}


class Step(NamedTuple):
    """A command on a page. In a `console` block it has the output that is shown, and in an `sh` block it has None."""

    command: str
    output: str | None


def steps_in(page):
    steps = []
    for kind, body in _BLOCK.findall(page):
        if kind == "sh":
            steps += [Step(line.strip(), None) for line in body.splitlines() if line.strip()]
            continue
        before, *exchanges = re.split(r"^\$ ", body, flags=re.MULTILINE)
        assert not before, f"a console block starts with a command, not with {before!r}"
        steps += [Step(*exchange.split("\n", 1)) for exchange in exchanges]
    return steps


def without_varying_values(text):
    for name, pattern in _VARYING.items():
        text = pattern.sub(name, text)
    return text.rstrip("\n")


class Shell:
    """Runs one command at a time, and carries the directory and the exported variables over to the next."""

    def __init__(self, folder, user_home, state_file):
        self._user_home, self._state_file = user_home, state_file
        state_file.write_text(f"cd {shlex.quote(str(folder))}\n")
        self.ports = {}  # the port that this run has for each port on the page

    def script(self, command):
        command = re.sub(r"\b\d{4,5}\b", lambda number: self.ports.get(number[0], number[0]), command)
        state = shlex.quote(str(self._state_file))
        save = f'{{ export -p; printf "cd %q\\n" "$PWD"; }} >{state}'
        return ["bash", "-c", f". {state}\n{command}\nstatus=$?\n{save}\nexit $status"]

    def run(self, command):
        """Return the exit status, and stdout and stderr together as a terminal would show them."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(self.script(command), text=True, timeout=60, **pipes)
        return done.returncode, done.stdout.replace(str(self._user_home), SHOWN_HOME)

    def follow(self, step):
        """A command must print what the page shows. In an `sh` block, it only has to succeed."""
        status, printed = self.run(step.command)
        if step.output is None:
            assert status == 0, f"`{step.command}` exited {status}:\n{printed}"
        else:
            self.compare(step, printed)

    def compare(self, step, printed):
        message = f"`{step.command}` printed:\n{printed}\nbut the page shows:\n{step.output}"
        assert without_varying_values(printed) == without_varying_values(step.output), message
        for shown, real in zip(_PORT.findall(step.output), _PORT.findall(printed), strict=True):
            assert self.ports.setdefault(shown, real) == real, message
