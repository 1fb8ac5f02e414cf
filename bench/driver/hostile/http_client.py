"""Builds GraphQL requests over HTTP, and sends them in well-behaved and hostile ways."""

import asyncio
import json
import re
import sys
from collections.abc import Mapping

from .connection import Connection, connect
from .plan import LOOPBACK
from .tally import Outcome, Rejected, Tally

ERROR_CODE = re.compile(rb'"code":"(\w+)"')
#: A reply that holds only an error is shorter than this.
SHORT_REPLY_BYTES = 16 * 1024
#: This is longer than a node waits for a reply to be read.
UNREAD_SECS = 35
#: This is longer than a node makes a request wait before it refuses the request.
HELD_AFTER_SECS = 3


def request(token: str | None, query: str, variables: Mapping[str, object] | None = None) -> bytes:
    body = json.dumps({"query": query, "variables": variables}, separators=(",", ":")).encode()
    lines = [
        "POST /graphql HTTP/1.1",
        f"Host: {LOOPBACK}",
        "Connection: close",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
    ]
    if token:
        lines.append(f"Authorization: Bearer {token}")
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def aliases(field: str, count: int) -> str:
    return " ".join(f"a{n}: {field}" for n in range(count))


async def read_status(connection: Connection) -> int:
    head = await connection.read_head()
    return int(head.split(maxsplit=2)[1])


async def call(port: int, data: bytes, tally: Tally) -> None:
    """Sends a request, and reads the whole reply."""
    async with connect(port) as connection, connection.sending(data):
        await _read_reply(connection, sys.maxsize)
    tally.count(Outcome.SERVED)


async def leave_unread(port: int, data: bytes, tally: Tally) -> None:
    """Sends a request, and reads only enough of the reply to tell whether it is a refusal."""
    async with connect(port) as connection, connection.sending(data):
        start = await _read_reply(connection, SHORT_REPLY_BYTES)
        if len(start) < SHORT_REPLY_BYTES:
            raise ConnectionError("the reply ended early")
        tally.count(Outcome.HELD)
        await asyncio.sleep(UNREAD_SECS)


async def leave_unfinished(port: int, data: bytes, tally: Tally) -> None:
    """Sends the start of a request, and waits until the node refuses it or disconnects."""
    async with connect(port) as connection, connection.sending(data):
        timer = asyncio.get_running_loop().call_later(HELD_AFTER_SECS, tally.count, Outcome.HELD)
        try:
            status = await read_status(connection)
        finally:
            timer.cancel()
        # A node answers 400 when a body does not arrive in time.
        if status == 400 and asyncio.get_running_loop().time() >= timer.when():
            raise Rejected("body deadline")
        raise Rejected(f"status {status}")


async def _read_reply(connection: Connection, most_bytes: int) -> bytes:
    status = await read_status(connection)
    if status != 200:
        raise Rejected(f"status {status}")
    body = await connection.read_up_to(most_bytes)
    if code := ERROR_CODE.search(body):
        raise Rejected(f"error {code[1].decode()}")
    return body
