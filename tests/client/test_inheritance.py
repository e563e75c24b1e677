"""A job's directory, umask and locale are its caller's."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.commands import missing, need, refused
from tests.support.processes import eventually, gate

ASCII = ["env", "LC_ALL=C", "PYTHONUTF8=0"]


@pytest.mark.own_home
def test_c2_the_first_callers_locale_is_not_passed_on(cli, client, workspace):
    (folder := workspace / "café").mkdir()
    first = cli.json("run", "--env", "A=é", "-c", "echo café $A $LC_ALL; pwd", under=ASCII, cwd=folder)
    assert (first["output"], first["job"]["cwd"]) == (f"café é C\n{folder}\n", str(folder))
    assert client.run("echo café $LC_ALL $PYTHONUTF8", cwd=folder).output == "café\n"


@pytest.mark.own_home
def test_c2_nor_is_that_of_a_supervisor_in_the_foreground(cli, client, workspace):
    supervisor = cli.spawn(*ASCII[1:], "prockeep", "daemon", "run", program="env")
    eventually(lambda: client.daemon("status").pid == supervisor.pid)
    (workspace / "café").mkdir()
    assert client.run("basename $PWD", cwd="café").output == "café\n"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS spells every name in UTF-8")
def test_a_caller_in_latin_1_gets_its_own_bytes(cli, tmp_path):
    if not os.path.exists("/usr/share/i18n/locales/POSIX"):
        missing("the sources of locales are not installed")
    subprocess.run([need("localedef"), "-i", "POSIX", "-f", "ISO-8859-1", tmp_path / "latin"], capture_output=True)
    latin = ["env", f"LOCPATH={tmp_path}", "LC_ALL=latin", os.fsdecode(b"A=\xe9")]
    assert subprocess.check_output([*latin, sys.executable, "-c", "import os; print(ord(os.environ['A']))"]) == b"233\n"
    assert cli("run", "-c", os.fsdecode(b"echo caf\xe9 $A"), under=latin).stdout == b"caf\xe9 \xe9\n"
    cli("start", "--name", "a", "-c", "head -c 4 | od -An -tx1")
    feeding = "from prockeep import Client; c = Client(); c.feed('a', b'\\xe9\\xff')"
    feeding += "; c.run(['sh', '-c', 'cat >given'], stdin=b'\\xe9')"
    subprocess.run([*latin, sys.executable, "-c", feeding], check=True)
    cli("send", "a", os.fsdecode(b"\xe8"), under=latin)
    assert cli("wait", "a").out.split() == ["e9", "ff", "e8", "0a"]
    assert Path("given").read_bytes() == b"\xe9"


@pytest.mark.parametrize("pwd", ["unset", "stale", "made again"])
def test_c5_nothing_starts_from_a_deleted_directory(cli, client, workspace, monkeypatch, pwd):
    (workspace / "Procfile").write_text("web: sleep 60\n")
    (gone := workspace / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    monkeypatch.setenv("PWD", str(workspace if pwd == "stale" else gone))
    if pwd == "unset":
        monkeypatch.delenv("PWD")
    if pwd == "made again":
        gone.mkdir()
    for call in (lambda: client.run("pwd"), lambda: client.start("pwd", cwd="."), client.up):
        with refused("not_found", "has been deleted"):
            call()
    assert "has been deleted" in cli("run", "pwd", status=125).err
    assert client.run("pwd", cwd=workspace).output == client.run("pwd", workspace=workspace).output == f"{workspace}\n"
    assert len(client.history(workspace=workspace).jobs) >= 1


def test_c6_threads_that_start_jobs_all_give_the_callers_umask(client):
    before, interval = os.umask(0o027), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            masks = set(threads.map(lambda _: client._session.inherited().umask, range(4000)))
            outputs = set(threads.map(lambda _: client.run("umask").output, range(40)))
    finally:
        sys.setswitchinterval(interval)
        after = os.umask(before)
    assert (masks, outputs, after) == ({0o027}, {"0027\n"}, 0o027)


def test_a_tilde_is_the_callers_home(client, tmp_path):
    assert client.run("pwd", cwd="~").output == f"{tmp_path / 'user'}\n"


@pytest.fixture
def point_at(workspace):
    def point(name):
        (workspace / name).mkdir()
        (workspace / "current").unlink(missing_ok=True)
        (workspace / "current").symlink_to(name)
        return str(workspace / name)

    return point


@pytest.mark.parametrize("is_live", [True, False])
def test_c11_a_restart_follows_a_link_anew(client, point_at, is_live):
    old = point_at("one")
    first = client.start("pwd -P; echo $PWD." + "; sleep 60" * is_live, cwd="current", until=r"\.$")
    assert (first.output, first.job.cwd) == (f"{old}\n{old}.\n", old)
    if not is_live:
        client.wait(first.job.id)
    new = point_at("two")
    os.rmdir(old)
    again = client.restart(first.job.id, until=r"\.$")
    assert (again.output, again.job.cwd, client.history().jobs[0].cwd) == (f"{new}\n{new}.\n", new, new)


def test_c11_so_does_a_retry(client, workspace, point_at):
    old = point_at("one")
    job = client.start(f"pwd; {gate('../go')}; exit 1", cwd="current", retries=1, backoff=0, until="one").job.id
    new = point_at("two")
    (workspace / "go").touch()
    client.wait(job)
    assert client.logs(job).output == f"{old}\n{new}\n"
