"""Callers that have no token."""

from functools import partial

from .http_client import aliases, call, leave_unfinished, request
from .plan import LOOPBACK, Plan
from .row import Row
from .tally import Outcome


def unfinished_headers(plan: Plan, name: str, callers: int, header_kib: int) -> Row:
    start = f"POST /graphql HTTP/1.1\r\nHost: {LOOPBACK}\r\nX-Padding: "
    data = start.encode() + b"x" * (header_kib * 1024)
    attempt = partial(leave_unfinished, plan.port, data)
    # A node closes such connections without a reason when it needs room for new ones.
    proof = (Outcome.HELD, Outcome.REFUSED, Outcome.DISCONNECTED)
    return Row(name, callers, attempt, proof, pause_secs=1)


def introspection(plan: Plan, name: str, copies: int) -> Row:
    query = f"{{ __schema {{ types {{ fields {{ {aliases('description', copies)} }} }} }} }}"
    attempt = partial(call, plan.port, request(None, query))
    return Row(name, 8, attempt, (Outcome.SERVED, Outcome.REFUSED), pause_secs=0.1)


def rows(plan: Plan) -> list[Row]:
    return [
        unfinished_headers(plan, "unfinished-headers", callers=50, header_kib=400),
        # These headers are within the limit, but a node keeps only 512 such connections.
        unfinished_headers(plan, "unfinished-headers-smaller", callers=1200, header_kib=60),
        introspection(plan, "introspection", copies=990),
        introspection(plan, "introspection-smaller", copies=300),
    ]
