import os
import re

import pytest

from tests.support.commands import refused
from tests.support.git import commit, git
from tests.support.processes import eventually, gate

GOOD = "2026-01-02 10:00:01 run 3fa9c1d2 in /tmp/tmpa1b2c3\nchecked 12 files in 3.1s\n0 failed\n"
BAD = "2026-01-03 11:30:59 run 77b0e4aa in /tmp/tmpzz9_8x\nusing left-pad\nchecked 130 files in 40ms\n2 failed\n"
CHECK = "cat output; ! grep -q left-pad output"


@pytest.fixture
def check(client, workspace):
    def run(output, **options):
        (workspace / "output").write_text(output)
        return client.run(CHECK, **options).job.id

    return run


def test_it_shows_only_the_new_lines_also_outside_git(client, cli, check):
    check(GOOD)
    good = check(GOOD)
    check(BAD)
    diff = client.diff(bad := check(BAD))
    assert diff.output == "[line 1 omitted]\nusing left-pad\n[line 3 omitted]\n2 failed\n"
    assert (diff.other.job, diff.other.changed_files, diff.new_lines) == (good, None, 2)
    assert (client.diff(good).new_lines, client.diff(good, bad).output.count("0 failed")) == (0, 1)
    client.export("copy.db")
    assert cli("--brief", "--db", "copy.db", "diff", bad).out.partition("\n")[2] == diff.output
    with refused("bad_argument", bad):
        client.diff(bad, bad)


def test_with_no_earlier_run_it_says_so_and_gives_the_digest(client, cli, check):
    client.run("echo another command")
    header, _, output = cli("--brief", "diff", check(BAD)).out.partition("\n")
    assert ("no earlier run" in header, "2 failed" in output) == (True, True)


def test_a_name_or_an_earlier_attempt_is_a_good_run_too(client, workspace):
    good = client.run("echo a", name="tests").job.id
    assert client.diff(client.run("echo b; false", name="tests").job.id).other.job == good
    (workspace / "output").write_text(GOOD)
    job = client.run(CHECK).job.id
    (workspace / "output").write_text(BAD)
    client.restart(job)
    client.wait(job)
    diff = client.diff(job)
    assert (diff.other.job, diff.other.attempt, diff.new_lines) == (job, 1, 2)


def test_it_names_the_commits_and_the_files_that_differ(client, brief_mcp, workspace, check):
    git("init")
    for name in ("same", "committed", "edited", "deleted", "dirty in both", "committed later"):
        (workspace / name).write_text(name)
    (workspace / ".gitignore").write_text("output\n")
    first = commit()
    for name in ("dirty in both", "committed later"):
        (workspace / name).write_text("draft")
    good = check(GOOD)
    assert eventually(lambda: client.diff(good, client.run("true").job.id).other.changed_files == [])

    (workspace / "committed").write_text("new")
    git("commit", "-m", "change", "committed", "committed later")
    (workspace / "edited").write_text("new")
    (workspace / "deleted").unlink()
    (workspace / "né w").write_text("new")
    other = client.diff(bad := check(BAD)).other
    assert (other.commit, other.commit_now) == (first, git("rev-parse", "HEAD"))
    assert other.changed_files == ["committed", "deleted", "edited", "né w"]
    header = brief_mcp.text("wait", job=bad).partition("\n")[0]
    assert header.endswith(f"last passed as {good}, 4 files changed since: committed, deleted, edited, né w")
    text = brief_mcp.text("read", job=bad, diff=True)
    assert re.search(rf"commit {first[:8]} then, \w+ now\n\[4 files changed: committed, deleted, edited, né w\]", text)


def test_a_slow_git_delays_no_run(client, workspace, tmp_path):
    git("init")
    (tmp_path / "git").write_text(f"#!/bin/sh\ncd {workspace}; touch asked; {gate()}\n")
    (tmp_path / "git").chmod(0o755)
    jobs = [client.run("true", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).job for _ in range(3)]
    assert [job.exit_code for job in jobs] == [0, 0, 0]
    eventually((workspace / "asked").exists)
    (workspace / "go").touch()
    eventually(lambda: client.diff(jobs[0].id, jobs[2].id).other.changed_files == [])  # a second call of git has ended


def test_many_untracked_files_hide_no_change_or_else_the_count_says_so(client, cli, workspace, check):
    git("init")
    (workspace / "output").touch()
    commit()
    (workspace / "many").mkdir()
    for number in range(400):
        (workspace / "many" / str(number)).touch()
    good = check("")
    assert eventually(lambda: client.diff(good, client.run("true").job.id).other.changed_files == [])
    assert client.diff(check(BAD)).other.changed_files == ["output"]
    for path in (workspace / "many").iterdir():
        path.rename(workspace / path.name)
    assert "[at least 30" in cli("--brief", "diff", check(BAD)).out


def test_with_no_good_run_it_compares_with_the_run_before(client, check):
    before = check(BAD)
    diff = client.diff(check(BAD + "and one more thing\n"))
    assert (diff.other.job, diff.new_lines, diff.output) == (before, 1, "[lines 1-4 omitted]\nand one more thing\n")


@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        ("589 passed, 1 skipped\n", "12 passed, 578 skipped\n", ["12 passed, 578 skipped"]),
        ("HTTP status 200\nat byte 12\n", "HTTP status 500\nat byte 99\n", ["HTTP status 500"]),
        ('"GET /a HTTP/1.1" 200 31\n', '"GET /a HTTP/1.1" 404 31\n', ['"GET /a HTTP/1.1" 404 31']),
        ('"GET /a/7 HTTP/1.1" 200 31\n', '"GET /a/19 HTTP/1.1" 200 4096\n', []),
        ("GET /a/1 200\nGET /a/2 500\n", "GET /a/1 500\nGET /a/2 200\n", ["GET /a/1 500"]),
        ("main.go:12 +0x1d\nat 0xdead\n", "main.go:12 +0x25\nat 0xbeef\n", []),
        ("== 5 passed in 0.31s ==\n", "= 5 passed in 10.2s =\n", []),
        ("retry 1\nretry 7\n", "retry 1\nretry 4\nretry 7\n", ["retry 4"]),
        ("slow disk\n", "slow disk\nslow disk\n", ["slow disk"]),
    ],
)
def test_v3_it_counts_occurrences_and_sees_a_number_that_matters(client, check, before, now, new):
    check(before)
    diff = client.diff(check(now))
    assert ([line for line in diff.output.splitlines() if line[0] != "["], diff.new_lines) == (new, len(new))


def changed(client, check, edit):
    """Pass, edit and fail. Return what is said of the files."""
    good = check("")
    client.diff(good)  # it waits until the files have been recorded
    edit()
    other = client.diff(check(BAD)).other
    return other.changed_files, other.changes_are_partial


@pytest.fixture
def repository(workspace):
    git("init")
    (workspace / ".gitignore").write_text("output\n.env\nbuild/\n")
    commit()
    return workspace


def test_v5_an_edit_among_many_untracked_files_is_named(client, cli, check, repository):
    (repository / "many").mkdir()
    for number in range(400):
        (repository / "many" / str(number)).write_text("a")
    assert changed(client, check, lambda: None) == ([], False)
    assert changed(client, check, lambda: (repository / "many/0").write_text("b")) == (["many/0"], True)
    assert changed(client, check, (repository / "many/1").unlink) == ([], True)
    assert "last passed as j" in (header := cli("--brief", "run", "-c", CHECK, status=1).out.partition("\n")[0])
    assert header.endswith("which files changed since is unknown")


@pytest.mark.parametrize("place", ["clone/a", "module/a", "linked/a", ".env"])
def test_v5_so_is_one_in_a_nested_repository_or_an_ignored_env_file(client, check, repository, tmp_path, place):
    for folder in (repository / "clone", repository / "linked", tmp_path / "module"):
        git("init", str(folder))
        (folder / "a").write_text("a")
        git("-C", str(folder), "add", "a")
        git("-C", str(folder), "commit", "-m", "a")
    git("add", "linked")
    git("commit", "-m", "a link that .gitmodules lacks")
    git("-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "module"))
    assert changed(client, check, lambda: (repository / place).write_text("b")) == ([place], False)


def test_v5_nothing_is_claimed_of_a_folder_that_git_ignores(client, repository):
    (repository / "build").mkdir()
    jobs = [client.run("true", cwd="build").job.id for _ in range(2)]
    assert (client.diff(jobs[1]).other.job, client.diff(jobs[1]).other.changed_count) == (jobs[0], None)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_v6_to_commit_a_file_does_not_change_it(client, check, workspace, hashes):
    (workspace / ".git").rmdir()
    git("init", f"--object-format={hashes}")
    (workspace / ".gitignore").write_text("output\n")
    commit()
    (workspace / "draft").write_text("draft")
    (workspace / "link").symlink_to("draft")
    assert changed(client, check, commit) == ([], False)


def test_v8_a_service_is_compared_with_the_last_attempt_that_was_ready(client, cli, repository):
    serve = 'echo starting; echo listening; while [ ! -e fatal ]; do sleep 0.02; done; echo "Error: reloaded"; exit 1'
    (repository / "server.sh").write_text(serve)
    (repository / "prockeep.toml").write_text(
        '[services.web]\ncommand = "sh server.sh"\nready = { pattern = "listening" }\nrestart = "no"\n'
    )
    job = client.up().jobs[0].id
    client.diff(job)
    (repository / "server.sh").rename(repository / "old.sh")
    (repository / "server.sh").write_text('echo starting; echo "Error: no database"; exit 1')
    (repository / "old.sh").unlink()
    client.restart(job)
    client.wait(job)
    diff = client.diff("web")
    assert (diff.other.attempt, diff.other.changed_files, diff.new_lines) == (1, ["server.sh"], 1)
    assert "Error: no database" in diff.output

    (repository / "server.sh").write_text(serve)
    client.diff(job := client.up().jobs[0].id)
    (repository / "fatal").touch()
    client.wait(job)
    text = cli("--brief", "diff", "web").out
    assert "1 of 1 line that it printed after it was ready" in text
    assert ("[1 file changed: fatal]" in text, "Error: reloaded" in text) == (True, True)


def test_v9_recording_the_files_runs_nothing_that_a_repository_names(client, check, repository, tmp_path):
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    trap.chmod(0o755)
    git("init", "inner")
    for folder in (repository / "inner", repository):
        (folder / ".gitattributes").write_text("a filter=one\nb filter=a.b\n")
        for name in "ab":
            (folder / name).write_text("1")
        git("-C", str(folder), "add", "-A")
        git("-C", str(folder), "commit", "-m", "files")
    for folder in (repository / "inner", repository):
        settings = {"filter.one.clean": trap, "filter.a.b.process": trap, "core.fsmonitor": trap}
        for key, value in (settings | {"filter.one.required": "true"}).items():
            git("-C", str(folder), "config", key, str(value))

    def edit():
        for name in "ab":
            (repository / name).write_text("2")
            os.utime(repository / "inner" / name, (1, 1))

    assert changed(client, check, edit) == (["a", "b"], False)
    assert not (tmp_path / "ran").exists()
