"""Each dimension at its usual size and at ten times that. Costs per unit should stay flat."""

from collections.abc import Callable

from .. import loadgen
from ..gateway import gateway
from ..workload import Figure, Rig, Samples, Workload
from .feeds import CPU
from .replay import Span, fill
from .webhooks import ENDPOINTS, RATE, drain

USUAL, TENFOLD = "usual", "ten times"
SIZES = {USUAL: 1, TENFOLD: 10}
PER_SOCKET = 10
MEMORY = Figure("rss_mib", "MiB in all", lower_is_better=True)
PER_SUBSCRIPTION = (
    CPU,
    Figure("kib_per_subscription", "KiB per subscription", lower_is_better=True),
)


def subscribed(usual: int, options: Callable[[int], str]) -> Callable[[Rig], Samples]:
    """Ten subscriptions share each socket, to stay within a limit of 20,000 descriptors."""

    def run(rig: Rig) -> Samples:
        for size, factor in SIZES.items():
            count = usual * factor
            load = (
                f"--subscribers {count // PER_SOCKET} --per-socket {PER_SOCKET} --idle-secs 1 "
                f"--warmup-secs 1 --secs 2 --batch 100 {options(count)}"
            )
            with gateway(rig.postgres) as feedgate:
                yield size, loadgen.feed(feedgate.tenant().server, load)

    return run


def webhooks(rig: Rig) -> Samples:
    for size, factor in SIZES.items():
        yield size, drain(rig.postgres, ENDPOINTS * factor)


def rows(rig: Rig) -> Samples:
    usual, timed, stored = 1_000_000, 300_000, 0
    with gateway(rig.postgres) as feedgate:
        server = feedgate.tenant().server
        for size, factor in SIZES.items():
            fill(server, usual * factor - timed - stored)
            figures = fill(server, timed)
            stored = usual * factor
            rig.postgres.sql("analyze feedgate.events")
            pages = loadgen.replay(server, Span.of_log(rig.postgres).options(secs=3))
            figures["page_ms"] = pages["p50_ms"]
            figures[MEMORY.key] = loadgen.usage(server)["rss_kib"] / 1024
            yield size, figures


WORKLOADS = (
    Workload(
        "grow-subscriptions",
        "10,000 and 100,000 subscriptions on 100 groups",
        PER_SUBSCRIPTION,
        subscribed(10_000, lambda _: "--groups 100"),
        TENFOLD,
    ),
    Workload(
        "grow-groups",
        "5,000 and 50,000 groups of one subscription",
        PER_SUBSCRIPTION,
        subscribed(5000, lambda count: f"--groups {count} --publishers 4 --window 1000"),
        TENFOLD,
    ),
    Workload(
        "grow-webhooks",
        "50 and 500 endpoints are each sent a backlog of 1,600",
        (RATE, MEMORY),
        webhooks,
        TENFOLD,
    ),
    Workload(
        "grow-rows",
        "1M and 10M rows in the log",
        (
            Figure("events_per_s", "events/s published"),
            Figure("page_ms", "ms per page replayed", lower_is_better=True),
            MEMORY,
        ),
        rows,
        TENFOLD,
        runs_once=True,
    ),
)
