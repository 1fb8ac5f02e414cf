"""Runs every row at once: `python3 -m driver.hostile PLAN_FILE`.

It prints what each row did, and then a line of JSON for the driver. After that, only the webhook
receivers keep running, until the driver ends the process.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

from . import anonymous, tenant_requests, tenant_webhooks, user_requests, user_subscriptions
from .plan import Plan
from .row import Row
from .tally import Outcome


def build_rows(plan: Plan) -> list[Row]:
    builders = {**user_requests.ROWS, **user_subscriptions.ROWS, **tenant_requests.ROWS}
    with_tokens = [build(plan, name) for name, build in builders.items()]
    return with_tokens + tenant_webhooks.rows(plan) + anonymous.rows(plan)


def report(rows: list[Row]) -> None:
    problems = []
    for row in rows:
        print(f"{row.name:<28}{row.tally}")
        if problem := row.tally.problem(row.proof):
            problems.append(f"{row.name} {problem}")
    refused = sum(row.tally.outcomes[Outcome.REFUSED] for row in rows)
    print(json.dumps({"refused": refused, "problems": problems}), flush=True)


async def run(rows: list[Row], secs: float) -> None:
    async with asyncio.TaskGroup() as group:
        callers = [group.create_task(row.keep_trying()) for row in rows for _ in range(row.callers)]
        await asyncio.sleep(secs)
        for caller in callers:
            caller.cancel()
    report(rows)
    await asyncio.Event().wait()


def main() -> None:
    # This process shares a core with the load generator, and must not delay it.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    plan = Plan.load(Path(sys.argv[1]))
    rows = build_rows(plan)
    print("ready", flush=True)
    # The driver starts the neighbours in this time, so that they measure the first requests too.
    time.sleep(plan.delay_secs)
    asyncio.run(run(rows, plan.secs))


if __name__ == "__main__":
    main()
