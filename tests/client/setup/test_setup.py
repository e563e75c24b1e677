import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.client.setup import jsonc
from tests.support.commands import need, refused

PLACES = {
    "claude-code": (".mcp.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "claude-desktop": ("~/.config/Claude/claude_desktop_config.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
    "codex": ("~/.codex/config.toml", "mcp_servers"),
}


@pytest.mark.parametrize("name", PLACES)
def test_each_client_gets_the_server_once(client, home, name):
    path, key = Path(PLACES[name][0]).expanduser(), PLACES[name][1]
    assert ("prockeep" in client.setup(name, dry_run=True).content, path.exists()) == (True, False)
    assert [client.setup(name).changed for _ in range(2)] == [True, False]
    entry = (tomllib.loads if name == "codex" else jsonc.parse)(path.read_text())[key]["prockeep"]
    assert (os.path.isabs(entry["command"]), entry["args"], entry["env"]["PROCKEEP_HOME"]) == (
        True,
        ["mcp", "--brief"],
        str(home),
    )
    assert entry.get("type") == ("stdio" if name in ("cursor", "vscode") else None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "claude-code",
            '\ufeff{\r\n\t// mine\r\n\t"mcpServers": {\r\n\t\t"other": {"url": "http://x/*y*/"} // é\r\n\t},\r\n}\r\n',
        ),
        ("claude-code", '{"mcpServers": {"other": {},}, "theme": 1.0}'),
        ("claude-code", "{ /* none yet */ }"),
        ("codex", '# mine\nmodel = "x"\n\n[mcp_servers.other]  # é\ncommand = "y"\n\n[tui]\na = 1\n'),
        ("codex", 'mcp_servers.other.command = "y"\nmodel = "x"\n'),
        ("codex", 'mcp_servers = { other = { command = "y" } }\n'),
    ],
)
def test_everything_else_in_the_file_stays(client, name, text):
    (path := Path(PLACES[name][0]).expanduser()).parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    backup = client.setup(name).backup
    after = path.read_bytes().decode()
    remaining = iter(after)
    assert all(character in remaining for character in text if not character.isspace())
    parse, key = tomllib.loads if name == "codex" else jsonc.parse, PLACES[name][1]
    old, new = (parse(each.lstrip("\ufeff")) for each in (text, after))
    assert new[key].pop("prockeep")["args"] == ["mcp", "--brief"]
    assert new == {key: {}} | old
    assert Path(backup).read_bytes() == text.encode()
    assert (Path(backup).parent, list(path.parent.glob("*.bak*"))) == (Path(client.home, "backups"), [])


@pytest.mark.parametrize("text", ['{"a": ', "[]", '{"mcpServers": 3}'])
def test_a_file_that_cannot_be_parsed_is_left_alone(client, text):
    Path(".mcp.json").write_text(text)
    with refused("bad_config", ".mcp.json"):
        client.setup("claude-code")
    assert Path(".mcp.json").read_text() == text


def test_an_entry_for_http_is_replaced_whole(client):
    Path(".mcp.json").write_text('{"mcpServers": {"prockeep": {"type": "http", "url": "http://127.0.0.1:1/mcp"}}}')
    entry = jsonc.parse(client.setup("claude-code").content)["mcpServers"]["prockeep"]
    assert list(entry) == ["alwaysLoad", "command", "args", "env"]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_an_entry_of_release_1_0_is_upgraded_and_keeps_what_the_user_added(client, name):
    path, parse = Path(PLACES[name][0]).expanduser(), tomllib.loads if name == "codex" else jsonc.parse
    client.setup(name)
    path.write_text(path.read_text().replace('"--brief"', '"--workspace", "/work"'))
    assert [client.setup(name).changed for _ in range(2)] == [True, False]
    assert parse(path.read_text())[PLACES[name][1]]["prockeep"]["args"] == ["mcp", "--workspace", "/work", "--brief"]


@pytest.mark.parametrize(
    ("command", "args", "kept"),
    [
        ("/cache/bin/prockeep", ["--reader", "r", "mcp"], ["--reader", "r", "mcp"]),
        ("/old/python3.11", ["-m", "prockeep", "mcp", "--reader", "r"], ["mcp", "--reader", "r"]),
        ("uvx", ["--from", "prockeep", "prockeep", "--reader", "r", "mcp"], ["--reader", "r", "mcp"]),
        ("ssh", ["box", "prockeep", "mcp", "--workspace", "/there"], ["mcp"]),
    ],
)
def test_flags_follow_the_entry_to_another_installation(client, command, args, kept):
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"prockeep": {"command": command, "args": args}}}))
    assert jsonc.parse(client.setup("claude-code").content)["mcpServers"]["prockeep"]["args"] == [*kept, "--brief"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gemini", '{"mcpServers": {"prockeep": {"command": "x", "env": {\n// mine\n"SSH_AUTH_SOCK": "/s"}}}}'),
        ("codex", '[mcp_servers.prockeep]\ncommand = "x"\nenv_vars = ["A"]\nenv = { SSH_AUTH_SOCK = "/s" } # mine\n'),
        (
            "codex",
            '[mcp_servers.prockeep]\ncommand = "x"\nenv_vars = ["A"]\n[tui]\n'
            '[mcp_servers.prockeep.env]\n# mine\nSSH_AUTH_SOCK = "/s"\n',
        ),
        (
            "codex",
            '[mcp_servers]\nprockeep.command = "x"\nprockeep.env_vars = ["A"]\n'
            'prockeep.env.SSH_AUTH_SOCK = "/s" # mine\nother.command = "y"\n',
        ),
    ],
)
def test_the_users_variables_stay_while_ours_are_refreshed(client, monkeypatch, name, text):
    (path := Path(PLACES[name][0]).expanduser()).parent.mkdir()
    path.write_text(text)
    for folder in ("v20", "v22"):
        (Path.home() / folder).mkdir()
        monkeypatch.setenv("PATH", f"{Path.home() / folder}:/usr/bin")
        assert [client.setup(name).changed for _ in range(2)] == [True, False]
        entry = (tomllib.loads if name == "codex" else jsonc.parse)(path.read_text())[PLACES[name][1]]["prockeep"]
        assert (entry["env"]["SSH_AUTH_SOCK"], entry["env"]["PROCKEEP_PATH"]) == ("/s", f"~/{folder}:/usr/bin")
        assert entry.get("env_vars") == (["A", "SSH_AUTH_SOCK"] if name == "codex" else None)
        assert "mine" in path.read_text()


def test_an_env_that_is_no_table_is_left_alone(client):
    Path(".mcp.json").write_text(text := '{"mcpServers": {"prockeep": {"command": "x", "env": ["A=1"]}}}')
    with refused("bad_config", "env in prockeep's entry"):
        client.setup("claude-code")
    assert Path(".mcp.json").read_text() == text


def test_a_home_that_the_client_would_expand_is_refused(workspace, tmp_path):
    with refused("bad_config", "$work"):
        Client(tmp_path / "$work").setup("gemini")
    assert not Path(".gemini").exists()
    assert "$work" in Client(tmp_path / "$work").setup("codex").content


def test_a_file_that_git_tracks_gets_a_warning(cli):
    subprocess.run([need("git"), "init", "--quiet"], check=True)
    assert cli("setup", "cursor").err == ""
    subprocess.run(["git", "add", ".cursor/mcp.json"], check=True)
    assert "git tracks mcp.json" in cli("setup", "cursor").err
    assert "git tracks mcp.json" in cli.json("setup", "cursor")["warnings"][0]
