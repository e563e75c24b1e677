import asyncio
import socket

import pytest

from prockeep.daemon.keepers.connection import KeeperConnection, KeeperGone
from prockeep.keeper.protocol import encode


def test_a_keepers_last_labels_are_read_though_a_write_to_it_has_failed():
    async def last_words():
        ours, theirs = socket.socketpair()
        connection = await KeeperConnection.over(ours)
        with theirs:
            theirs.sendall(encode({"labels": {"a": "b"}}))
        with pytest.raises(KeeperGone):
            await connection.call("sync")
        return connection.labels

    assert asyncio.run(last_words()) == [{"a": "b"}]
