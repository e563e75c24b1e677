"""Putting ports in place of `${services.NAME.port}` and `${PORT}` in a service's table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from prockeep.config.files import bad_config
from prockeep.model.errors import suggest

_REFERENCE = re.compile(r"\$\{(services?)\.([\w.-]+)\.(\w+)\}")
_OWN, _OWN_OR_BARE = re.compile(r"\$\{PORT\}"), re.compile(r"\$\{PORT\}|\$PORT\b")
_LONGEST_KEY = 200  # of a table in a message; it is copied for each of the table's values
_SHELL_KEYS = ("command", "stop_command", "on_ready", "on_failure", "on_exit")


@dataclass(frozen=True)
class PortReferences:
    path: str
    services: Collection[str]
    ports: Mapping[str, int]
    own: int | None

    def filled(self, value: Any, key: str, meets_shell: bool = False) -> Any:
        """Fill in every string of a table. A bare `$PORT` is left to the shell, where there is one."""
        if isinstance(value, Mapping):
            key = key[:_LONGEST_KEY]
            return {name: self.filled(each, f"{key}.{name}", name in _SHELL_KEYS) for name, each in value.items()}
        if isinstance(value, list):
            return [self.filled(each, key) for each in value]
        if not isinstance(value, str):
            return value
        text = _REFERENCE.sub(lambda found: self._port(found, key), value)
        return (_OWN if meets_shell else _OWN_OR_BARE).sub(str(self.own), text) if self.own else text

    def _port(self, found: re.Match[str], key: str) -> str:
        table, name, attribute = found.groups()
        if attribute != "port" and name not in self.services:
            return found[0]  # another language's, such as JavaScript's
        if name not in self.services:
            raise bad_config(self.path, key, f"{found[0]} names no service", suggest(name, self.services))
        if (table, attribute) != ("services", "port"):
            raise bad_config(self.path, key, f"{found[0]} is not known", f"write ${{services.{name}.port}}")
        if name not in self.ports:
            raise bad_config(self.path, key, f"{name} has no port", f'set port = "auto" in [services.{name}]')
        return str(self.ports[name])
