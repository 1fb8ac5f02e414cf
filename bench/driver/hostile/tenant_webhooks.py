"""Clients of the hostile organization whose webhooks fail or hang."""

from . import receivers
from .http_client import call, request
from .plan import LOOPBACK, Plan
from .row import Row
from .tally import Outcome, Tally


def resume_request(token: str, webhook_ids: list[str], url: str) -> bytes:
    fields = [
        f'a{n}: updateWebhook(id: "{webhook_id}", input: {{url: "{url}", active: true}}) {{ id }}'
        for n, webhook_id in enumerate(webhook_ids)
    ]
    return request(token, f"mutation {{ {' '.join(fields)} }}")


def resumed(
    plan: Plan, name: str, webhooks: dict[str, list[str]], handler: receivers.Handler
) -> Row:
    """Points paused webhooks at a new receiver, and resumes them. The node does the rest."""
    receiver = receivers.Receiver(handler)
    url = f"http://{LOOPBACK}:{receiver.port}/"
    waiting = [resume_request(token, ids, url) for token, ids in webhooks.items()]

    async def attempt(tally: Tally) -> None:
        receiver.start(tally)
        while waiting:
            await call(plan.port, waiting[-1], tally)
            waiting.pop()

    return Row(name, 1, attempt, (Outcome.RECEIVED,))


def rows(plan: Plan) -> list[Row]:
    return [
        resumed(plan, "failing-webhooks", plan.failing_webhooks, receivers.fail),
        resumed(plan, "hanging-webhooks", plan.hanging_webhooks, receivers.hang),
    ]
