"""An id that names another workspace's job."""

import pytest

from prockeep import Client

ACTIONS = [["stop", "JOB"], ["rm", "--force", "JOB"], ["restart", "JOB"], ["signal", "JOB", "CONT"]]


@pytest.fixture
def other(client, tmp_path):
    (folder := tmp_path / "other").mkdir()
    return Client(workspace=folder, reader="starter").start("sleep 60").job


@pytest.mark.parametrize("action", ACTIONS, ids=lambda words: words[0])
@pytest.mark.parametrize("flags", [[], ["--brief", "--everywhere"], ["--brief", "--reader", "starter"]], ids=str)
def test_the_reply_names_the_workspace(cli, other, action, flags):
    done = cli(*(other.id if word == "JOB" else word for word in action), *flags)
    assert f"{other.id} belongs to the workspace {other.workspace}" in done.out + done.err


@pytest.mark.parametrize("action", ACTIONS, ids=lambda words: words[0])
def test_another_reader_is_refused_in_the_brief_form(cli, client, other, action):
    done = cli("--brief", *(f"pid:{other.pid}" if word == "JOB" else word for word in action), status=2)
    assert (other.workspace in done.err, "`--everywhere`" in done.err) == (True, True)
    assert (client.job(other.id).state, client.job(other.id).pid) == ("running", other.pid)


def test_a_model_can_ask_for_every_workspace(brief_mcp, other):
    call = {"action": "remove", "job": other.id, "force": True}
    assert brief_mcp.raw("manage", **call).is_error
    assert brief_mcp.text("manage", everywhere=True, **call).startswith(f"removed {other.id}; ")
