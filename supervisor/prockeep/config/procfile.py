"""Procfiles: one `name: command` on each line."""

import re

from prockeep.config.files import bad_config

_ENTRY = re.compile(r"([A-Za-z0-9_.-]+)[ \t]*:(.*)")


def parse_procfile(text: str, path: str) -> dict[str, str]:
    commands: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        where = f"line {number}"
        entry = _ENTRY.fullmatch(line)
        if not entry:
            raise bad_config(path, where, "this is not `name: command`", "write it like `web: npm start`")
        name, command = entry[1], entry[2].strip()
        if not command:
            raise bad_config(path, where, f"{name} has no command", "write one after the colon")
        if name in commands:
            raise bad_config(path, where, f"{name} is defined twice", "rename or remove one of them")
        commands[name] = command
    return commands
