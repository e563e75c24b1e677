"""Which files of a project count when it is watched for edits, and how they stand."""

import math
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from prockeep.config import globs
from prockeep.config.files import read_text
from prockeep.home import expand_user
from prockeep.model.errors import ProckeepError
from prockeep.model.record import WatchRule
from prockeep.system import git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MOST_LINKS = 40  # in a row, as in Linux
_IGNORE_FILE = ".gitignore"
# No restart is meant for these, even where git does not ignore them. The later ones are editors' own files.
_NOISE = [".git", ".hg", "node_modules/", "__pycache__/", "*.pyc", ".DS_Store"]
_NOISE += ["*~", ".*.sw[a-p]", ".#*", r"\#*#", "*___jb_*___", ".goutputstream-*"]


class Stamp(NamedTuple):
    """What `stat` says of a file. Only the first three fields tell whether it has changed."""

    modified_ns: int
    size: int
    inode: int
    changed_at: float


class FileScan(NamedTuple):
    files: dict[str, Stamp]
    folders: frozenset[str]  # in which a change can matter


class _Rule(NamedTuple):
    """Lines of a .gitignore, with the folder in which they apply."""

    folder: str
    lines: "GitIgnoreSpec"

    def verdict(self, path: str) -> bool | None:
        """Return True if the lines match a path, False if a line with ! takes it out, and None if none applies."""
        inside = self.folder.rstrip("/") + "/"
        return self.lines.check_file(path[len(inside) :]).include if path.startswith(inside) else None


class _Folder(NamedTuple):
    """What decides which files of one folder are watched."""

    wanted: _Rule
    gitignores: list[_Rule]  # the nearest first
    taken: dict[str, bool]  # by path: matching costs several times what looking at a file does


class WatchedFiles:
    """Scans the files that a service's `watch` covers.

    What a glob names outright is watched even if git ignores it, as `.env` or `dist/*.js` may be.
    """

    def __init__(self, workspace: str, rule: WatchRule, home: str) -> None:
        self._workspace = workspace
        self._home = os.path.realpath(home)
        by_base = _by_base(workspace, rule.globs)
        self._bases = {base: (_within(base, patterns), _depth(patterns)) for base, patterns in by_base.items()}
        self._named = {base for base, patterns in by_base.items() if "" in patterns}  # these may be files
        self._noise = _rule("/", _NOISE).lines
        lines = [each.removeprefix("./") for text in rule.ignored for each in globs.alternatives(text)]
        self._ignored = [_rule(workspace, lines)]
        self._ignored += [_within(base, patterns) for base, patterns in _by_base(workspace, lines).items()]
        self._before = self._folders = defaultdict[str, list[_Folder]](list)  # as the last two scans have met them
        self._link_targets: set[str] = set()

    def scan(self) -> FileScan:
        files: dict[str, Stamp] = {}
        self._before, self._folders = self._folders, defaultdict(list)
        self._link_targets = set()
        for base, (wanted, depth) in self._bases.items():
            if os.path.isdir(base):
                self._walk(base, _Folder(wanted, self._gitignores_above(base), {}), depth, files)
            elif base in self._named:
                self._add(files, base)
        above = map(_nearest_folder, (self._bases.keys() - {self._workspace}) | self._link_targets)  # they may appear
        return FileScan(files, frozenset({*self._folders, *above}))

    def concerns(self, path: str) -> bool:
        """Tell whether an event about a path is worth a scan."""
        if (
            any(f"{base}/".startswith(f"{path}/") for base in (*self._bases, *self._link_targets))
            or path in self._folders
        ):
            return True
        parent, name = os.path.split(path)
        places = self._folders.get(parent, [])
        if places and name == _IGNORE_FILE:
            return True
        is_folder = bool(places) and os.path.isdir(path)
        return any(self._enters(path, each) if is_folder else self._takes(path, each) for each in places)

    def _walk(self, base: str, top: _Folder, depth: float, files: dict[str, Stamp]) -> None:
        pending = [(base, top, depth)]
        while pending:
            path, folder, depth = pending.pop()
            with suppress(OSError):
                entries = list(os.scandir(path))
                names = {entry.name for entry in entries}
                if ".git" in names and path != base and _main_git_folder(path):
                    continue  # another worktree, with services of its own
                if _IGNORE_FILE in names:
                    folder = folder._replace(gitignores=[*_read(path, _IGNORE_FILE), *folder.gitignores])
                known = next((each.taken for each in self._before.get(path, ()) if each[:2] == folder[:2]), {})
                self._folders[path].append(folder := folder._replace(taken={}))
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        is_taken = known[entry.path] if entry.path in known else self._takes(entry.path, folder)
                        folder.taken[entry.path] = is_taken
                        if is_taken:
                            self._add(files, entry.path)
                    elif depth and self._enters(entry.path, folder):
                        pending.append((entry.path, folder, depth - 1))

    def _add(self, files: dict[str, Stamp], path: str) -> None:
        """Note how a file stands. An edit behind a link raises its event where the link leads, so that is noted too."""
        with suppress(OSError):
            if stat.S_ISLNK((found := os.lstat(path)).st_mode):
                self._link_targets.update(_targets_of(path))
                found = os.stat(path)
            if stat.S_ISREG(found.st_mode):
                files[path] = Stamp(found.st_mtime_ns, found.st_size, found.st_ino, found.st_ctime)

    def _takes(self, path: str, folder: _Folder) -> bool:
        return bool(folder.wanted.verdict(path)) and not self._is_ignored(path, folder)

    def _enters(self, path: str, folder: _Folder) -> bool:
        return path != self._home and not self._is_ignored(f"{path}/", folder)

    def _is_ignored(self, path: str, folder: _Folder) -> bool:
        name = path[path.rfind("/", 0, -1) + 1 :]
        if self._noise.match_file(name) or any(rule.verdict(path) for rule in self._ignored):
            return True
        return next((found for rule in folder.gitignores if (found := rule.verdict(path)) is not None), False)

    def _gitignores_above(self, base: str) -> list[_Rule]:
        """List the rules of the repository's folders that hold `base`, unless they ignore that itself."""
        root = git.find_root(self._workspace)
        folder = root if root and root not in ("/", expand_user("~")) else self._workspace  # not one of dotfiles
        rules = _read(folder, f"{_main_git_folder(folder) or '.git'}/info/exclude")
        if base.startswith(f"{folder}/"):
            for part in base.removeprefix(folder).split("/")[1:]:
                rules = [*_read(folder, _IGNORE_FILE), *rules]
                folder = f"{folder}/{part}"
        return [rule for rule in rules if not rule.verdict(f"{base}/")]


def edits_since(home: str, folder: str, since: float) -> list[str]:
    scan = WatchedFiles(folder, WatchRule(["**"], ignored=[], debounce=0, poll=None), home).scan()
    changed = [path for path, stamp in scan.files.items() if stamp.changed_at > since]
    return sorted(changed or (each for each in scan.folders if _has_lost_entry(each, since)))


def _has_lost_entry(folder: str, since: float) -> bool:
    """Tell whether a folder has changed since a time, and later than any of its entries, as only a deletion does."""
    with suppress(OSError):
        changed_at = os.stat(folder).st_mtime
        return changed_at > since and all(
            each.stat(follow_symlinks=False).st_ctime < changed_at for each in list(os.scandir(folder))
        )
    return False


def _by_base(workspace: str, texts: list[str]) -> dict[str, list[str]]:
    """Group globs by the path before their first wildcard."""
    found = defaultdict[str, list[str]](list)
    for glob in (globs.split(each) for text in texts for each in globs.alternatives(text)):
        found[os.path.normpath(os.path.join(workspace, glob.base))].append(glob.rest)
    return dict(found)


def _within(base: str, patterns: list[str]) -> _Rule:
    return _rule(base, ["*"] if "" in patterns else patterns)


def _depth(patterns: list[str]) -> float:
    """Give how many folders deep some globs reach. One that ends in a bare * may match a folder, with all in it."""
    is_bounded = all(re.search(r"[^*/]$", rest) and "**" not in rest for rest in patterns)
    return max(rest.count("/") - 1 for rest in patterns) if is_bounded else math.inf


def _rule(folder: str, lines: list[str]) -> _Rule:
    """Compile the lines of a .gitignore. As in git, a line that makes no sense matches nothing."""
    from pathspec import GitIgnoreSpec

    def makes_sense(line: str) -> bool:
        with suppress(ValueError, re.error):
            GitIgnoreSpec.from_lines([line])
            return True
        return False

    return _Rule(folder, GitIgnoreSpec.from_lines(filter(makes_sense, lines)))


def _read(folder: str, name: str) -> list[_Rule]:
    try:
        return [_cached_rule(folder, read_text(os.path.join(folder, name), errors="surrogateescape"))]
    except ProckeepError:
        return []


@lru_cache(1024)
def _cached_rule(folder: str, text: str) -> _Rule:
    return _rule(folder, text.split("\n"))


def _main_git_folder(folder: str) -> str | None:
    """Find the repository of a linked worktree. None for any other folder."""
    with suppress(ProckeepError):
        if found := re.fullmatch(r"gitdir: (.*)/worktrees/[^/]+", read_text(f"{folder}/.git", "surrogateescape")):
            return found[1]
    return None


def _targets_of(link: str) -> Iterator[str]:
    """Yield each path on the way from a link to its file."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(os.path.join(os.path.dirname(link), os.readlink(link)))
        yield (link := os.path.join(os.path.realpath(folder), name))
        if not os.path.islink(link):
            return


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path := os.path.dirname(path)):
        pass
    return path
