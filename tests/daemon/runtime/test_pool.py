import asyncio
import operator
import os
import subprocess
from functools import partial

import psutil
import pytest

from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.model import limits
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, is_alive, kill, kill_supervisor, named
from tests.support.systems import linux_only

NEVER_S = 600
# A regex that backtracks holds the GIL, so no thread of the worker can end it.
HOLDS_THE_GIL = "import os, re; open('pid', 'w').write(str(os.getpid())); re.match('(a+)+$', 'a' * 99 + 'b')"


@pytest.fixture
def with_pool(workspace):
    """Runs a scenario, and then requires that the pool shrinks to no process at all."""
    before = set(psutil.Process().children())

    async def play(scenario):
        pool = WorkerPool(lambda: None, size=2, idle_s=0.2)
        assert set(psutil.Process().children()) <= before
        try:
            await scenario(pool)
            await soon(lambda: set(psutil.Process().children()) <= before)
        finally:
            pool.close()

    return lambda scenario: asyncio.run(play(scenario))


async def soon(condition):
    return await asyncio.to_thread(eventually, condition)


async def stuck(pool, workspace):
    """Start a task that never ends, and return it with its worker's PID."""
    task = asyncio.ensure_future(pool.run(partial(exec, HOLDS_THE_GIL), NEVER_S))
    pid = int(await soon(lambda: (workspace / "pid").exists() and (workspace / "pid").read_text()))
    (workspace / "pid").unlink()
    return task, pid


def test_a_worker_starts_on_demand_is_reused_and_leaves_when_idle(with_pool):
    async def scenario(pool):
        first = await pool.run(os.getpid, NEVER_S)
        assert os.getpid() != first == await pool.run(os.getpid, NEVER_S)
        await soon(lambda: not psutil.pid_exists(first))
        assert await pool.run(os.getpid, NEVER_S) != first

    with_pool(scenario)


def test_no_more_workers_run_than_the_size_allows(with_pool):
    async def scenario(pool):
        assert len(set(await asyncio.gather(*(pool.run(os.getpid, NEVER_S) for _ in range(10))))) == 2

    with_pool(scenario)


def test_a_background_task_does_not_lower_the_priority_of_others(with_pool):
    async def scenario(pool):
        assert await pool.run(partial(os.nice, 0), NEVER_S, in_background=True) == 19
        assert await pool.run(partial(os.nice, 0), NEVER_S) == os.nice(0)

    with_pool(scenario)


def test_the_exception_of_a_task_reaches_its_caller(with_pool):
    async def scenario(pool):
        with pytest.raises(ZeroDivisionError):
            await pool.run(partial(operator.truediv, 1, 0), NEVER_S)
        with refused("too_large", "the text"):
            await pool.run(partial(limits.check_size, "the text", 2, 1, "shorten it"), NEVER_S)

    with_pool(scenario)


def test_a_task_ends_at_its_time_limit(with_pool):
    async def scenario(pool):
        pid = await pool.run(os.getpid, NEVER_S)
        with pytest.raises(TimeoutError):
            await pool.run(partial(exec, HOLDS_THE_GIL), 0.1)
        await soon(lambda: not is_alive(pid))

    with_pool(scenario)


def test_a_killed_worker_fails_only_its_own_task_and_cancelling_ends_the_other(with_pool, workspace):
    async def scenario(pool):
        (first, first_pid), (second, second_pid) = await stuck(pool, workspace), await stuck(pool, workspace)
        waiting = asyncio.ensure_future(pool.run(partial(abs, -7), NEVER_S))
        kill(first_pid)
        with refused("worker_died"):
            await first
        assert (await waiting, second.done(), is_alive(second_pid)) == (7, False, True)
        second.cancel()
        await soon(lambda: not is_alive(second_pid))

    with_pool(scenario)


@linux_only("a signal for a parent's death, which ends a worker even while it holds the GIL")
def test_a_busy_worker_does_not_outlive_its_owner(cli, workspace):
    program = "import asyncio, functools, sys; from prockeep.daemon.runtime.pool import WorkerPool"
    program += "; asyncio.run(WorkerPool(int).run(functools.partial(exec, sys.argv[1]), 600))"
    owner = cli.spawn("-c", program, HOLDS_THE_GIL, program=PYTHON)
    eventually(lambda: (workspace / "pid").exists() and (workspace / "pid").read_text())
    children = psutil.Process(owner.pid).children()
    assert int((workspace / "pid").read_text()) in [child.pid for child in children]
    owner.kill()
    eventually(lambda: not any(is_alive(child.pid) for child in children))


@pytest.mark.own_home
def test_no_worker_outlives_the_supervisor(client):
    assert client.run("echo 1", schema=True).job.exit_code == 0
    children = psutil.Process(client.daemon().pid).children()
    assert set(named("prockeep-worker")) & set(children)
    kill_supervisor(client)
    eventually(lambda: not any(is_alive(child.pid) for child in children))


@pytest.mark.own_home
def test_a_worker_does_not_run_the_script_that_became_the_supervisor(client, workspace):
    script = "from prockeep import Client\nprint('ran', flush=True)\nClient().daemon('run')\n"
    (workspace / "serve.py").write_text(script)
    with subprocess.Popen([PYTHON, "serve.py"], stdout=subprocess.PIPE, text=True) as supervisor:
        try:
            eventually(lambda: client.daemon().running)
            assert client.run("echo [1]", schema={"type": "array"}).schema_valid
        finally:
            supervisor.terminate()
        assert supervisor.stdout.read() == "ran\n"
