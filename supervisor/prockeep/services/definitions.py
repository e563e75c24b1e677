"""A workspace's services, from its prockeep.toml or Procfile."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from prockeep.config import globs
from prockeep.config.commands import shell_command
from prockeep.config.env_files import EnvReader
from prockeep.config.files import ODD_SPACE, as_table, bad_config, check_owner, read_table, read_toml
from prockeep.model import options as kinds
from prockeep.model.errors import suggest
from prockeep.model.record import Check, Hook, Schedule, Service, WatchRule
from prockeep.services import options as keys
from prockeep.services.options import ServiceOptions
from prockeep.services.procfile import PROCFILES, RELEASE_STEPS, procfile_tables

_QUOTED = re.compile(r"""'[^']*'?|"[^"]*"?""")
_STAND_IN_PORT = 1  # for `auto`, until a port is chosen
_MOST_SERVICES = 2000  # no more jobs can be live

_REFERENCE = re.compile(r"\$\{(services?)\.([\w.-]+)\.(\w+)\}")
_OWN, _OWN_OR_BARE = re.compile(r"\$\{PORT\}"), re.compile(r"\$\{PORT\}|\$PORT\b")
_LONGEST_KEY = 200  # of a table in a message; it is copied for each of the table's values
_SHELL_KEYS = ("command", "stop_command", "on_ready", "on_failure", "on_exit")


@dataclass(frozen=True)
class ServiceDefinition:
    name: str
    options: ServiceOptions
    service: Service


@dataclass(frozen=True)
class ServicesFile:
    """A file as it was read once. Its definitions depend on the ports that its services get."""

    path: str
    tables: Mapping[str, Any]

    @property
    def is_procfile(self) -> bool:
        return not self.path.endswith(".toml")

    @property
    def release_steps(self) -> list[str]:
        """The processes that run only when `up` names them, and then once."""
        return [name for name in RELEASE_STEPS if self.is_procfile and name in self.tables]

    @cached_property
    def port_wishes(self) -> dict[str, int | None]:
        """The port that each service asks for. None stands for any."""
        wishes = {}
        for name, table in self.tables.items():
            if "port" in table:
                wish = None
                with suppress(ValueError):  # its definition names a mistake
                    wish = kinds.PORT.parse(table["port"])
                wishes[name] = wish
        return wishes

    def definitions(self, ports: Mapping[str, int] | None = None) -> dict[str, ServiceDefinition]:
        """Check the services, and give them in an order in which they can start."""
        ports = {name: wish or _STAND_IN_PORT for name, wish in self.port_wishes.items()} | dict(ports or {})
        services, glob_count = dict[str, ServiceDefinition](), 0
        for name in self.tables:
            services[name] = each = self._definition(name, ports)
            glob_count += sum(len(globs.alternatives(text)) for text in each.options.watch + each.options.watch_ignore)
            if glob_count > globs.MOST_GLOBS:
                problem = f"the services up to here have more than {globs.MOST_GLOBS:,} globs"
                raise bad_config(self.path, f"services.{name}.watch", problem, "use wildcards in place of braces")
        for each in services.values():
            self._check_needs(each, services)
        try:
            order = TopologicalSorter({name: each.service.depends_on for name, each in services.items()})
            return {name: services[name] for name in order.static_order()}
        except CycleError as error:
            cycle = error.args[1][::-1]
            problem = f"the dependencies form a cycle: {' -> '.join(cycle)}"
            raise bad_config(self.path, f"services.{cycle[0]}.depends_on", problem, "take one of them out") from None

    def _definition(self, name: str, ports: Mapping[str, int]) -> ServiceDefinition:
        path, key = self.path, name if self.is_procfile else f"services.{name}"
        table = {"name": name, **self.tables[name]}
        if table["name"] != name:
            raise bad_config(path, f"{key}.name", "a service is named by its table", "take this key out")
        port = ports[name] if "port" in table else None
        if not self.is_procfile:
            wish = {"port": table.pop("port")} if port else {}
            table = PortReferences(path, self.tables, ports, port).filled(table, key) | wish
        options = read_table(ServiceOptions, table, path, key)
        if isinstance(options.command, str) and ODD_SPACE.search(_QUOTED.sub("", options.command)):
            problem = "its command has a no-break or invisible space, which a shell takes for part of a word"
            raise bad_config(path, key, problem, "type a plain space there, or put the word in quotes")
        if port and "PORT" in (self.tables[name].get("env") or ()) and (options.env or {})["PORT"] != str(port):
            raise bad_config(path, f"{key}.env.PORT", "port sets this variable", "take it out of env")
        if port:
            options.env = {"PORT": str(port), **(options.env or {})}
        service = Service(
            depends_on=options.depends_on + [job for job in options.after if job in self.tables],
            ready=_check(keys.ReadyOptions, options.ready, port, path, f"{key}.ready"),
            health=_check(keys.HealthOptions, options.health, port, path, f"{key}.health"),
            watch=_watch_rule(options),
            schedule=_schedule(options),
            hooks=_hooks(options, path, key),
            port=port,
            serves_port=not self.is_procfile or name.startswith("web") or "PORT" in options.command,
            gets_project_env=options.given().get("env_file") != [],
            is_release_step=name in self.release_steps,
        )
        return ServiceDefinition(name, options, service)

    def _check_needs(self, definition: ServiceDefinition, services: Mapping[str, ServiceDefinition]) -> None:
        options = definition.options
        for needed in definition.service.depends_on:
            key = f"services.{definition.name}.{'depends_on' if needed in options.depends_on else 'after'}"
            if needed not in services:
                hint = suggest(needed, services.keys() - {definition.name})
                raise bad_config(self.path, key, f"there is no service {needed!r}", hint)
            if services[needed].service.schedule:
                problem = f"{needed} runs on a schedule, so nothing can wait for it"
                raise bad_config(self.path, key, problem, "take it out here")
            if needed in options.after and services[needed].options.stored.restart == "always":
                problem = f"{needed} always restarts, so it never ends"
                raise bad_config(self.path, f"services.{definition.name}.after", problem, "did you mean depends_on?")


def find_services_file(workspace: str) -> str | None:
    paths = (os.path.join(workspace, name) for name in ("prockeep.toml", *PROCFILES))
    return next((path for path in paths if os.path.lexists(path)), None)


def load_services(path: str, environment: Mapping[str, str]) -> dict[str, ServiceDefinition]:
    """Load the definitions, each with the port that it asks for."""
    return read_services_file(path, environment, EnvReader(skips_pipes=True)).definitions()


def read_services_file(path: str, environment: Mapping[str, str], reader: EnvReader | None) -> ServicesFile:
    """Read a file. The environment and the reader matter only for the ports of a Procfile."""
    check_owner(path)
    tables = _toml_tables(path) if path.endswith(".toml") else procfile_tables(path, environment, reader)
    if not tables:
        raise bad_config(path, "", "it defines no service", "add one; docs/services.md has examples")
    if len(tables) > _MOST_SERVICES:
        raise bad_config(path, "", f"it defines more than {_MOST_SERVICES:,} services", "take some out")
    return ServicesFile(path, tables)


def _toml_tables(path: str) -> Mapping[str, Any]:
    document = read_toml(path)
    for key in document.keys() - {"services", "env_file"}:
        raise bad_config(path, key, "this is not a known table", suggest(key, ["services", "env_file"]))
    tables = as_table(document.pop("services", {}), path, "services")
    return {name: {**document, **as_table(table, path, f"services.{name}")} for name, table in tables.items()}


def _check(kind: type[keys.ProbeOptions], table: object, own_port: int | None, path: str, key: str) -> Check | None:
    if table is None:
        return None
    probe = read_table(kind, table, path, key)
    if probe.port == keys.OWN and not own_port:
        raise bad_config(path, f"{key}.port", "the service has no port of its own", keys.NEEDS_PORT)
    values = {name: getattr(probe, name) for name in kind.options}
    values["command"] = probe.command and shell_command(probe.command)
    values["port"] = {keys.OWN: own_port, keys.ANY: None}.get(values["port"], probe.port)
    return Check(**values, any_port=probe.port == keys.ANY)


def _watch_rule(options: ServiceOptions) -> WatchRule | None:
    rule = WatchRule(options.watch, options.watch_ignore, options.watch_debounce, options.watch_poll)
    return rule if rule.globs else None


def _schedule(options: ServiceOptions) -> Schedule | None:
    schedule = Schedule(options.schedule, options.every, options.timezone, options.catch_up)
    return schedule if schedule.cron or schedule.every else None


def _hooks(options: ServiceOptions, path: str, key: str) -> list[Hook]:
    commands = {name: getattr(options, name) for name in ("on_ready", "on_failure", "on_exit")}
    hooks = [Hook(name, shell_command(each), options.hook_timeout) for name, each in commands.items() if each]
    if not isinstance(options.on_output, Mapping | None):
        raise bad_config(path, f"{key}.on_output", "it is no table", 'write { pattern = "REGEX", command = "COMMAND" }')
    if options.on_output is not None:
        given = read_table(keys.OutputHookOptions, options.on_output, path, f"{key}.on_output")
        hooks.append(Hook("on_output", shell_command(given.command), options.hook_timeout, given.pattern))
    return hooks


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
