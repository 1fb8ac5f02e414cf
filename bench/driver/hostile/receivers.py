"""Webhook receivers that fail or hang."""

import asyncio
import re
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from .connection import Connection
from .plan import LOOPBACK
from .tally import Outcome, Tally

CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
SERVER_ERROR = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n"

Handler = Callable[[Connection, Tally], Awaitable[None]]


async def fail(connection: Connection, tally: Tally) -> None:
    """Reads each request to its end, and answers with status 500."""
    while True:
        length = CONTENT_LENGTH.search(await connection.read_head())
        await connection.discard(int(length[1]) if length else 0)
        tally.count(Outcome.RECEIVED)
        await connection.send(SERVER_ERROR)


async def hang(connection: Connection, tally: Tally) -> None:
    """Never answers, and keeps the connection until the node closes it."""
    await connection.read_head()
    tally.count(Outcome.RECEIVED)
    await connection.discard(sys.maxsize)


class Receiver:
    """Serves until the process ends, so that it outlasts the webhooks that point at it."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._listener = socket.create_server((LOOPBACK, 0), backlog=4096)
        self._listener.setblocking(False)
        self._task: asyncio.Task[None] | None = None
        self.port = int(self._listener.getsockname()[1])

    def start(self, tally: Tally) -> None:
        """Does nothing if the receiver has already started."""
        self._task = self._task or asyncio.create_task(self._accept(tally))

    async def _accept(self, tally: Tally) -> None:
        async with asyncio.TaskGroup() as connections:
            while True:
                tcp, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                connections.create_task(self._serve(tcp, tally))

    async def _serve(self, tcp: socket.socket, tally: Tally) -> None:
        with tcp, suppress(ConnectionError):
            await self._handler(Connection(tcp), tally)
