"""A hash of a service's definition, by which `up` tells whether a running service is out of date."""

import hashlib
import json
from collections import ChainMap
from typing import Any

from prockeep.config.env_files import EnvReader
from prockeep.model.record import Spec
from prockeep.model.services import Check, Service
from prockeep.model.values import fields, replace

# Release 1.0 hashed every field that it had. A later field counts only when it differs from its default, so an
# upgrade changes no fingerprint and restarts no service. Never add to these.
_ALWAYS_HASHED: dict[type, str] = {
    Spec: "command cwd workspace name env env_files pty rows cols stdin_open first_stdin_open timeout retries backoff"
    " max_backoff backoff_after_timeout restart max_memory queue after service owner",
    Service: "depends_on ready health fingerprint",
    Check: "pattern port http command timeout interval failures",
}


def fingerprint(spec: Spec, env_files: list[str], reader: EnvReader) -> str:
    """Hash a spec with its env files. These are read without the caller's variables, so that all callers agree."""
    # As in release 1.0, the port counts by `env`, and the project's env files count as the job's own.
    service = spec.service and replace(spec.service, port=None, serves_port=True, gets_project_env=False)
    values = [reader.load([path], None).values for path in env_files]
    if (together := reader.load(env_files, None, spec.env).values) != ChainMap(*reversed(values)):
        values.append(together)  # one file refers to another
    definition = [replace(spec, cwd_link=None, service=service, env_files=env_files), values]
    return hashlib.sha256(json.dumps(definition, default=_hashed_fields, sort_keys=True).encode()).hexdigest()


def _hashed_fields(value: Any) -> dict[str, Any]:
    always = _ALWAYS_HASHED.get(type(value), "").split()
    return {
        name: getattr(value, name)
        for name, field in fields(type(value)).items()
        if name in always or getattr(value, name) != field.new_default()
    }
