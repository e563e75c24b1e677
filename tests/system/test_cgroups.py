import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from prockeep.system import cgroups
from tests.support.commands import need
from tests.support.processes import eventually
from tests.support.systems import linux_only, unshare

pytestmark = linux_only("cgroups")


def remove_cgroup(name):
    """It is reached by a mount of our own, wherever this machine has mounted the hierarchy."""
    place = f"/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/{name}"
    script = f"mount -t cgroup2 none /sys/fs/cgroup; [ ! -d {place} ] || find {place} -depth -type d -delete"
    eventually(lambda: subprocess.run([*unshare("--mount"), "sh", "-c", script]).returncode == 0)


@pytest.mark.own_home
@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a systemd of its own a cgroup")
@pytest.mark.parametrize("works", [True, False], ids=["systemd-run works", "it does not"])
@pytest.mark.exhaustive
def test_c4_jobs_outlive_the_first_callers_cgroup_or_doctor_says_so(home, workspace, works):
    need("systemd-run")
    name, script = f"prockeep-test-{uuid.uuid4().hex}", Path(__file__).with_name("ide_scope.sh")
    setting = "A=1" if works else "XDG_RUNTIME_DIR=/nowhere"
    try:
        namespaces = unshare("--mount", "--pid", "--kill-child", "--mount-proc")
        subprocess.run([*namespaces, "sh", script, name, setting], check=True, timeout=100)
    finally:
        remove_cgroup(name)
    state = json.loads((workspace / "status.json").read_text())["job"]["state"]
    checks = json.loads((workspace / "doctor.json").read_text())["checks"]
    (finding,) = (each for each in checks if each["check"] == "cgroup")
    is_warned = "ide.scope" in finding["detail"] and "systemd-run" in finding["hint"]
    assert (state, is_warned) == (("running", False) if works else ("lost", True))


def test_a_login_is_not_left_for_a_scope_that_would_end_with_it():
    assert cgroups.outlasts_a_scope("/user.slice/user-1000.slice/session-4.scope")
    assert not cgroups.outlasts_a_scope("/user.slice/user-1000.slice/user@1000.service/app.slice/app-code-7.scope")
