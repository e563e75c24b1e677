"""Which build this process runs, and whether an upgrade has put another in its place.

Only keepers cross builds. Any other process whose files have changed is **stale**. Importing this module keeps a stale
process from loading any more of prockeep, which would mix two builds.
"""

import os
import sys
import time
import zlib
from contextlib import suppress

import prockeep
from prockeep.model.errors import ProckeepError
from prockeep.model.protocol import Build

_FOLDER = os.path.dirname(prockeep.__file__)
_TRUSTED_S = 0.25  # a look takes a millisecond or two, and a new supervisor takes longer than this to start
_SELDOM_S = 10.0


def _files(folder: str) -> list[os.DirEntry[str]]:
    found = []
    for entry in os.scandir(folder):
        if entry.name != "__pycache__" and entry.name[0] != ".":
            found += _files(entry.path) if entry.is_dir() else [entry]
    return found


def stamp_on_disk() -> tuple[str, float]:
    """Return the stamp of the installed files, and when the newest was written. The stamp is empty if any vanishes."""
    try:
        files = [(each.path, each.stat()) for each in _files(_FOLDER)]
    except OSError:
        return "", 0.0
    listing = "".join(sorted(f"{path} {found.st_size} {found.st_mtime_ns}" for path, found in files))
    return f"{zlib.crc32(os.fsencode(listing)):x}", max((found.st_mtime for _, found in files), default=0.0)


def _contract() -> str:
    checksum = 0
    with suppress(OSError):
        for each in sorted(each.path for each in _files(f"{_FOLDER}/model")):
            with open(each, "rb") as source:
                checksum = zlib.crc32(source.read(), checksum)
    return f"{checksum:x}"


class _Installation:
    """Remembers the build that this process began with, and watches its files."""

    def __init__(self) -> None:
        stamp, installed_at = stamp_on_disk()
        self.build = Build(prockeep.__version__, stamp, _contract(), installed_at, _FOLDER)
        self.trusted_s = _TRUSTED_S
        self._looked_at = time.monotonic()

    def look(self, afresh: bool = False) -> Build:
        if afresh or self._age_s > self.trusted_s:
            self.build = self.build._replace(is_stale=stamp_on_disk()[0] != self.build.stamp)
            self._looked_at = time.monotonic()
        return self.build

    @property
    def _age_s(self) -> float:
        return time.monotonic() - self._looked_at

    def find_spec(self, name: str, *_: object) -> None:
        if name.startswith("prockeep.") and self.look(afresh=self._age_s > _TRUSTED_S).is_stale:
            raise uninstalled() if is_uninstalled() else upgraded()


def look_seldom() -> None:
    """Spare a process that polls all day a look at its files for each call. Its imports are checked as before."""
    _installation.trusted_s = _SELDOM_S


def is_uninstalled() -> bool:
    """Tell whether the files that this process runs from are gone, so that it can load and start nothing more."""
    return not (os.path.exists(sys.executable) and os.path.exists(prockeep.__file__))


def must_give_way(caller: Build | None) -> bool:
    """Tell a supervisor whether to leave for a caller's build. Raise if it stays, but cannot serve that build."""
    if caller and caller.stamp == _installation.build.stamp:
        return False
    own, is_current = own_build(afresh=True), caller is not None and not caller.is_stale
    if caller and caller.folder == own.folder and not own.is_stale:
        is_current = False  # whether or not it has noticed
    if own.is_stale and (is_current or not is_uninstalled()):
        return True
    if caller and is_current and _is_newer(caller, own):
        return True
    if caller and caller.contract == own.contract:
        return False
    if caller and is_current:
        message = f"a newer prockeep, in {own.folder}, supervises this home"
        raise ProckeepError("upgraded", message, f"upgrade the one in {caller.folder}, or set PROCKEEP_HOME for it")
    raise upgraded()


def _is_newer(one: Build, other: Build) -> bool:
    """Order the builds of two installations that share a home, so that they never take turns at supervising it."""
    from packaging.version import Version  # most homes have one installation

    if Version(one.version) != Version(other.version):
        return Version(one.version) > Version(other.version)
    return one.contract != other.contract and one.installed_at > other.installed_at


def upgraded() -> ProckeepError:
    hint = "jobs run on, including any that this call has started; if this recurs, restart this program or MCP server"
    return ProckeepError("upgraded", "prockeep has been upgraded since this program began", hint)


def uninstalled() -> ProckeepError:
    message = f"prockeep runs from {sys.prefix}, which has been deleted"
    return ProckeepError("uninstalled", message, "install prockeep again: its first call takes the jobs over")


_installation = _Installation()
sys.meta_path.insert(0, _installation)
own_build = _installation.look
