"""How a row counts each answer, tested against a server that sends fixed bytes."""

import asyncio
import unittest
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from .http_client import call, leave_unfinished, leave_unread, request
from .plan import LOOPBACK
from .row import Row
from .tally import Outcome, Tally
from .websocket_client import open_socket, subscribe_frame, upgrade_request

Caller = Callable[[int, bytes, Tally], Awaitable[None]]

OK = b"HTTP/1.1 200 OK\r\n\r\n"


def text_frame(text: bytes) -> bytes:
    return bytes([0x81, len(text)]) + text


UPGRADED = b"HTTP/1.1 101 Switching Protocols\r\n\r\n" + text_frame(b'{"type":"connection_ack"}')
PONG = text_frame(b'{"type":"pong"}')
TOO_LARGE = text_frame(b'{"type":"error","payload":[{"extensions":{"code":"too_large"}}]}')
TRY_AGAIN_LATER = bytes([0x88, 2]) + (1013).to_bytes(2)


async def subscribe(port: int, _: bytes, tally: Tally) -> None:
    async with open_socket(port, upgrade_request("token"), tally) as socket:
        await socket.subscribe([subscribe_frame("1", "subscription { a }")])


async def tally_of(caller: Caller, answer: bytes) -> Tally:
    """Runs one caller until something has been counted."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.CancelledError, ConnectionError):
            writer.write(answer)
            writer.write_eof()
            await reader.read()

    async with await asyncio.start_server(serve, LOOPBACK, 0) as server, asyncio.timeout(10):
        port = server.sockets[0].getsockname()[1]
        row = Row("test", 1, partial(caller, port, request("token", "{ a }")), (), pause_secs=0.01)
        task = asyncio.create_task(row.keep_trying())
        while not row.tally.outcomes.total():
            await asyncio.sleep(0.001)
        task.cancel()
    return row.tally


class RowTest(unittest.TestCase):
    def test_each_answer_is_counted_as_its_outcome(self) -> None:
        cases: list[tuple[Caller, bytes, Outcome]] = [
            (call, OK + b'{"data":{}}', Outcome.SERVED),
            (call, b"HTTP/1.1 429 Too Many Requests\r\n\r\n", Outcome.REFUSED),
            (call, OK + b'{"errors":[{"extensions":{"code":"too_large"}}]}', Outcome.REFUSED),
            (call, OK + b'{"errors":[{"extensions":{"code":"not_found"}}]}', Outcome.UNEXPECTED),
            (call, b"", Outcome.DISCONNECTED),
            (leave_unread, OK + bytes(20_000), Outcome.HELD),
            (leave_unread, OK + b'{"data":{}}', Outcome.DISCONNECTED),
            (leave_unfinished, b"HTTP/1.1 431 Too Large\r\n\r\n", Outcome.REFUSED),
            (leave_unfinished, b"HTTP/1.1 400 Bad Request\r\n\r\n", Outcome.UNEXPECTED),
            (subscribe, UPGRADED + PONG, Outcome.SERVED),
            (subscribe, UPGRADED + TOO_LARGE + PONG, Outcome.REFUSED),
            (subscribe, UPGRADED + TRY_AGAIN_LATER, Outcome.REFUSED),
            (subscribe, b"HTTP/1.1 429 Too Many Requests\r\n\r\n", Outcome.REFUSED),
        ]
        for caller, answer, outcome in cases:
            with self.subTest(caller=caller.__name__, answer=answer[:200]):
                tally = asyncio.run(tally_of(caller, answer))
                self.assertEqual(set(tally.outcomes.elements()), {outcome})

    def test_a_row_needs_its_proof_and_no_unexpected_answer(self) -> None:
        tally, proof = Tally(), [Outcome.SERVED]
        self.assertIsNotNone(tally.problem(proof))
        tally.count_error("status 429")
        self.assertIsNotNone(tally.problem(proof))
        tally.count(Outcome.SERVED)
        self.assertIsNone(tally.problem(proof))
        tally.count_error("status 500")
        self.assertIsNotNone(tally.problem(proof))
