"""Turning a command, as a user writes it, into the words to execute."""

import os


def shell_command(command: str | list[str], args: list[str] | None = None) -> list[str]:
    """Make the words of a command. A string alone is run by a shell; with arguments it names a program."""
    if isinstance(command, str) and args is None:
        return [_shell(), "-c", command]
    return [*([command] if isinstance(command, str) else command), *(args or [])]


def _shell() -> str:
    return next((path for path in ("/bin/bash", "/usr/bin/bash") if os.path.exists(path)), "/bin/sh")
