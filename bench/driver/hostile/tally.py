"""Counts how the node answered one kind of hostile caller."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

#: The HTTP statuses, GraphQL error codes and close codes by which a node enforces a limit or a
#: deadline. Any other error means that the request was wrong, or that the node has a fault.
REFUSALS = {
    "status 408",
    "status 413",
    "status 429",
    "status 431",
    "status 503",
    "error rate_limited",
    "error too_large",
    "error unavailable",
    "close code 1013",
    "body deadline",
}


class Rejected(Exception):
    """Ends an attempt. Its text is the status, error code or close code that the node sent."""


class Outcome(StrEnum):
    #: The node answered a request, or accepted a subscription.
    SERVED = "served"
    #: The node kept a connection whose caller had stopped sending or reading.
    HELD = "held"
    REFUSED = "refused"
    #: The connection ended, or could not be made, and the node gave no reason.
    DISCONNECTED = "disconnected"
    #: A webhook's request reached its receiver.
    RECEIVED = "received"
    UNEXPECTED = "unexpected"


class Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.errors: Counter[str] = Counter()

    def count(self, outcome: Outcome, times: int = 1) -> None:
        self.outcomes[outcome] += times

    def count_error(self, error: str) -> None:
        self.errors[error] += 1
        self.count(Outcome.REFUSED if error in REFUSALS else Outcome.UNEXPECTED)

    def problem(self, proof: Sequence[Outcome]) -> str | None:
        """Says why the callers did not really run. One of the outcomes in `proof` must occur."""
        if self.outcomes[Outcome.UNEXPECTED]:
            return f"had unexpected answers ({self})"
        if not any(self.outcomes[outcome] for outcome in proof):
            return f"was never {' or '.join(proof)} ({self})"
        return None

    def __str__(self) -> str:
        counts = [*self.outcomes.items(), *self.errors.items()]
        return ", ".join(f"{name}: {times}" for name, times in counts if times) or "nothing"
