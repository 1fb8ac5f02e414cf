"""Clients of the hostile organization that repeat costly management calls."""

import itertools
from functools import partial

from .http_client import aliases, call, request
from .plan import Plan
from .row import Row, RowBuilder
from .tally import Outcome, Tally

EDIT_TYPE = """mutation {
    defineEventTypes(types: [{name: "type-0", category: "unused", description: "%s"}]) { name }
}"""
CREATE_CLIENT = 'createClient(input: {name: "extra", scopes: ["*:read"]}) { client { id } }'


def repeating(plan: Plan, name: str, queries: list[str]) -> Row:
    """Sends these queries in turn, one at a time."""
    requests = itertools.cycle([request(plan.tokens[name], query) for query in queries])

    async def attempt(tally: Tally) -> None:
        await call(plan.port, next(requests), tally)

    return Row(name, 1, attempt, (Outcome.SERVED,), pause_secs=0.1)


ROWS: dict[str, RowBuilder] = {
    # There are two descriptions, so that every call changes the catalogue.
    "catalogue-edits": partial(repeating, queries=[EDIT_TYPE % "One.", EDIT_TYPE % "Two."]),
    "revocations": partial(repeating, queries=['mutation { revokeUserTokens(userId: "nobody") }']),
    "empty-erasures": partial(repeating, queries=['mutation { eraseEvents(userId: "nobody") }']),
    "paused-webhooks": partial(repeating, queries=["{ webhooks { id lagSeconds } }"]),
    "new-clients": partial(repeating, queries=[f"mutation {{ {aliases(CREATE_CLIENT, 50)} }}"]),
}
