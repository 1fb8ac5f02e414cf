"""What the driver tells the hostile process: the node's port, and what was set up there."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..api import group_name

#: The hostile process connects to, and listens on, no other address.
LOOPBACK = "127.0.0.1"

HISTORY_GROUP = group_name(0, "history")
LARGE_EVENTS_GROUP = group_name(0, "large")
#: Nothing is ever published to this group.
EMPTY_GROUP = group_name(0, "empty")


@dataclass(frozen=True)
class Plan:
    port: int
    #: How long the callers wait before they start, and how long they then run.
    delay_secs: float
    secs: float
    #: The token of each row's own user or client, by the name of the row.
    tokens: dict[str, str]
    #: Different cursors near the start of `HISTORY_GROUP`'s feed.
    old_cursors: list[str]
    #: The ids of paused webhooks, by the token of the client that owns them.
    failing_webhooks: dict[str, list[str]]
    hanging_webhooks: dict[str, list[str]]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(path: Path) -> "Plan":
        return Plan(**json.loads(path.read_text()))
