"""Everything at once for minutes, to see whether memory stays where it was."""

import time
from contextlib import ExitStack

from .. import loadgen
from ..api import group_name
from ..gateway import Tenant, gateway
from ..receiver import receiver
from ..workload import FEEDGATE, Figure, Figures, Rig, Samples, Workload
from .feeds import since_now
from .replay import Span, fill

ENDPOINTS = 20
#: Loads that last the whole time, by the prefix of their groups.
STEADY = {
    "ws": "--subscribers 1000 --groups 100 --rate 200",
    "sse": "--subscribers 200 --groups 20 --rate 50 --way-out sse --envelope-bytes 4000",
    "sql": "--subscribers 100 --groups 10 --rate 50 --way-in sql --way-out legacy-ws",
    "hook": f"--subscribers 0 --groups {ENDPOINTS} --rate 200 --way-in rest-keyed",
}
#: Subscribers that come, are cut off, catch up and leave, again and again.
VISITORS = "--subscribers 1000 --groups 50 --history 100 --prefix visitor"


def visit_until(deadline: float, tenant: Tenant, pages: Span) -> float:
    """Alternates visitors with replay, and returns the node's memory in MiB at the end."""
    while time.monotonic() < deadline:
        loadgen.feed(tenant.server, f"{VISITORS} {since_now(tenant)}")
        loadgen.replay(tenant.server, pages.options(secs=1))
    return loadgen.usage(tenant.server)["rss_kib"] / 1024


def soak(rig: Rig) -> Samples:
    secs = rig.soak_minutes * 60
    with receiver() as sink, gateway(rig.postgres) as feedgate, ExitStack() as stack:
        tenant = feedgate.tenant()
        fill(tenant.server, 50_000)
        pages = Span.of_log(rig.postgres)
        hooks = [(sink.url(n), group_name(n, "hook")) for n in range(ENDPOINTS)]
        secrets = tenant.client.create_webhooks(hooks, since=None)

        # The steady loads outlast the last reading, so that both are taken under the same load.
        common = f"--publishers 8 --nap-us 0 --secs {secs + 5}"
        steady = {
            name: stack.enter_context(
                loadgen.running(tenant.server, "feed", f"{load} {common} --prefix {name}", name)
            )
            for name, load in STEADY.items()
        }
        start = time.monotonic()
        first_mib = visit_until(start + min(60, secs / 2), tenant, pages)
        last_mib = visit_until(start + secs, tenant, pages)

        finished: dict[str, Figures] = {name: figures() for name, figures in steady.items()}
        sink.figures(int(finished["hook"]["acknowledged"]), secrets)
        memory = {"minutes": rig.soak_minutes, "first_mib": first_mib, "last_mib": last_mib}
        yield FEEDGATE, finished["ws"] | memory


WORKLOADS = (
    Workload(
        "soak",
        "WebSocket, SSE, SQL, keyed REST, webhooks, replay and returning subscribers at once",
        (
            Figure("minutes", "minutes"),
            Figure("first_mib", "MiB after the first minute", lower_is_better=True),
            Figure("last_mib", "MiB at the end", lower_is_better=True),
        ),
        soak,
        runs_once=True,
    ),
)
