import psutil
import pytest

from tests.support.processes import eventually, named
from tests.support.stores import ask_database


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_worker_indexes_a_large_log_and_then_leaves(client, home):
    client.run("seq 300000")
    [worker] = eventually(lambda: named("prockeep-worker"))
    assert worker.ppid() == client.daemon().pid
    eventually(lambda: ask_database(home, "SELECT count(slot) FROM chunks"))
    eventually(lambda: not psutil.pid_exists(worker.pid))
    assert [match.line for match in client.search("271828").matches] == [271828]
