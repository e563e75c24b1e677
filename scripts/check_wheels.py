"""Check that `pip install .` builds nothing from source on a Mac. Usage: check_wheels.py [PYPROJECT]

pip takes the newest release even if that means building it. So it is not enough that some release has a wheel: the
one that each dependency resolves to must have it. One resolution answers both, so the index may change meanwhile.
"""

import os
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

from uv import find_uv_bin

# The oldest macOS for each Python. No release of google-re2 has a wheel for both Python 3.15 and macOS 13.
OLDEST_MACOS = {"3.11": "13.0", "3.12": "13.0", "3.13": "13.0", "3.14": "13.0", "3.15": "15.0"}
NEWEST_MACOS = "26.0"  # it can get later releases, which have other dependencies
PROCESSORS = ("aarch64", "x86_64")


def to_build(project: Path, python: str, processor: str, macos: str) -> list[str]:
    """Name the releases that this Mac would take, and that have no wheel for it."""
    command = [find_uv_bin(), "pip", "compile", "--quiet", "--format", "pylock.toml", str(project)]
    command += ["--python-version", python, "--python-platform", f"{processor}-apple-darwin"]
    command += ["--python", sys.executable, "--no-python-downloads"]  # or uv fetches each version's interpreter
    done = subprocess.run(command, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"macOS {macos}, {processor}, Python {python}: {done.stderr}")
    packages = tomllib.loads(done.stdout)["packages"]  # it lists only the wheels that fit the platform
    return [f"{each['name']}=={each['version']}" for each in packages if not each.get("wheels")]


def main() -> None:
    project = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "pyproject.toml"
    faults = []
    systems = [(python, macos) for python, oldest in OLDEST_MACOS.items() for macos in (oldest, NEWEST_MACOS)]
    for (python, macos), processor in product(systems, PROCESSORS):
        if built := to_build(project, python, processor, macos):
            faults.append(f"macOS {macos}, {processor}, Python {python}: pip would build {', '.join(built)}")
    if faults:
        sys.exit("\n".join([*faults, "Cap those in pyproject.toml, with a marker for the Macs that need it."]))
    print(f"Every dependency has a wheel on all {len(systems) * len(PROCESSORS)} combinations of Mac and Python.")


if __name__ == "__main__":
    main()
