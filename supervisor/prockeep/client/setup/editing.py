"""Editing another program's configuration file, after a backup."""

import os
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from prockeep.home import Home, open_private
from prockeep.model.errors import ProckeepError
from prockeep.model.results.admin import EditedFile

_BOM = "\ufeff"


def edit_file(path: Path, edit: Callable[[str], str], home: Home, dry_run: bool) -> EditedFile:
    try:
        before = path.read_bytes().decode() if path.exists() else ""
        after = _BOM * before.startswith(_BOM) + edit(before.removeprefix(_BOM))
        backup = None if dry_run or after == before else _save(path.resolve(), after, home)
    except (ValueError, TOMLKitError, RecursionError) as error:
        message = f"{path} cannot be parsed, and was left as it is: {error}"
        raise ProckeepError("bad_config", message, "mend it, then run this again") from None
    except OSError as error:
        raise ProckeepError("bad_config", f"cannot update {path}: {error.strerror}", "check its mode") from None
    return EditedFile(str(path), after != before and not dry_run, backup, after)


def _save(path: Path, text: str, home: Home) -> str | None:
    """Write the file after a backup, and return the backup's path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, backup = path.with_name(f"{path.name}.{os.getpid()}.new"), None
    try:
        if path.exists():
            backup = _back_up(path, home)
            shutil.copy2(path, draft)  # for its mode
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return backup


def _back_up(path: Path, home: Home) -> str:
    """Copy a file into prockeep's home. It may hold other servers' keys, and git would not ignore a copy beside it."""
    for folder in (home.path, home.backups):
        os.makedirs(folder, 0o700, exist_ok=True)
    Path(home.backups, ".gitignore").write_text("*\n")  # the home itself may lie in a repository
    stem = os.path.join(home.backups, f"{path.parent.name.lstrip('.')[:100]}-{path.name.lstrip('.')[:100]}.bak")
    names = (f"{stem}.{number}" if number else stem for number in count())
    with open(name := next(each for each in names if not os.path.lexists(each)), "xb", opener=open_private) as backup:
        backup.write(path.read_bytes())
    return name
