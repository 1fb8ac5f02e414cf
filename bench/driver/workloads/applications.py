"""What applications build on: acknowledgements, recipients, schemas, conditions and members."""

import shlex
import statistics
import time

from .. import loadgen
from ..api import Client, group_name
from ..gateway import Tenant, gateway
from ..layout import TARGET
from ..workload import Figure, Rig, Samples, Workload
from .feeds import CPU, DELIVERIES, alone
from .growth import MEMORY, SIZES, TENFOLD
from .publishing import EVENTS

ONE_EACH = "--warmup-secs 1 --secs 2 --batch 100 --publishers 4 --window 1000"
THOUSAND_GROUPS = f"{ONE_EACH} --subscribers 1000 --groups 1000"
GROUPS_PER_MEMBER = 10
SIGNED_IN = 2000
TIMED_CHANGES = 200


def with_schema(tenant: Tenant) -> str:
    fields = {name: {"type": "string"} for name in ("id", "documentId", "documentName", "probe")}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    entry = {"name": "recipientVisiting", "category": "recipientLifecycle", "schema": schema}
    mutation = "mutation($types: [EventTypeInput!]!) { defineEventTypes(types: $types) { name } }"
    tenant.client.graphql(mutation, {"types": [entry]})
    return ""


def conditions(rig: Rig) -> Samples:
    for size, factor in SIZES.items():
        count = 1000 * factor
        load = f"{ONE_EACH} --subscribers {count} --groups {count} --routing condition"
        with gateway(rig.postgres) as feedgate:
            yield size, loadgen.feed(feedgate.tenant().server, load)


def members(rig: Rig) -> Samples:
    """The n-th user is a member of ten groups, starting with the n-th."""
    for size, factor in SIZES.items():
        with gateway(rig.postgres) as feedgate:
            tenant = feedgate.tenant()
            rig.postgres.sql(
                "select count(feedgate.add_member('bench', 'grp-' || to_char(n + step, 'FM000000'),"
                " 'grp-' || to_char(n, 'FM000000')))"
                f" from generate_series(0, {10_000 * factor - 1}) n,"
                f" generate_series(0, {GROUPS_PER_MEMBER - 1}) step"
            )
            rig.postgres.sql("vacuum analyze feedgate.members, feedgate.staged_members")
            load = f"{ONE_EACH} --subscribers {SIGNED_IN} --groups {SIGNED_IN}"
            figures = loadgen.feed(tenant.server, f"{load} {sign_in(tenant.client)}")
            figures["change_ms"] = median_ms_to_add_a_member(tenant.client)
            figures[MEMORY.key] = loadgen.usage(tenant.server)["rss_kib"] / 1024
            yield size, figures


def sign_in(client: Client) -> str:
    fields = [
        f'issueUserToken(userId: "{group_name(user)}") {{ accessToken }}'
        for user in range(SIGNED_IN)
    ]
    file = TARGET / "tokens"
    file.write_text("\n".join(issued["accessToken"] for issued in client.mutate(fields)))
    return f"--user-tokens {shlex.quote(str(file))}"


def median_ms_to_add_a_member(client: Client) -> float:
    durations = []
    for user in range(TIMED_CHANGES):
        start = time.monotonic()
        client.mutate([f'addMembers(groupId: "new", userIds: ["{group_name(user)}"])'])
        durations.append(1000 * (time.monotonic() - start))
    return statistics.median(durations)


FEATURES = (
    Workload("one-each", "1,000 groups of one subscriber", (EVENTS, CPU), alone(THOUSAND_GROUPS)),
    Workload(
        "schema",
        "`one-each` with a schema that checks four fields",
        (EVENTS, CPU),
        alone(THOUSAND_GROUPS, with_schema),
    ),
    Workload(
        "recipients",
        "`one-each` with three groups in each event's `toGroups`",
        (EVENTS, CPU),
        alone(f"{THOUSAND_GROUPS} --routing recipients"),
    ),
    Workload(
        "acknowledge",
        "100 named consumers on one group each acknowledge every one of 250 events a second",
        (DELIVERIES, CPU),
        alone("--subscribers 100 --acknowledge --rate 250 --batch 10 --warmup-secs 1 --secs 3"),
    ),
)

GROWTH = (
    Workload(
        "grow-conditions",
        "1,000 and 10,000 subscribers on one group, each for its own `data.documentId`",
        (EVENTS, CPU),
        conditions,
        TENFOLD,
    ),
    Workload(
        "grow-members",
        "100,000 and 1M stored members, with 2,000 users signed in",
        (DELIVERIES, Figure("change_ms", "ms to add a member", lower_is_better=True), MEMORY),
        members,
        TENFOLD,
        runs_once=True,
    ),
)
