"""The command by which another program starts prockeep, with a bare PATH and after any cache has been cleaned."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from prockeep.client.setup import lasting
from prockeep.model.errors import ProckeepError


@dataclass(frozen=True)
class OwnCommand:
    words: list[str]
    origin: str | None = None  # set if the command installs prockeep from there, whenever the cache lacks it


def own_command() -> OwnCommand:
    """Find the command that starts this prockeep.

    That is the installed program. Under `uvx` or `pipx run` the program lies in a cache, so the command is then the one
    that installs it again.
    """
    if not lasting.is_cached(sys.prefix):
        script = Path(sys.executable).with_name("prockeep")
        return OwnCommand([str(script)] if script.exists() else [sys.executable, "-m", "prockeep"])
    if installed := _installed_below():
        return OwnCommand([installed])
    origin = _origin()
    # With a bare PATH, the launcher might find only an older Python.
    python = ["--python", getattr(sys, "_base_executable", sys.executable)]
    if uv := _launcher("uv", os.environ.get("UV")):
        return OwnCommand([uv, "tool", "run", "--quiet", *python, "--from", origin, "prockeep"], origin)
    if pipx := _launcher("pipx"):
        return OwnCommand([pipx, "run", "--quiet", *python, "--spec", origin, "prockeep"], origin)
    raise _nothing_lasts("neither uv nor pipx is installed to make it again", shlex.quote(origin))


def _installed_below() -> str | None:
    """Find the program of a project that has prockeep installed, over which `uv run --with` has laid a cached layer."""
    site = Path(str(metadata.distribution("prockeep").locate_file("")))
    script = site.parent.parent.parent / "bin" / "prockeep"
    return str(script) if script.exists() and not lasting.is_cached(script) else None


def _origin() -> str:
    """Return the requirement that this copy was installed from. A bare name could fetch a stranger's package."""
    recorded = json.loads(metadata.distribution("prockeep").read_text("direct_url.json") or "{}")
    if not (url := recorded.get("url")):
        raise _nothing_lasts("it does not record where it came from")
    parts = urlsplit(url)
    if parts.password or parts.query:
        raise _nothing_lasts("the address that it came from may hold a secret")
    if parts.scheme == "file" and not lasting.lasts(unquote(parts.path)):
        raise _nothing_lasts(f"its source, {unquote(parts.path)}, is temporary or gone")
    if vcs := recorded.get("vcs_info"):  # unlike a branch, a commit needs no network while the cache has it
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    subdirectory = recorded.get("subdirectory")
    return f"prockeep @ {url}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _launcher(name: str, running: str | None = None) -> str | None:
    """Find a program such as uv.

    The one on PATH is preferred: the path of the `running` one may hold a version, as Homebrew's do.
    """
    found = shutil.which(name, path=os.pathsep.join(lasting.tool_folders()))
    return found or (running if running and os.path.exists(running) and not lasting.is_cached(running) else None)


def _nothing_lasts(reason: str, source: str = "/path/to/clone") -> ProckeepError:
    return ProckeepError(
        "not_found",
        f"found no command that will last: prockeep runs from a cache, {sys.prefix}, and {reason}",
        f"install it with `uv tool install {source}` or `pipx install {source}`, then run `prockeep setup` again",
    )
