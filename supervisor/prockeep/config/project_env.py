"""Which of a project's env files a service gets.

What prockeep exports beats whatever the application loads. So it exports the files that override `.env` too, and
leaves a program that loads them all to do so itself.
"""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from prockeep.config.env_files import EnvReader
from prockeep.config.files import check_owner
from prockeep.config.service_commands import DEFAULT_MODE, ServiceCommand, mode_among
from prockeep.model.record import Spec

_OTHER_MODES = ("test", "staging", "production")


class ServiceEnvFiles(NamedTuple):
    exported: list[str]  # each overrides those before it
    left_to_it: Sequence[str] = ()
    overrules_loader: bool = False  # it runs a program that would load the exported files itself
    of_other_modes: Sequence[str] = ()  # passed over, though nothing has said which mode it runs in


def env_files_of(spec: Spec, environment: Mapping[str, str], reader: EnvReader) -> ServiceEnvFiles:
    """Choose a job's env files, as they are now. Those that its options name come last."""
    if not (spec.service and spec.service.gets_project_env):
        return ServiceEnvFiles(spec.env_files)
    command, is_below = ServiceCommand(spec.command, spec.cwd), spec.cwd.startswith(f"{spec.workspace}/")
    loads_them_itself = spec.cwd == spec.workspace and command.is_only_loader and not _has_side_commands(spec)
    stated = command.mode({**environment, **spec.env}) or mode_among(spec.env)
    stated = stated or _stated_mode(None if loads_them_itself else spec.workspace, environment, reader)
    folder, mode = spec.cwd if is_below else spec.workspace, stated or DEFAULT_MODE
    above, near = _existing_files(spec.workspace, mode) if is_below else [], _existing_files(folder, mode)
    if near and (is_below or loads_them_itself):
        also_exported = reader.names_in([*above, *filter(os.path.exists, spec.env_files)])
        needed = (also_exported | command.used_variables()) - spec.env.keys()
        if not (needed and needed & reader.names_in(near)):
            return ServiceEnvFiles(_with_named(above, spec), left_to_it=near)
    exported = _with_named([*above, *near], spec)
    others = [f"{folder}/.env.{each}" for each in _OTHER_MODES if near and not stated]
    passed_over = [path for path in others if os.path.exists(path) and path not in exported]
    return ServiceEnvFiles(exported, overrules_loader=command.has_loader and bool(near), of_other_modes=passed_over)


def shared_env_files(folder: str, environment: Mapping[str, str], reader: EnvReader) -> list[str]:
    """List the env files of a folder for a service that says nothing of its mode."""
    return _trusted(_existing_files(folder, _stated_mode(folder, environment, reader) or DEFAULT_MODE))


def _existing_files(folder: str, mode: str | None) -> list[str]:
    """List a folder's env files in the order of Next.js and Rails. With no mode, list those that may set it."""
    names = [".env", mode and f".env.{mode}", mode != "test" and ".env.local", mode and f".env.{mode}.local"]
    paths = (os.path.join(folder, name) for name in dict.fromkeys(names) if name)
    return [each for each in paths if os.path.exists(each) and not os.path.isdir(each)]  # a virtual environment


def _stated_mode(folder: str | None, environment: Mapping[str, str], reader: EnvReader) -> str | None:
    """Give the mode that a process will see, once a folder's files are exported."""
    paths = _trusted(_existing_files(folder, None)) if folder else []
    return mode_among({**environment, **reader.load(paths, None).values})


def _trusted(paths: list[str]) -> list[str]:
    for path in paths:
        check_owner(path)
    return paths


def _with_named(found: list[str], spec: Spec) -> list[str]:
    """Add the files that a service names. To name `.env` does not put it above `.env.local`."""
    return [*_trusted(found), *(path for path in spec.env_files if os.path.normpath(path) not in found)]


def _has_side_commands(spec: Spec) -> bool:
    """Tell whether a service has hooks or the like, which share its environment and load no file."""
    assert spec.service
    checks = (check.command for check in (spec.service.ready, spec.service.health) if check)
    return any([spec.stop_command, spec.service.hooks, *checks])
