"""The state of a git repository, and the files in which two states differ."""

import hashlib
import math
import os
import re
import stat
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from prockeep.model.wire import only_with

_TIME_LIMIT_S = 60.0
_LISTING_LIMIT_S = 2.0
_MAX_FILES = 300  # this is stored for every run
_MAX_NESTED = 20  # repositories, each of which takes two calls of git
_MAX_HASHED_BYTES = 4 << 20
_HASH_CHARS = 12
_ABSENT, _UNKNOWN = "0" * _HASH_CHARS, "?"
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}
_CACHE = re.compile(r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.hypothesis|node_modules/\.(?:cache|vite))/")
_LOCAL_SETTINGS = re.compile(
    r"(?:^|/)\.env[\w.]*$|\.(?:py|toml|ini|cfg|conf|ya?ml)$"
)  # these count though git ignores them
_MAX_LOCAL_SETTINGS = 50
# We only look. We take no lock that a job's own git could trip over, and run no program that a repository names.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": ""}  # a partial clone would fetch, through the program that it names
_STATUS = "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames -uall --ignored=matching"
_REMEMBERED_COMMITS = 256
_SUBMODULES: dict[tuple[str, str], list[str]] = {}  # by root and commit


@dataclass(frozen=True)
class GitState:
    """What a working tree held at one moment. It is stored as JSON: add fields, never change one."""

    root: str
    commit: str | None  # None before the first one
    files: dict[str, str]  # the start of the blob id of each file that differs from the commit
    is_whole: bool = True  # false if there were too many such files; `files` then has those that were written last
    as_of: float = field(default=math.inf, metadata=only_with("is_whole"))
    written_at: list[float] = field(default_factory=list, metadata=only_with("is_whole"))  # of each of `files`
    rest: str | None = field(default=None, metadata=only_with("is_whole"))  # a hash of the others' names and times
    local_settings: dict[str, str] | None = None  # the sizes and times of some that git ignores; 1.1 has none

    @property
    def lists_all(self) -> bool:
        return self.is_whole and not any(path.endswith("/") for path in self.files)  # release 1.1 listed folders

    @property
    def key(self) -> object:
        """A value that is equal only for states with the same files. None if their content is not all known."""
        if not (self.lists_all or self.rest) or _UNKNOWN in self.files.values():
            return None
        return self.root, self.commit, self.rest, frozenset((self.files | (self.local_settings or {})).items())


class Reading(NamedTuple):
    state: GitState
    ignored_folders: tuple[str, ...]

    def covers(self, directory: str) -> bool:
        return not f"{directory}/".startswith(self.ignored_folders)


class FileChanges(NamedTuple):
    files: list[str]
    is_partial: bool  # others may have changed too


def find_root(directory: str) -> str | None:
    while not _is_root(directory):
        if directory == (parent := os.path.dirname(directory)):
            return None
        directory = parent
    return directory


def _is_root(directory: str) -> bool:
    return os.path.isfile(f"{directory}/.git") or os.path.exists(f"{directory}/.git/HEAD")


@dataclass(frozen=True)
class _Git:
    root: str
    environment: Mapping[str, str]
    time_limit_s: float = _TIME_LIMIT_S

    def __call__(self, *words: str) -> list[str]:
        """Return the NUL-separated fields that git prints."""
        return self.text(*words).split("\0")[:-1]

    def text(self, *words: str) -> str:
        done = subprocess.run(
            [*_GIT, "-C", self.root, *words],
            env={**self.environment, **_NO_FETCH},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self.time_limit_s,
            check=True,
        )
        return os.fsdecode(done.stdout)

    def status(self) -> list[str]:
        """Ask for the status with every filter turned off. That of a submodule would run with its own filters."""
        keys = self("config", "--list", "--name-only", "-z")
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        if any("=" in name for name in filters):
            raise subprocess.SubprocessError("a filter cannot be named on the command line")
        off = (f"{name}.{key}=" for name in filters for key in ("clean", "process", "required"))
        return self(*(word for each in off for word in ("-c", each)), *_STATUS.split(), "--ignore-submodules=dirty")

    def submodules(self, commit: str) -> list[str]:
        """List the repositories that a commit links to, also those that .gitmodules lacks."""
        if (self.root, commit) not in _SUBMODULES:
            if len(_SUBMODULES) >= _REMEMBERED_COMMITS:
                _SUBMODULES.clear()
            entries = self("ls-tree", "-r", "-d", "-z", commit)
            _SUBMODULES[self.root, commit] = [each.partition("\t")[2] for each in entries if each.startswith("160000")]
        return _SUBMODULES.get((self.root, commit), [])


def worktrees(directory: str) -> list[str]:
    """List a directory's place in each worktree of its repository, where that exists. Without git, there is none."""
    if not (root := find_root(directory)):
        return []
    try:
        text = _Git(root, os.environ, _LISTING_LIMIT_S).text("worktree", "list", "--porcelain")  # -z needs git 2.36
    except (OSError, subprocess.SubprocessError):
        return []
    roots = re.findall(r"^worktree (.*)", text, re.MULTILINE)
    places = (os.path.realpath(os.path.join(each, os.path.relpath(directory, root))) for each in roots)
    return list(filter(os.path.isdir, places))


def read(
    root: str, environment: Mapping[str, str], as_of: float, time_limit_s: float = _TIME_LIMIT_S
) -> Reading | None:
    """Read the state as it was at a moment just past. None if git is missing, fails or hangs."""
    commits: dict[str, str | None] = {}  # by the prefix of each repository: this one, and those inside it
    paths, ignored, prefixes = list[str](), list[str](), [""]
    try:
        while prefixes and len(commits) <= _MAX_NESTED:
            git = _Git(f"{root}/{(prefix := prefixes.pop())}", environment, time_limit_s)
            entries = git.status()
            heads = (each.split()[-1] for each in entries if re.fullmatch(r"# branch\.oid [0-9a-f]+", each))
            commits[prefix] = head = next(heads, None)
            nested = {f"{prefix}{path}/" for path in (git.submodules(head) if head else ())}
            for kind, path in _paths_in(entries, prefix):
                if kind == "!":
                    ignored.append(path)
                elif path.endswith("/") or (kind != "?" and _is_root(f"{root}/{path}")):
                    nested.add(path.rstrip("/") + "/")
                elif not (kind == "?" and _CACHE.search(path)):
                    paths.append(path)
            prefixes += sorted(each for each in nested if _is_root(f"{root}/{each}"))
    except (OSError, subprocess.SubprocessError):
        return None
    commit = commits.pop("")
    heads_inside = {prefix[:-1]: (head or "")[:_HASH_CHARS] for prefix, head in commits.items()}
    # The hash of an env file could give a short password away.
    local_settings = {
        path: _stamp(info)
        for path in sorted(filter(_LOCAL_SETTINGS.search, ignored))[:_MAX_LOCAL_SETTINGS]
        if (info := _info(f"{root}/{path}"))
    }
    state = replace(_state(root, commit, paths, heads_inside, as_of, not prefixes), local_settings=local_settings)
    return Reading(state, tuple(f"{root}/{path}" for path in ignored if path.endswith("/")))


def _paths_in(entries: list[str], prefix: str) -> Iterator[tuple[str, str]]:
    for each in entries:
        if each[0] in _FIELDS_BEFORE_PATH:
            yield each[0], prefix + each.split(" ", _FIELDS_BEFORE_PATH[each[0]])[-1]


def _state(
    root: str, commit: str | None, paths: list[str], heads: dict[str, str], as_of: float, has_all_paths: bool
) -> GitState:
    infos = {path: _info(f"{root}/{path}") for path in paths if path not in heads}
    times = {path: info.st_ctime if info else as_of for path, info in infos.items()}
    newest = sorted(infos, key=lambda path: (-times[path], path))
    algorithm = "sha256" if len(commit or "") == 64 else "sha1"
    files = {path: _blob_id(f"{root}/{path}", infos[path], as_of, algorithm) for path in newest[:_MAX_FILES]}
    if has_all_paths and len(newest) <= _MAX_FILES:
        return GitState(root, commit, files | heads)
    others = repr([(path, times[path] if infos[path] else None) for path in sorted(newest[_MAX_FILES:])])
    rest = hashlib.sha256(others.encode()).hexdigest()[:_HASH_CHARS] if has_all_paths else None
    return GitState(root, commit, files | heads, False, as_of, [times[path] for path in files], rest)


def _info(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_size}@{info.st_mtime_ns}"


def _blob_id(path: str, info: os.stat_result | None, as_of: float, algorithm: str) -> str:
    """Name a file's content as git does. That of one which has been written since `as_of` is unknown."""
    if info is None:
        return _ABSENT
    if info.st_ctime > as_of:
        return _UNKNOWN
    try:
        if stat.S_ISLNK(info.st_mode):
            data = os.fsencode(os.readlink(path))
        elif stat.S_ISREG(info.st_mode) and info.st_size <= _MAX_HASHED_BYTES:
            with open(path, "rb") as file:
                data = file.read()
        else:
            return _stamp(info)
    except OSError:
        return _UNKNOWN
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()[:_HASH_CHARS]


def changes(old: GitState, new: GitState) -> FileChanges | None:
    """List the files that differ. None if that needs a commit which the repository here does not have."""
    if old.key and old.key == new.key:
        return FileChanges([], is_partial=False)
    committed: Mapping[str, Sequence[str]] = {}
    if old.commit != new.commit:
        if not all(re.fullmatch(r"[0-9a-f]+", each.commit or "") for each in (old, new)):
            return None
        try:
            committed = _committed(new.root, f"{old.commit}", f"{new.commit}")
        except (OSError, subprocess.SubprocessError):
            return None
    return FileChanges(sorted(set(_differing(old, new, committed))), not (old.lists_all and new.lists_all))


@lru_cache(64)
def _committed(root: str, old: str, new: str) -> dict[str, list[str]]:
    """Give the blob ids, before and after, of each file in which two commits differ."""
    fields = _Git(root, os.environ)("diff-tree", "-r", "-z", "--no-renames", old, new)
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {path: [blob[:_HASH_CHARS] for blob in change.split()[2:4]] for change, path in pairs}


def _differing(old: GitState, new: GitState, committed: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if old.local_settings is not None and new.local_settings is not None:
        yield from (path for path, _ in old.local_settings.items() ^ new.local_settings.items())
    written_since = {path for path, at in zip(new.files, new.written_at, strict=False) if at > old.as_of}
    is_cut = [not each.lists_all for each in (old, new)]
    for path in {*old.files, *new.files, *committed}:
        before, after = committed.get(path, ("", ""))
        before, after = old.files.get(path, before), new.files.get(path, after)
        # Where a list was cut short, a file that it lacks may only have been left off.
        may_be_left_off = (is_cut[0] and path not in old.files) or (is_cut[1] and path not in new.files)
        if (before != after or before == _UNKNOWN) and (
            path in committed or path in written_since or not may_be_left_off
        ):
            yield path
