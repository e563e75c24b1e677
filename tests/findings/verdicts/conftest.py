import pytest

from tests.support.git import commit, git


@pytest.fixture
def project(workspace):
    git("init")
    (workspace / ".gitignore").write_text("target\nbuild\nTesting\n.home\n.gradle\nCargo.lock\nnode_modules\n")
    commit()
    return workspace
