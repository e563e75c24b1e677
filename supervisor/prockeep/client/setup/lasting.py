"""Telling whether a path will still be there when a client starts the server, weeks after `setup`."""

import os
from pathlib import Path

from prockeep.home import expand_user

_TEMPORARY = ("/tmp", "/var/tmp", "/var/folders", "/run/user")


def is_cached(environment: str | Path) -> bool:
    """Tell whether this lies in a cache, which uv, pipx and others mark with a tag.

    uv also tags each virtual environment, so the tag of one does not count.
    """
    return any(
        os.path.exists(folder / "CACHEDIR.TAG") and not os.path.exists(folder / "pyvenv.cfg")
        for folder in Path(os.path.realpath(environment)).parents
    )


def lasts(path: str) -> bool:
    """Tell whether this exists outside all caches and temporary folders."""
    real, home = Path(os.path.realpath(path)), Path(os.path.realpath(expand_user("~") or os.devnull))
    named = (*_TEMPORARY, os.environ.get("TMPDIR", ""), os.environ.get("XDG_RUNTIME_DIR", ""))
    temporary = (os.path.realpath(folder) for folder in named if os.path.isabs(folder))
    # A folder that holds the home, as /tmp does in some containers, lasts as long as the client's files do.
    is_temporary = any(real.is_relative_to(folder) and not home.is_relative_to(folder) for folder in temporary)
    return os.path.exists(real) and not is_temporary and not is_cached(real)


def tool_folders() -> list[str]:
    """Return the folders of PATH that are not peculiar to this shell.

    An activated virtual environment is left out: its `python` belongs to one project, or to prockeep itself.
    """
    absolute = (
        os.path.normpath(folder) for folder in os.environ.get("PATH", "").split(os.pathsep) if folder[:1] == "/"
    )
    folders = (os.path.realpath(folder) if _is_shell_link(folder) else folder for folder in absolute)
    kept = (each for each in folders if lasts(each) and not os.path.exists(Path(each).parent / "pyvenv.cfg"))
    return list(dict.fromkeys(kept))


def _is_shell_link(folder: str) -> bool:
    """Recognise the link that fnm makes for each shell. Other links stay, since an upgrade moves their targets."""
    return "fnm_multishells" in Path(folder).parts


def agent_socket() -> str | None:
    """Return SSH_AUTH_SOCK if it will be the same after the next login, as with 1Password, GnuPG or a keyring."""
    socket, home = Path(os.environ.get("SSH_AUTH_SOCK", "")), expand_user("~") or os.devnull
    is_users = socket.is_relative_to(home) or socket.is_relative_to(f"/run/user/{os.getuid()}")
    # OpenSSH draws a name in ~/.ssh/agent for each agent. Editors and terminals put a number in theirs.
    is_drawn = socket.is_relative_to(f"{home}/.ssh/agent") or any(map(str.isdigit, socket.name))
    return str(socket) if is_users and not is_drawn else None
