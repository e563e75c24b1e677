"""Between the runs of a real supervisor, each test opens its database and subscribes as a new supervisor would."""

import asyncio
from contextlib import closing

import pytest

from prockeep.daemon.background.durable import DurableSubscriber
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.home import Home
from prockeep.model.events import Ended, Ready, Started
from prockeep.store.db.schema import open_current
from prockeep.store.jobs import journal
from tests.support.processes import eventually

pytestmark = pytest.mark.own_home


@pytest.fixture
def subscribe(client, home):
    """Returns the events that a subscriber gets. `live` is committed and published once it has caught up."""

    async def listen(store, name, fail_on, live):
        heard, feed = [], EventFeed(Tasks())

        async def handle(event):
            if isinstance(event, fail_on):
                raise KeyError(event)
            heard.append(event)

        def is_caught_up():
            ahead = "SELECT (SELECT max(id) FROM events) > position FROM subscribers WHERE name = ?"
            return task.done() or [tuple(row) for row in store.db.execute(ahead, [name])] == [(0,)]

        task = asyncio.create_task(DurableSubscriber(name, handle, store, feed).run())
        await asyncio.to_thread(eventually, is_caught_up)
        if live:
            await store.writer.commit(lambda db: journal.add_event(db, live, 0))
            feed.publish(live)
            await asyncio.to_thread(eventually, is_caught_up)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return heard

    def subscribe(name="hooks", fail_on=(), live=None):
        client.daemon("stop")
        with closing(Store(Home(home), open_current(Home(home).database, lambda *_: None), lambda: True)) as store:
            return asyncio.run(listen(store, name, fail_on, live))

    client.run("true")
    assert subscribe() == []  # a new subscriber begins after the last event
    return subscribe


def test_events_that_came_while_it_was_down_arrive_once_and_in_order(client, subscribe):
    pid = client.run("exit 3").job.pid
    heard = subscribe(live=Ready(2, attempt=1))
    assert (heard[0], heard[-2:]) == (Started(2, attempt=1, pid=pid), [Ended(2, "exited", 3), Ready(2, attempt=1)])
    assert (subscribe(), subscribe("another")) == ([], [])


def test_an_event_comes_again_when_its_handler_fails(client, subscribe):
    client.run("exit 3")
    assert isinstance(subscribe(fail_on=Ended)[0], Started)
    assert subscribe() == [Ended(2, "exited", 3)]


def test_a_repair_keeps_the_position(client, subscribe, home):
    client.run("exit 3")
    subscribe(fail_on=Ended)
    with open(home / "prockeep.db", "r+b") as file:
        file.write(bytes(100))
    client.repair()
    assert subscribe() == [Ended(2, "exited", 3)]
