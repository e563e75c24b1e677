import os
import time

import pytest

from tests.support.processes import eventually

pytestmark = pytest.mark.own_home

DAY_S = 86400


def copy(path, days):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("a job that was removed")
    os.utime(path, (time.time() - days * DAY_S,) * 2)
    return path


def test_backups_expire_and_doctor_lists_them(client, cli, configure, home):
    old = [copy(home / "prockeep.db.backup-0001", 31), copy(home / "backups/shop-mcp.json.bak", 31)]
    recent, damaged = copy(home / "prockeep.db.backup-0008", 3), copy(home / "prockeep.db.damaged-20260101T000000", 99)
    client.daemon("start")
    eventually(lambda: not any(map(os.path.exists, old)))
    listed = cli("doctor").out
    assert f"{recent} (22 B, expires on" in listed and f"{damaged} (22 B, never expires)" in listed
    configure('[retention]\nmax_age = "2d"\n')
    assert (client.prune(dry_run=True).backups, recent.exists()) == ([str(recent)], True)
    assert f"Deleted the expired backup {recent}." in cli("prune").out
    assert (recent.exists(), damaged.exists()) == (False, True)
