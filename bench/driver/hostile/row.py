"""A row is one kind of hostile behaviour, which several callers repeat until they are stopped."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from .plan import Plan
from .tally import Outcome, Rejected, Tally

Attempt = Callable[[Tally], Awaitable[None]]


@dataclass(frozen=True)
class Row:
    name: str
    callers: int
    attempt: Attempt
    #: The row really ran only if one of these outcomes occurred.
    proof: tuple[Outcome, ...]
    #: The average pause before each attempt of one caller.
    pause_secs: float = 0.5
    tally: Tally = field(default_factory=Tally)

    async def keep_trying(self) -> None:
        """Runs one of the callers. Its pauses vary, so that the callers do not act in step."""
        while True:
            await asyncio.sleep(random.uniform(0, 2 * self.pause_secs))
            try:
                await self.attempt(self.tally)
            except Rejected as error:
                self.tally.count_error(str(error))
            except ConnectionError:
                self.tally.count(Outcome.DISCONNECTED)


#: Makes the row of this name, whose token is in the plan under the same name.
RowBuilder = Callable[[Plan, str], Row]
