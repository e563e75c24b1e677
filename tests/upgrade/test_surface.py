"""Whatever a release offered, every later one offers."""

import subprocess
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, ROOT

SNAPSHOTS = sorted(Path(__file__).parent.glob("release_*/surface.txt"))
# CHANGELOG.md has an entry for each of these.
CHANGED_DEFAULTS = {"option fleet max_age defaults to 2592000.0", "option secrets mask defaults to False"}
# Only prockeep's own command passed this, and no page of the manual named it.
NEVER_PUBLIC = {"option start foreground", "option start foreground defaults to False"}


@pytest.mark.supervised
@pytest.mark.exhaustive
def test_no_part_of_a_released_surface_has_gone(workspace):
    done = subprocess.run([PYTHON, ROOT / "scripts" / "surface.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    promised = {fact for snapshot in SNAPSHOTS for fact in snapshot.read_text().splitlines()}
    assert promised
    assert sorted(promised - set(done.stdout.splitlines())) == sorted(CHANGED_DEFAULTS | NEVER_PUBLIC)
