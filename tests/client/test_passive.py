"""A passive client, such as the dashboard's, does not undo a `daemon stop`."""

import pytest

from prockeep import Client
from tests.support.commands import refused

pytestmark = pytest.mark.own_home


def test_neither_a_query_nor_a_resize_starts_a_supervisor(client, home, workspace):
    job = client.start("cat", pty=True).job
    passive = Client(home, workspace, passive=True)
    passive.resize(job.id, 20, 70)
    client.daemon("stop")
    assert passive.status(job.id).stale
    with refused("daemon_stopped"):
        passive.resize(job.id, 30, 90)
    assert not client.daemon().running
    assert client.screen(job.id).rows == 20
