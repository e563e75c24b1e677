"""Finding the workspace of a directory."""

import os

from prockeep.home import expand_user

_MARKERS = (".git", "prockeep.toml")


def workspace_of(start: str) -> str:
    """Return the nearest folder with a marker, or else the directory itself."""
    if _marker_owners(folder := start):
        return start
    # Anyone can leave a marker in a shared folder above. The directory's owner counts for root on a mounted project.
    trusted = {os.geteuid(), _owner(start)}
    # The search ends below the user's folder, where a repository of dotfiles would join all projects into one.
    users_folder = os.path.realpath(given) if (given := expand_user("~")) else None
    while users_folder not in (folder, parent := os.path.dirname(folder)) and parent != folder:
        if not trusted.isdisjoint(_marker_owners(folder := parent)):
            return folder
    return start


def _marker_owners(folder: str) -> set[int]:
    return {owner for name in _MARKERS if (owner := _owner(os.path.join(folder, name))) is not None}


def _owner(path: str) -> int | None:
    try:
        return os.lstat(path).st_uid
    except OSError:
        return None
