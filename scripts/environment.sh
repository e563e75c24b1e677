# Sourced by the other scripts: `use_environment EXTRAS` makes .venv on first use, and again after a change.

root=$(CDPATH= cd -- "$(dirname -- "$(realpath -- "$0" 2>/dev/null || echo "$0")")/.." && pwd)
venv=$root/.venv

find_python() {
    for python in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    echo "prockeep needs Python 3.11 or later; install it, or name it in PYTHON" >&2
    exit 1
}

use_environment() {
    stamp=$venv/installed-${1:-plain}
    [ -x "$venv/bin/prockeep" ] && cmp -s "$root/pyproject.toml" "$stamp" && return
    find_python
    echo "Setting up $venv" >&2
    # Under a lock, since several commands may come first at once; stdin and stdout may be an MCP client's.
    "$python" - "$root" "$stamp" "${1:+[$1]}" >&2 <<'PYTHON'
import fcntl, pathlib, subprocess, sys, venv

root, stamp, extras = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3]
with open(root / "pyproject.toml", "rb") as project:
    fcntl.flock(project, fcntl.LOCK_EX)
    wanted, tools = project.read(), stamp.parent / "bin"
    if not (stamp.exists() and stamp.read_bytes() == wanted and (tools / "prockeep").exists()):
        if not (tools / "pip").exists():
            venv.create(stamp.parent, with_pip=True, symlinks=True)
        pip = [tools / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*pip, "--editable", f".{extras}"], cwd=root).returncode:
            sys.exit(1)
        # Where PYTHONDONTWRITEBYTECODE is set, every call would compile the source again.
        subprocess.run([tools / "python", "-m", "compileall", "-q", root / "supervisor"])
        stamp.write_bytes(wanted)
PYTHON
}
