"""Webhooks: sending a backlog beside pg-boss, latency, and what idle ones cost."""

import statistics
from collections.abc import Callable

from .. import loadgen
from ..api import group_name
from ..gateway import gateway
from ..layout import JS, SERVER_CORE
from ..loadgen import Server
from ..postgres import Postgres
from ..process import started
from ..receiver import receiver
from ..workload import FEEDGATE, Figure, Figures, Rig, Samples, Workload
from .publishing import UNREAD, check_stored

ENDPOINTS = 50
BACKLOG = 80_000
IDLE_WEBHOOKS = 10_000
LATENCY = (Figure("p50_ms", "ms median", True), Figure("p99_ms", "ms p99", True, limit=20))


def pg_boss_drain(postgres: Postgres) -> Figures:
    secret = "bench-secret"
    with postgres.database(), receiver() as sink:
        arguments = [postgres.url(), sink.origin, secret, str(ENDPOINTS), str(BACKLOG)]
        with started("peer", ["node", JS / "dist/pg-boss.js", *arguments], SERVER_CORE) as boss:
            boss.await_line("loaded", secs=180)
            server = Server([], [boss.popen.pid], "", postgres)
            return loadgen.cores_during(
                server, lambda: sink.figures(BACKLOG, [secret] * ENDPOINTS), sink.pid
            )


def drain(
    postgres: Postgres, endpoints: int = ENDPOINTS, https: bool = False, settings: str = ""
) -> Figures:
    """Publishes a backlog to one group per endpoint, then makes webhooks that start before it."""
    with receiver(https) as sink, gateway(postgres, ca_file=sink.certificate) as feedgate:
        tenant = feedgate.tenant()
        since = tenant.client.latest_cursor()
        # With a fixed total, many endpoints would each be done before the next had been created.
        events = BACKLOG * endpoints // ENDPOINTS
        load = f"--subscribers 0 --groups {endpoints} --events {events} --batch 1000"
        backlog = int(loadgen.feed(tenant.server, load)["acknowledged"])
        postgres.sql("vacuum analyze feedgate.events")
        hooks = [(sink.url(n), group_name(n)) for n in range(endpoints)]
        figures = loadgen.cores_during(
            tenant.server,
            lambda: sink.figures(backlog, tenant.client.create_webhooks(hooks, since, settings)),
            sink.pid,
        )
        return figures | {"rss_mib": loadgen.usage(tenant.server)["rss_kib"] / 1024}


def beside_pg_boss(rig: Rig) -> Samples:
    if rig.with_peers:
        yield "pg-boss", pg_boss_drain(rig.postgres)
    if rig.with_feedgate:
        yield FEEDGATE, drain(rig.postgres)


def draining(https: bool, settings: str = "") -> Callable[[Rig], Samples]:
    return lambda rig: iter([(FEEDGATE, drain(rig.postgres, https=https, settings=settings))])


def paced(hanging: int) -> Callable[[Rig], Samples]:
    """100 events a second, dealt to the endpoints, of which the last `hanging` never answer."""

    def run(rig: Rig) -> Samples:
        with receiver(timed=True) as sink, gateway(rig.postgres) as feedgate:
            tenant = feedgate.tenant()
            answering = ENDPOINTS - hanging
            hooks = [(sink.url(n, n >= answering), group_name(n)) for n in range(ENDPOINTS)]
            secrets = tenant.client.create_webhooks(hooks, since=None)
            load = f"--subscribers 0 --groups {ENDPOINTS} --rate 100 --warmup-secs 2 --secs 5"
            published = loadgen.feed(tenant.server, f"{load} --publishers 8")
            # Whole rounds of the endpoints, after one greeting to the first.
            rounds = int(published["acknowledged"]) // ENDPOINTS
            yield FEEDGATE, published | sink.figures(rounds * answering + 1, secrets)

    return run


def idle_webhooks(rig: Rig) -> Samples:
    with receiver() as sink, gateway(rig.postgres) as feedgate:
        tenant = feedgate.tenant()

        def publish() -> list[Figures]:
            """Long enough to include a round in which idle webhooks save their cursors."""
            return [loadgen.feed(tenant.server, f"{UNREAD} --secs 2") for _ in range(9)]

        without, rss_kib = publish(), loadgen.usage(tenant.server)["rss_kib"]
        hooks = [(sink.url(n), group_name(n, "quiet")) for n in range(IDLE_WEBHOOKS)]
        tenant.client.create_webhooks(hooks, since=None)
        beside, grown_kib = publish(), loadgen.usage(tenant.server)["rss_kib"] - rss_kib
        check_stored(rig.postgres, sum(run["acknowledged"] for run in without + beside))

        before, after = (
            statistics.median(run["events_per_s"] for run in runs) for runs in (without, beside)
        )
        figures = {
            "events_per_s": after,
            "slowdown_percent": 100 * (1 - after / before),
            "kib_per_webhook": grown_kib / IDLE_WEBHOOKS,
        }
        yield FEEDGATE, beside[-1] | figures


RATE = Figure("webhooks_per_s", "webhooks/s")

TARGETS = (
    Workload(
        "webhooks",
        "50 serial endpoints are sent a backlog of 80,000",
        (Figure(RATE.key, RATE.unit, target=2),),
        beside_pg_boss,
    ),
)

WIDE = (
    Workload("webhooks-http", "50 serial endpoints are sent a backlog", (RATE,), draining(False)),
    Workload("webhooks-https", "the same over HTTPS", (RATE,), draining(True)),
    Workload("webhooks-paced", "100 events a second, from publish to receiver", LATENCY, paced(0)),
    Workload("webhooks-hanging", "the same while 10% of the endpoints hang", LATENCY, paced(5)),
    Workload(
        "webhooks-idle",
        "`publish-graphql` with 10,000 webhooks that match nothing, against none",
        (
            Figure("events_per_s", "publishes/s"),
            Figure("slowdown_percent", "% slower", True, limit=10),
            Figure("kib_per_webhook", "KiB per webhook", True),
        ),
        idle_webhooks,
    ),
)

FEATURES = (
    Workload("webhooks-serial", "50 serial endpoints are sent a backlog", (RATE,), draining(False)),
    Workload(
        "webhooks-ordered",
        "the same with 8 requests allowed at once, ordered by each endpoint's one group",
        (RATE,),
        draining(False, "orderBy: GROUP, maxConcurrency: 8"),
    ),
)
