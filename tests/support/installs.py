"""Wheels of this checkout and of earlier releases, installed as a user would install them."""

import json
import subprocess
import sysconfig
import venv
from pathlib import Path

from tests.support.commands import PYTHON, ROOT, missing

RELEASES = {
    "1.0.0": "d864e194cb75579088ee961905e07e6a3994882c",
    "1.1.0": "ae785623de876af67b1226158bfe37e5ee49452f",
}


def build_wheel(source, folder):
    command = [PYTHON, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source]
    subprocess.run(command, check=True, capture_output=True)
    return next(Path(folder).glob("*.whl"))


def build_release(commit, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        missing(f"commit {commit[:7]} is not in this clone: run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return build_wheel(folder, folder / "dist")


class Installation:
    """A virtual environment with its own prockeep. It borrows the dependencies, so that nothing is downloaded."""

    def __init__(self, folder, wheel):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.site = next(folder.glob("lib/*/site-packages"))
        (self.site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        self.install(wheel)

    def install(self, wheel):
        """Replace the installed release in place."""
        flags = ["--quiet", "--no-deps", "--no-index", "--force-reinstall", "--disable-pip-version-check"]
        subprocess.run([self.bin / "python", "-m", "pip", "install", *flags, wheel], check=True, capture_output=True)

    def json(self, command, *words):
        done = subprocess.run([self.bin / "prockeep", command, "--json", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)
