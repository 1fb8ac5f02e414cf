"""A TCP connection that reads only when asked to, and sends without copying.

The streams of asyncio do neither, and hundreds of callers here send the same large request.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from .plan import LOOPBACK

READ_BYTES = 64 * 1024


class Connection:
    def __init__(self, tcp: socket.socket) -> None:
        self._tcp = tcp
        self._unread = bytearray()

    async def send(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self._tcp, data)

    @asynccontextmanager
    async def sending(self, data: bytes) -> AsyncIterator[None]:
        """Sends in the background, because a node may refuse a request before it is complete."""
        task = asyncio.create_task(self.send(data))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def read_head(self) -> bytes:
        """Reads the first line and the headers of an HTTP request or response."""
        while (end := self._unread.find(b"\r\n\r\n")) < 0:
            await self._receive()
        return self._take(end + 4)

    async def read_exactly(self, size: int) -> bytes:
        while len(self._unread) < size:
            await self._receive()
        return self._take(size)

    async def read_up_to(self, size: int) -> bytes:
        """Returns fewer than `size` bytes only if the connection has ended."""
        with suppress(ConnectionError):
            return await self.read_exactly(size)
        return self._take(size)

    async def discard(self, size: int) -> None:
        while len(self._unread) < size:
            size -= len(self._unread)
            self._unread.clear()
            await self._receive()
        del self._unread[:size]

    async def _receive(self) -> None:
        data = await asyncio.get_running_loop().sock_recv(self._tcp, READ_BYTES)
        if not data:
            raise ConnectionError("the other side closed the connection")
        self._unread += data

    def _take(self, size: int) -> bytes:
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    with socket.socket() as tcp:
        tcp.setblocking(False)
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(tcp, (LOOPBACK, port))
        yield Connection(tcp)
