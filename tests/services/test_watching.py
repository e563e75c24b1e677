import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import pytest

from prockeep.config.watched_files import WatchedFiles
from prockeep.model.record import WatchRule
from prockeep.services.watching.loops import LoopGuard
from prockeep.services.watching.watcher import FileChange
from tests.support.commands import need
from tests.support.processes import eventually, gate, is_alive, kill_supervisor
from tests.support.services import declare, details, live_files
from tests.support.systems import linux_only, unshare

APP = {"command": "cat src/app.py; exec sleep 600", "watch": ["src/**/*.py"], "watch_debounce": 0.2}


def write(path, text="new\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(autouse=True)
def source(workspace):
    write("src/app.py", "old\n")


def causes(client):
    events = client.events("app").events
    return [each.detail["by"].removeprefix("a change to ") for each in events if "by" in each.detail]


def await_attempt(client, number):
    eventually(lambda: (job := client.job("app")).attempt == number and job.state == "running")


def by_rename():
    write("src/.app.py.tmp123")
    os.replace("src/.app.py.tmp123", "src/app.py")


def as_vim():
    subprocess.run(
        [need("vim"), "-u", "NONE", "-es", "+set writebackup backupcopy=no", "+wq!", "src/app.py"], check=True
    )


def with_a_new_folder():
    shutil.rmtree("src")
    write("src/app.py")


@pytest.mark.parametrize("poll", [False, "100ms"])
def test_each_way_of_saving_is_one_restart_that_names_the_file(client, poll):
    write(".gitignore", "generated/\n")
    declare(app=APP | {"watch_poll": poll, "watch_ignore": ["*_test.py"]})
    client.up()
    edits = [by_rename, as_vim, with_a_new_folder, lambda: write("src/app.py"), lambda: write("src/a/b/c.py")]
    for number, edit in enumerate([*edits, lambda: os.unlink("src/a/b/c.py")], start=2):
        for unwatched in ("src/generated/x.py", "src/x_test.py", "src/notes.txt", "src/.#app.py", "other.py"):
            write(unwatched)
        edit()
        await_attempt(client, number)
    assert causes(client) == ["src/app.py"] * 4 + ["src/a/b/c.py"] * 2


@pytest.mark.own_home
def test_a_crashed_service_is_revived_by_the_next_edit_until_it_is_taken_down(client, home, monkeypatch):
    declare(app=APP | {"command": "grep broken src/app.py && exit 1; echo $WHO; exec sleep 600"})
    monkeypatch.setenv("WHO", "its caller")
    client.daemon("start")
    monkeypatch.setenv("WHO", "the caller of up")
    client.up()
    write("src/app.py", "broken")
    eventually(lambda: client.job("app").exit_code == 1)
    kill_supervisor(client)
    write("src/app.py", "mended")  # while no supervisor runs, and no call starts one
    eventually(lambda: (pid := int((home / "supervisor.lock").read_text())) and is_alive(pid))
    await_attempt(client, 3)
    assert client.wait("app", until="the caller of up").reason == "matched"
    write("src/app.py", "broken")
    eventually(lambda: client.job("app").exit_code == 1 and any("kept" in name for name in live_files(home)))
    client.down()
    eventually(lambda: not live_files(home))


def test_a_stopped_service_stays_stopped_and_a_restart_watches_again(client):
    declare(app=APP, witness=APP)
    client.up()
    client.stop("app")
    write("src/app.py")
    eventually(lambda: client.job("witness").attempt == 2)
    assert client.restart("app").job.attempt == 2
    write("src/other.py")
    await_attempt(client, 3)
    assert causes(client)[2:] == ["src/other.py"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("poll", [False, True])
def test_a_checkout_of_10000_files_is_one_restart(client, workspace, poll):
    def git(*words):
        subprocess.run([need("git"), "-c", "user.name=t", "-c", "user.email=t@t", *words], check=True)

    for words in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "few"], ["checkout", "-qb", "many"]):
        git(*words)
    for number in range(10_000):
        write(f"src/{number % 200}/{number}.py", str(number))
    for words in (["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "many"], ["checkout", "-q", "main"]):
        git(*words)
    declare(app={"command": "sleep 600", "watch": ["src"], "watch_poll": poll})
    client.up()
    for number, branch in enumerate(["many", "main"], start=2):
        git("checkout", "-q", branch)
        await_attempt(client, number)
    assert causes(client) == ["src/0/0.py and 9,999 more files"] * 2


@pytest.mark.parametrize(
    "writing",
    [
        "echo $$ > src/made.py; exec sleep 600",
        pytest.param("mkdir src/$$; echo > src/$$/a.py; exec sleep 600", marks=pytest.mark.exhaustive),
        pytest.param("while sleep .05; do echo >> src/log.py; done", marks=pytest.mark.exhaustive),
    ],
)
@pytest.mark.exhaustive
def test_a_service_that_writes_into_its_own_folder_comes_to_rest(client, reader, writing):
    declare(app=APP | {"command": f"sleep .05; {writing}"})
    client.up()
    (warning,) = eventually(lambda: client.status("app").warnings, 100)
    assert ("watch_ignore" in warning, [each.kind for each in reader.ps().notices]) == (True, ["warning"])
    attempt = client.job("app").attempt
    write("src/app.py")
    await_attempt(client, attempt + 1)
    assert (attempt < 20, causes(client)[-1]) == (True, "src/app.py")


def restarts_for(edits=(), points=()):
    """Time the restarts of an hour, given the times of edits and the points of each attempt at which it writes."""
    guard, starts = LoopGuard(), [0]
    for now in range(1, 3600):
        has_changed = now in edits or now - starts[-1] in points
        if guard.sift([FileChange("/a.py", now, False)] * has_changed, starts[-1], now)[0]:
            starts.append(now)
    return starts[1:]


@pytest.mark.parametrize("points", [[1], [20], [1, 2, 3], range(1, 3600), range(20, 3600, 20), range(1, 3600, 60)])
def test_any_rhythm_of_own_writes_comes_to_rest(points):
    assert 6 <= len(restarts_for(points=points)) <= 8


@pytest.mark.parametrize("count", [7, 8, 30])
def test_the_last_of_many_evenly_paced_edits_is_not_lost(count):
    assert restarts_for([*range(2, 2 * count + 1, 2), 1000]) == [2, 4, 6, 8, 10, 12, 2 * count + 5, 1000]


def test_edits_at_an_uneven_pace_are_never_put_off():
    edits = list(accumulate([5, 30, 2, 60, 8, 20] * 5))
    assert restarts_for(edits) == edits


@pytest.mark.parametrize("watch", [".env", ".env*"])
def test_an_edit_behind_a_link_restarts_it_once(client, watch):
    write("../main/real", "A=old\n")
    Path("../main/.env").symlink_to("real")
    Path(".env").symlink_to("../main/.env")
    declare(app=APP | {"command": "echo $A; exec sleep 600", "watch": [watch, "src"]})
    client.up()
    write("../main/real", "A=edited\n")
    await_attempt(client, 2)
    write("../main/draft", "A=replaced\n")
    os.replace("../main/draft", "../main/.env")
    await_attempt(client, 3)
    write("src/app.py")
    await_attempt(client, 4)
    assert causes(client) == [".env", ".env", "src/app.py"]
    eventually(lambda: client.logs("app").output == "old\nedited\nreplaced\nreplaced\n")


def test_a_new_file_that_overrides_the_env_file_is_loaded(client):
    write(".env", "A=shared\n")
    declare(app=APP | {"command": "echo $A; exec sleep 600", "watch": [".env", ".env.local"]})
    client.up()
    write(".env.local", "A=mine\n")
    eventually(lambda: client.logs("app").output == "shared\nmine\n")


def test_a_watched_env_file_is_loaded_again(client, monkeypatch):
    monkeypatch.setenv("A", "caller")
    write(".env", "A=${A}+old\nB=gone\n")
    declare(app=APP | {"command": "echo $A $B; exec sleep 600", "watch": [".env"]})
    client.up()
    write(".env", "A=${A}+new\n")
    assert client.wait("app", until="new", cursor="start").output == "caller+old gone\ncaller+new\n"
    write(".env", "A='open\n")
    assert "line 1" in eventually(lambda: client.status("app").warnings)[0]
    write(".env", "A=mended\n")
    await_attempt(client, 3)
    assert client.status("app").warnings == []


def test_a_service_that_crashes_while_down_stops_another_stays_down(client):
    slow = {"command": f"trap 'touch crash; {gate()}' TERM; echo up; sleep 600", "ready": {"pattern": "up"}}
    declare(app=APP | {"command": f"{gate('crash')}; exit 1"}, front=slow | {"depends_on": ["app"], "stop_grace": 100})
    job = client.up().jobs[0].id
    with ThreadPoolExecutor() as threads:
        threads.submit(client.down)
        client.wait("app")
        write("go")
    eventually(lambda: not any(name.startswith(f"{job}.") for name in live_files(Path(client.home))))


@pytest.mark.parametrize(
    ("globs", "ignored", "found"),
    [
        (["*.py"], [], "a.py src/app.py src/deep/b.py src/keep.gen.py"),
        (["src/*.py"], [], "src/app.py src/keep.gen.py"),
        (["./src"], ["deep", "./src/keep.*", ".gitignore"], "src/app.py src/c.ts"),
        (["**/*.{py,ts}"], ["src/deep/**", "/a.py"], "src/app.py src/c.ts src/keep.gen.py"),
        ([".env", "dist/*.py", "../lib/*.py", "absent/*"], [], "../lib/d.py .env dist/e.py"),
    ],
)
def test_which_files_a_glob_watches(workspace, globs, ignored, found):
    names = "a.py .env src/c.ts src/deep/b.py src/x.gen.py src/keep.gen.py dist/e.py ../lib/d.py node_modules/f.py"
    for name in [*names.split(), "src/__pycache__/g.py", "src/app.py~", "mine.py", "state/h.py", "tree/i.py"]:
        write(name)
    write("tree/.git", f"gitdir: {workspace}/.git/worktrees/tree\n")
    write(".git/info/exclude", "mine.py")
    Path(".gitignore").write_bytes(b"\xef\xbb\xbfdist/\r\n# caf\xe9\r\n.env\r\n*.gen.py\r\n\\\r\n")
    write("src/.gitignore", "!keep.gen.py")
    scan = WatchedFiles(str(workspace), WatchRule(globs, ignored, 0, None), str(workspace / "state")).scan()
    assert sorted(map(os.path.relpath, scan.files)) == found.split()
    assert not any("node_modules" in folder for folder in scan.folders)


@linux_only("inotify")
@pytest.mark.own_home
@pytest.mark.parametrize("limit", ["watches", "instances"])
@pytest.mark.exhaustive
def test_when_the_watches_run_out_it_says_so_and_polls(client, cli, limit):
    under = [
        *unshare("--user", "--map-root-user"),
        "sh",
        "-c",
        f'echo 0 > /proc/sys/user/max_inotify_{limit} && exec "$@"',
        "-",
    ]
    declare(app=APP)
    warning = cli("up", under=under).err
    assert ("run out of file watches" in warning, "watch_poll" in warning) == (True, True)
    assert "watch_poll" in details(client, "app", "warning")[0]["text"]
    write("src/app.py")
    await_attempt(client, 2)


def test_a_workspace_inside_a_repository_follows_the_outer_gitignore(workspace, home):
    write(".git/HEAD")
    write(".gitignore", "dist/\n")
    write("apps/web/dist/bundle.js")
    write("apps/web/main.js")
    scan = WatchedFiles(str(workspace / "apps/web"), WatchRule(["**/*.js"], [], 0, None), str(home)).scan()
    assert list(scan.files) == [str(workspace / "apps/web/main.js")]
