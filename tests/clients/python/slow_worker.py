"""The worker recipe, with a handler that takes 100 ms."""

import asyncio
from typing import Any

from worker import print_event, work


async def handle_slowly(envelope: dict[str, Any]) -> None:
    await asyncio.sleep(0.1)
    await print_event(envelope)


asyncio.run(work(handle_slowly))
