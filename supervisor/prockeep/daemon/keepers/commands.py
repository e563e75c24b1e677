"""Fitting a command into what the system passes to a program."""

import os
import shlex
import sys

from prockeep.home import open_private
from prockeep.model import limits
from prockeep.model.options import input_bytes

_LONGEST_WORD = 32 * os.sysconf("SC_PAGE_SIZE") - 1 if sys.platform == "linux" else limits.MAX_COMMAND_BYTES
_POINTER_BYTES = 8
_OUR_VARIABLES_BYTES = 4096
_LONGEST_PASSED_SCRIPT = 100_000
_SHELLS = ("bash", "sh", "dash", "zsh")


def check_size(command: list[str], environment: dict[str, str]) -> None:
    """Refuse what the system would refuse."""
    words = [command[0], *command[3:]] if _has_long_script(command) else command
    sizes = [len(input_bytes(word)) for word in (*words, *map("=".join, environment.items()))]
    hint = "pass it in a file, or on stdin"
    limits.check_size("the longest argument or variable in bytes", max(sizes), _LONGEST_WORD, hint)
    total = sum(sizes) + len(sizes) * (1 + _POINTER_BYTES)
    most = os.sysconf("SC_ARG_MAX") - _OUR_VARIABLES_BYTES
    limits.check_size("the size of the arguments and the environment in bytes", total, most, hint)


def as_executed(command: list[str], folder: str) -> list[str]:
    """Have a shell read a long string from a file in the attempt's folder, since no argument could hold it."""
    if not _has_long_script(command):
        return command
    with open(path := os.path.join(folder, "script"), "wb", opener=open_private) as script:
        script.write(input_bytes(command[2]))
    return [*command[:2], f". {shlex.quote(path)}", *command[3:]]


def _has_long_script(command: list[str]) -> bool:
    is_script = os.path.basename(command[0]) in _SHELLS and len(command) > 2 and command[1] == "-c"
    return is_script and len(input_bytes(command[2])) > _LONGEST_PASSED_SCRIPT
