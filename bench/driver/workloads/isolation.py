"""Every kind of hostile caller at once, and what that costs two well-behaved neighbours."""

import json
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import loadgen
from ..api import group_name
from ..gateway import Tenant, gateway
from ..hostile.plan import Plan
from ..hostile.preparation import delete_webhooks, prepare
from ..layout import BENCH, LOAD_CORE, TARGET
from ..pauses import idle_timer
from ..process import Child, Command, Failure, started
from ..workload import FEEDGATE, Figure, Figures, Rig, Samples, Workload

MEMORY_BUDGET = "512MiB"
WARMUP_SECS = 2
HOSTILE_SECS = 60
RECOVERY_SECS = 20
NEIGHBOUR_LOAD = "--subscribers 10 --rate 50 --publishers 64"


def memory_mib(pid: int, field: str) -> float:
    """Reads `VmRSS` or `VmHWM`. A process that has exited has neither."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    if not found:
        raise Failure("the node has died")
    return int(found[1]) / 1024


@contextmanager
def neighbour(tenant: Tenant, name: str) -> Iterator[Callable[[], Figures]]:
    """A backend publishes at a steady rate, and one user subscribes."""
    file = TARGET / f"{name}-token"
    file.write_text(tenant.client.user_tokens([(name, group_name(0))])[0])
    options = (
        f"{NEIGHBOUR_LOAD} --warmup-secs {WARMUP_SECS} --secs {HOSTILE_SECS} "
        f"--user-tokens {shlex.quote(str(file))}"
    )
    with loadgen.running(tenant.server, "feed", options, name) as finished:
        yield finished


@contextmanager
def hostile_process(plan: Plan) -> Iterator[Child]:
    file = TARGET / "hostile-plan.json"
    plan.save(file)
    command: Command = [sys.executable, "-m", "driver.hostile", file]
    with started("hostile", command, LOAD_CORE, {"PYTHONPATH": str(BENCH)}) as child:
        child.await_line("ready")
        yield child


def all_at_once(rig: Rig) -> Samples:
    with gateway(rig.postgres, settings={"FEEDGATE_MEMORY": MEMORY_BUDGET}) as feedgate:
        shared, other = feedgate.tenant("shared"), feedgate.tenant("other")
        node = feedgate.pids[0]
        plan = prepare(shared, rig.postgres, WARMUP_SECS, HOSTILE_SECS)
        with (
            hostile_process(plan) as hostile,
            neighbour(shared, "same-organization") as same_finished,
            neighbour(other, "other-organization") as other_finished,
            idle_timer(HOSTILE_SECS) as timer_finished,
        ):
            before_mib = memory_mib(node, "VmRSS")
            report = json.loads(hostile.await_line("{", secs=HOSTILE_SECS + 60))
            # If the node has died, that explains every other failure, so it is checked first.
            memory_mib(node, "VmRSS")
            same_figures, other_figures = same_finished(), other_finished()
            if report["problems"]:
                raise Failure(f"not every hostile caller ran: {'; '.join(report['problems'])}")
            delete_webhooks(shared.client.address, plan)
        time.sleep(RECOVERY_SECS)
        figures = {
            "other_p99_ms": other_figures["p99_ms"],
            "timer_p99_ms": timer_finished(),
            "before_mib": before_mib,
            "peak_mib": memory_mib(node, "VmHWM"),
            "after_mib": memory_mib(node, "VmRSS"),
            "refused": report["refused"],
        }
        yield FEEDGATE, same_figures | figures


WORKLOADS = (
    Workload(
        "hostile",
        f"every kind of hostile caller at once for {HOSTILE_SECS} s, beside two neighbours",
        (
            Figure("p99_ms", "ms p99 in the same organization", lower_is_better=True, limit=100),
            Figure("other_p99_ms", "ms p99 in another", lower_is_better=True, limit=100),
            Figure("timer_p99_ms", "ms p99 for an idle timer", lower_is_better=True),
            Figure("before_mib", "MiB before", lower_is_better=True),
            Figure("peak_mib", "MiB at the peak", lower_is_better=True),
            Figure("after_mib", f"MiB {RECOVERY_SECS} s afterwards", lower_is_better=True),
            Figure("refused", "hostile requests refused"),
        ),
        all_at_once,
    ),
)
