"""Editing another program's configuration file, after a backup."""

import os
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from prockeep.model.errors import ProckeepError
from prockeep.model.replies import EditedFile

_BOM = "\ufeff"


def edit_file(path: Path, edit: Callable[[str], str], dry_run: bool) -> EditedFile:
    try:
        before = path.read_bytes().decode() if path.exists() else ""
        after = _BOM * before.startswith(_BOM) + edit(before.removeprefix(_BOM))
        backup = None if dry_run or after == before else _save(path.resolve(), after)
    except (ValueError, TOMLKitError, RecursionError) as error:
        message = f"{path} cannot be parsed, and was left as it is: {error}"
        raise ProckeepError("bad_config", message, "mend it, then run this again") from None
    except OSError as error:
        raise ProckeepError("bad_config", f"cannot update {path}: {error.strerror}", "check its mode") from None
    return EditedFile(str(path), after != before and not dry_run, backup, after)


def _save(path: Path, text: str) -> str | None:
    """Write the file after a backup, and return the backup's path. An earlier backup is never overwritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, backup = path.with_name(f"{path.name}.{os.getpid()}.new"), None
    try:
        if path.exists():
            names = (f"{path}.bak.{number}" if number else f"{path}.bak" for number in count())
            backup = shutil.copy2(path, next(name for name in names if not os.path.lexists(name)))
            shutil.copy2(path, draft)  # for its mode
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return backup
