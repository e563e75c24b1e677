import os
from pathlib import Path

import pytest

from tests.support.commands import BIN
from tests.support.registered import BARE_PATH, entry_in, start_server

CLIENTS = ["claude-code", "claude-desktop", "codex", "cursor", "gemini", "vscode"]


def tools(folder, *names):
    """Make a folder of programs, each of which prints its own path."""
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\necho 'ran {folder / name}'\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def nvm(workspace, monkeypatch):
    folder = tools(Path.home() / ".nvm/versions/node/v22.1.0/bin", "node", "uname")
    monkeypatch.setenv("PATH", f"{BIN}:{folder}:{BARE_PATH}")
    return folder


@pytest.mark.parametrize("name", CLIENTS)
def test_c9_a_server_with_a_bare_path_finds_the_users_tools_before_the_systems(client, nvm, name):
    with start_server(entry_in(client.setup(name).content)) as server:
        assert f"ran {nvm}/node\nran {nvm}/uname" in server.text("run", command="node; uname")


def test_the_path_that_a_client_passes_on_comes_first(client, nvm):
    active = tools(Path.home() / "active", "node")
    with start_server(entry_in(client.setup("codex").content), PATH=f"{active}:{BARE_PATH}") as server:
        assert f"ran {active}/node\nran {nvm}/uname" in server.text("run", command="node; uname")


def test_a_job_sees_neither_our_variables_nor_a_folder_that_is_gone(client, nvm):
    entry = entry_in(client.setup("cursor").content)  # whose variables stay unexpanded here
    nvm.rename(nvm.with_name("uninstalled"))
    with start_server(entry) as server:
        reply = server.text("run", command='echo "<$PATH $PROCKEEP_PATH$PROCKEEP_CWD${SSH_AUTH_SOCK-none}>"')
    assert f"<{BARE_PATH} none>" in reply


def test_cursor_runs_jobs_in_the_project_wherever_it_starts_the_server(client, workspace):
    content = client.setup("cursor").content.replace("${workspaceFolder}", str(workspace))
    with start_server(entry_in(content)) as server:
        assert f"<{workspace}>" in server.text("run", command='echo "<$(pwd)>"')


def test_only_folders_that_last_are_saved(client, tmp_path, monkeypatch):
    user = Path.home()
    cached, venv, temporary = (tools(tmp_path / name / "bin") for name in ("cache/x", "venv", "temporary/shell-1"))
    (tmp_path / "cache/CACHEDIR.TAG").touch()
    (tmp_path / "venv/pyvenv.cfg").touch()
    tools(user / "fnm/v22/bin")
    (shell := tools(user / "fnm_multishells") / "12_34").symlink_to(user / "fnm/v22")
    (current := user / "current").symlink_to(tools(user / "v1"))
    folders = ["", ".", cached, venv, temporary, user / "absent", shell / "bin", current, "/usr/bin", "/usr/bin/"]
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    assert entry_in(client.setup("codex").content)["env"]["PROCKEEP_PATH"] == "~/fnm/v22/bin:~/current:/usr/bin"


@pytest.mark.parametrize(
    ("name", "saved"), [("codex", "~/$a:~/${b}:/usr/bin"), ("claude-code", "~/$a:/usr/bin"), ("gemini", "/usr/bin")]
)
def test_a_folder_that_the_client_would_misread_is_left_out_with_a_warning(client, monkeypatch, name, saved):
    folders = [str(tools(Path.home() / each)) for each in ("$a", "${b}", "line\nbreak")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, "/usr/bin"]))
    result = client.setup(name)
    assert entry_in(result.content)["env"]["PROCKEEP_PATH"] == saved
    assert len(result.warnings) == len(folders) - saved.count("~")


@pytest.mark.parametrize("name", CLIENTS)
def test_c9_the_ssh_agent_is_forwarded_and_never_frozen(client, monkeypatch, name):
    monkeypatch.setenv("SSH_AUTH_SOCK", "/tmp/ssh-XXXXabcdef/agent.4242")
    result = client.setup(name)
    entry = entry_in(result.content)
    forms = {"cursor": "${env:SSH_AUTH_SOCK}", "gemini": "$SSH_AUTH_SOCK", "codex": ["SSH_AUTH_SOCK"]}
    assert entry["env"].get("SSH_AUTH_SOCK", entry.get("env_vars")) == forms.get(name)
    assert any("SSH_AUTH_SOCK" in each for each in result.warnings) == (name == "claude-desktop")


@pytest.mark.parametrize(
    ("socket", "is_fixed"),
    [
        ("~/.1password/agent.sock", True),
        (f"/run/user/{os.getuid()}/gcr/ssh", True),
        (f"/run/user/{os.getuid()}/vscode-ssh-auth-sock-812345", False),
        ("~/.ssh/agent/s.abcdefghij.agent.klmnopqrst", False),
        ("/private/tmp/com.apple.launchd.abcdefghij/Listeners", False),
    ],
)
def test_c9_claude_desktop_gets_a_socket_only_if_it_is_fixed(client, monkeypatch, socket, is_fixed):
    monkeypatch.setenv("SSH_AUTH_SOCK", socket := os.path.expanduser(socket))
    result = client.setup("claude-desktop")
    saved = entry_in(result.content)["env"].get("SSH_AUTH_SOCK")
    assert (saved, bool(result.warnings)) == ((socket, False) if is_fixed else (None, True))
