"""Retention, erasure and the outbox at real size, and what they cost everyone else."""

import time
from collections.abc import Callable

from .. import layout, loadgen
from ..api import group_name
from ..gateway import gateway
from ..postgres import Postgres
from ..process import Failure, wait_until
from ..workload import FEEDGATE, Figure, Figures, Rig, Samples, Workload
from .replay import FLAT_OUT

STRICT_TIMEOUT = "alter database bench set statement_timeout = '500ms';"

ROW_RETENTION_SECS = 5
ROW_LOAD_SECS = 30
PARTITION_LOAD_SECS = 6
ERASED_EVENTS = 1_000_000
OUTBOX_EVENTS = 400_000

OLDEST_EVENT_AGE = """
    select coalesce((select feedgate.clock_tick() - feedgate.id_tick(id) from feedgate.events
                     where id > (select deleted_to from feedgate.retention)
                     order by id limit 1) >> 12, 0) / 1000.0"""
#: The old events have consecutive ticks, so this rises by one for each that is marked.
MARKED_EVENTS = """
    select coalesce(feedgate.id_tick(purged_to) - feedgate.id_tick(origin), 0)
    from feedgate.log_state"""


def seconds_until(done: Callable[[], object], what: str) -> float:
    start = time.monotonic()
    wait_until(done, what, secs=300)
    return time.monotonic() - start


def percent_slower(figures: Figures, undisturbed: Figures) -> float:
    return 100 * (1 - figures["events_per_s"] / undisturbed["events_per_s"])


def check_no_job_failed(postgres: Postgres) -> None:
    errors = postgres.sql("select name, error from feedgate.maintenance_jobs where error <> ''")
    if errors:
        raise Failure(f"maintenance failed: {errors}")


def retention_by_row(rig: Rig) -> Samples:
    postgres, load = rig.postgres, f"{FLAT_OUT} --secs {ROW_LOAD_SECS}"
    with gateway(postgres, setup_sql=STRICT_TIMEOUT) as feedgate:
        undisturbed = loadgen.feed(feedgate.tenant().server, load)

    shorten = f"update feedgate.retention set period_ms = {ROW_RETENTION_SECS * 1000};"
    with (
        gateway(postgres, setup_sql=STRICT_TIMEOUT + shorten) as feedgate,
        loadgen.running(feedgate.tenant().server, "feed", load) as finished,
    ):
        ages, end = [], time.monotonic() + ROW_LOAD_SECS
        while time.monotonic() < end:
            time.sleep(1)
            ages.append(float(postgres.sql(OLDEST_EVENT_AGE)))
        figures = finished()
        check_no_job_failed(postgres)
    figures["percent_slower"] = percent_slower(figures, undisturbed)
    figures["late_s"] = max(ages) - ROW_RETENTION_SECS
    yield FEEDGATE, figures


def retention_by_partition(rig: Rig) -> Samples:
    postgres, load = rig.postgres, f"{FLAT_OUT} --secs {PARTITION_LOAD_SECS}"
    setup = (layout.SQL / "old_partition.sql").read_text() + STRICT_TIMEOUT
    with gateway(postgres, setup_sql=setup) as feedgate:
        server = feedgate.tenant().server
        for statement in ("vacuum analyze feedgate.events", "checkpoint"):
            postgres.sql_without_timeout(statement)
        undisturbed = loadgen.feed(server, load)
        postgres.sql_without_timeout("checkpoint")

        postgres.sql(
            "update feedgate.retention set period_ms = 38 * 86400000::bigint;"
            "update feedgate.maintenance_jobs set succeeded_at = null"
        )
        wait_until(lambda: int(postgres.sql(MARKED_EVENTS)) > 0, "retention")
        marked_before, start = int(postgres.sql(MARKED_EVENTS)), time.monotonic()
        figures = loadgen.feed(server, load)
        marked = int(postgres.sql(MARKED_EVENTS)) - marked_before
        figures["removed_per_s"] = marked / (time.monotonic() - start)

        old = "select count(*) from feedgate.partitions where name like 'events_0_%'"
        wait_until(lambda: postgres.sql(old) == "0", "the partition's end", secs=300)
        check_no_job_failed(postgres)
    figures["percent_slower"] = percent_slower(figures, undisturbed)
    yield FEEDGATE, figures


def erasure(rig: Rig) -> Samples:
    with gateway(rig.postgres, setup_sql=STRICT_TIMEOUT) as feedgate:
        erasing, quiet = feedgate.tenant("erasing"), feedgate.tenant("quiet")
        one_group = FLAT_OUT.replace("--groups 2000", "--groups 1")
        loadgen.feed(erasing.server, f"{one_group} --events {ERASED_EVENTS} --secs 3600")
        # Otherwise the disk is still busy with those events while the erasure is measured.
        rig.postgres.sql_without_timeout("checkpoint")
        load = "--subscribers 10 --rate 50 --publishers 64 --secs 8"
        with loadgen.running(quiet.server, "feed", load) as finished:
            start = time.monotonic()
            erased = erasing.client.erase_group(group_name(0))
            seconds = time.monotonic() - start
            figures = finished()
        if erased < ERASED_EVENTS:
            raise Failure(f"only {erased} of {ERASED_EVENTS} events were erased")
        yield FEEDGATE, figures | {"erase_s": seconds}


def drain_outbox(postgres: Postgres, nodes: int) -> Figures:
    with gateway(postgres, nodes, setup_sql=STRICT_TIMEOUT) as feedgate:
        feedgate.tenant("flood")
        quiet = feedgate.tenant("bench").server
        postgres.sql_without_timeout(
            "select count(feedgate.publish('flood', 'a.b', data => json_build_object('n', n)))"
            f" from generate_series(1, {OUTBOX_EVENTS}) n"
        )
        single_events = "--way-in sql --subscribers 1 --rate 20 --secs 3"
        with loadgen.running(quiet, "feed", single_events) as finished:
            last = "select position from feedgate.outbox order by position desc limit 1"
            waiting = f"select count(*) from ({last}) last"
            seconds = seconds_until(lambda: postgres.sql(waiting) == "0", "an empty outbox")
            return finished() | {"drained_per_s": OUTBOX_EVENTS / seconds}


def outbox(rig: Rig) -> Samples:
    one_node = drain_outbox(rig.postgres, nodes=1)
    three_nodes = drain_outbox(rig.postgres, nodes=3)
    yield FEEDGATE, three_nodes | {"one_node_per_s": one_node["drained_per_s"]}


PUBLISHED = Figure("events_per_s", "events/s published")
SLOWER = Figure("percent_slower", "% slower than with nothing to remove", lower_is_better=True)

WORKLOADS = (
    Workload(
        "retention-rows",
        f"publishing flat out for {ROW_LOAD_SECS} s under a retention of {ROW_RETENTION_SECS} s",
        (PUBLISHED, SLOWER, Figure("late_s", "s late at most", lower_is_better=True, limit=5)),
        retention_by_row,
    ),
    Workload(
        "retention-partition",
        "publishing flat out while a partition of 3M events expires",
        (PUBLISHED, SLOWER, Figure("removed_per_s", "events/s expired")),
        retention_by_partition,
    ),
    Workload(
        "erase",
        "erasing 1M events, beside a quiet organization's publish to subscriber",
        (Figure("erase_s", "s to erase", True), Figure("p99_ms", "ms p99", True, limit=100)),
        erasure,
    ),
    Workload(
        "outbox",
        "400,000 SQL events in one commit, beside another organization's single ones",
        (
            Figure("one_node_per_s", "events/s on one node"),
            Figure("drained_per_s", "on three"),
            Figure("p50_ms", "ms median for the other", lower_is_better=True),
            Figure("p99_ms", "ms p99", lower_is_better=True),
        ),
        outbox,
    ),
)
