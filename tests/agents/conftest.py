import pytest

from tests.support.hooks import BUILD, Conversation


@pytest.fixture
def talk(home, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (workspace / "build.py").write_text(BUILD)
    conversation = Conversation()
    assert conversation.tell("SessionStart", source="startup") == ""
    return conversation
