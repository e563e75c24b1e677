"""Reading the JSON Schema that a caller gives. The supervisor checks it."""

import json
import os
import select
import time
from typing import Any

from prockeep.client.place import expanded
from prockeep.model import limits
from prockeep.model.errors import SCHEMA_HINT, ProckeepError, bad_argument, quoted
from prockeep.text.extraction import is_too_deep

_PIPE_LIMIT_S = 3.0


def read_schema(given: Any, cwd: str) -> str:
    """Return a schema's JSON text, from a value, from such a text, or from a path."""
    try:
        if not isinstance(given, str):
            given = json.dumps(given)
        elif not (given.lstrip().startswith(("{", "[")) or given.strip() in ("true", "false")):
            given = _read(os.path.join(cwd, expanded(given)))
        size = len(given.encode(errors="replace") if isinstance(given, str) else given)
        limits.check_size("the schema in bytes", size, limits.MAX_SCHEMA_BYTES, "use a smaller schema")
        if not is_too_deep(schema := json.loads(given)):
            return json.dumps(schema)
    except (ValueError, TypeError) as error:
        raise bad_argument(f"the schema is not JSON: {error}", SCHEMA_HINT) from None
    except RecursionError:
        pass
    raise ProckeepError("too_large", f"the schema nests deeper than the limit of {limits.MAX_JSON_DEPTH}", "use $defs")


def _read(path: str) -> bytes:
    """Read a file; or a pipe, as `<(command)` makes one, for as long as something comes through it."""
    data = b""
    try:
        with open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            poller, give_up_at = select.poll(), time.monotonic() + _PIPE_LIMIT_S
            poller.register(file, select.POLLIN)
            while len(data) <= limits.MAX_SCHEMA_BYTES:
                if not poller.poll(max(0, give_up_at - time.monotonic()) * 1000):
                    message = f"the schema {quoted(path)} is a pipe or a device that gave none in {_PIPE_LIMIT_S:.0f} s"
                    raise bad_argument(message, "save it to a file first")
                if (part := file.read(limits.MAX_SCHEMA_BYTES + 1)) == b"":
                    break
                data += part or b""
    except OSError as error:
        message = f"cannot read the schema {quoted(path)}: {error.strerror}"
        raise ProckeepError("not_found", message, SCHEMA_HINT) from None
    return data
