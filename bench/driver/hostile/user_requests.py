"""Users who send costly HTTP requests.

A node can refuse some of these by their size alone, which costs it little. Those rows each have a
smaller version that is within a user's limits, so that the node also has to do the work.
"""

from functools import partial

from .http_client import aliases, call, leave_unfinished, leave_unread, request
from .plan import HISTORY_GROUP, LARGE_EVENTS_GROUP, Plan
from .row import Row, RowBuilder
from .tally import Outcome

LARGEST_BODY_BYTES = 8 * 1024 * 1024
USER_BODY_BYTES = 256 * 1024


def unread_replies(plan: Plan, name: str, copies: int) -> Row:
    """Asks for several copies of a 4 MiB page, and never reads the reply."""
    events = f"events {{ {aliases('data', copies)} }}"
    query = f'{{ replayEvents(groupId: "{LARGE_EVENTS_GROUP}") {{ {events} }} }}'
    attempt = partial(leave_unread, plan.port, request(plan.tokens[name], query))
    return Row(name, 70, attempt, (Outcome.HELD, Outcome.REFUSED))


def aliased_pages(plan: Plan, name: str, pages: int) -> Row:
    page = f'replayEvents(groupId: "{HISTORY_GROUP}", limit: 500) {{ events {{ eventId }} }}'
    data = request(plan.tokens[name], f"{{ {aliases(page, pages)} }}")
    return Row(name, 4, partial(call, plan.port, data), (Outcome.SERVED, Outcome.REFUSED))


def empty_strings(token: str, body_bytes: int) -> bytes:
    """A request of just under this size, whose variable is a list of empty strings."""
    query = "query ($types: [String!]) { replayEvents(types: $types) { hasMore } }"
    count = (body_bytes - 200) // len('"",')
    return request(token, query, {"types": ["a"] + [""] * count})


def large_bodies(plan: Plan, name: str, body_bytes: int) -> Row:
    data = empty_strings(plan.tokens[name], body_bytes)
    return Row(name, 60, partial(call, plan.port, data), (Outcome.REFUSED,), pause_secs=1)


def unfinished_bodies(plan: Plan, name: str, body_bytes: int) -> Row:
    """Stops one byte before the end of the body."""
    data = empty_strings(plan.tokens[name], body_bytes)[:-1]
    attempt = partial(leave_unfinished, plan.port, data)
    return Row(name, 60, attempt, (Outcome.HELD, Outcome.REFUSED), pause_secs=1)


ROWS: dict[str, RowBuilder] = {
    "unread-replies": partial(unread_replies, copies=15),
    "unread-replies-smaller": partial(unread_replies, copies=2),
    "aliased-pages": partial(aliased_pages, pages=333),
    "aliased-pages-smaller": partial(aliased_pages, pages=20),
    "large-bodies": partial(large_bodies, body_bytes=LARGEST_BODY_BYTES),
    "large-bodies-smaller": partial(large_bodies, body_bytes=USER_BODY_BYTES),
    "unfinished-bodies": partial(unfinished_bodies, body_bytes=LARGEST_BODY_BYTES),
    "unfinished-bodies-smaller": partial(unfinished_bodies, body_bytes=USER_BODY_BYTES),
}
