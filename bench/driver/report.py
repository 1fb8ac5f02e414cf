"""Rewrites the generated parts of docs/performance.md."""

import re
from collections.abc import Iterable, Sequence

from . import chart, wording
from .catalogue import GROUPS
from .layout import ROOT
from .process import Failure
from .results import Results
from .wording import number
from .workload import FEEDGATE

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/images/performance.svg"

Rows = Iterable[Sequence[str]]


def write(results: Results) -> None:
    drawing = chart.draw(results, GROUPS["targets"])
    if drawing:
        CHART.parent.mkdir(exist_ok=True)
        CHART.write_text(drawing)
    blocks = {
        "chart": "![Feedgate beside each peer](images/performance.svg)" if drawing else "",
        "targets": table("Workload|Figure|Feedgate|Best peer|Ratio|Target", targets(results)),
        "peers": table("Workload|Server|Result|Cores busy", peers(results)),
        "wide": table("Workload|Load|Result|Target|Cores busy", alone(results, "wide")),
        "features": table("Workload|Load|Result|Target|Cores busy", alone(results, "features")),
        "maintenance": table(
            "Workload|Load|Result|Target|Cores busy", alone(results, "maintenance")
        ),
        "isolation": table("Workload|Load|Result|Target|Cores busy", alone(results, "isolation")),
        "growth": table("Workload|Figure|Usual|Ten times|Ratio", growth(results)),
        "soak": table("Workload|Load|Result|Target|Cores busy", alone(results, "soak")),
        "machine": table("Part|Measured with", results.machine.items()),
    }
    page = PAGE.read_text()
    for name, block in blocks.items():
        page = replace_block(page, name, block or "Not measured yet.")
    PAGE.write_text(page)


def replace_block(page: str, name: str, block: str) -> str:
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    page, found = re.subn(
        f"{start}.*?{end}", lambda _: f"{start}\n{block}\n{end}", page, flags=re.DOTALL
    )
    if not found:
        raise Failure(f"{PAGE} lacks the markers {start} and {end}")
    return page


def table(heading: str, rows: Rows) -> str:
    """A Markdown table without its empty columns, or nothing if it has no rows."""
    columns = [column for column in zip(heading.split("|"), *rows, strict=True) if any(column[1:])]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]]) if lines else ""


def targets(results: Results) -> Rows:
    for workload in GROUPS["targets"]:
        for n, row in enumerate(results.comparisons(workload)):
            yield (
                "" if n else f"`{workload.name}`: {workload.about}",
                row.figure.unit,
                f"**{number(row.value)}**",
                f"{number(row.best_value)} ({row.best})" if row.ratio is not None else "",
                wording.ratio(row),
                wording.verdict(row),
            )


def peers(results: Results) -> Rows:
    for workload in GROUPS["targets"]:
        for n, (subject, result) in enumerate(results.of(workload).items()):
            yield (
                "" if n else f"`{workload.name}`",
                f"**{subject}**" if subject == FEEDGATE else subject,
                wording.shown(workload, result.figures),
                wording.cores(result.figures),
            )


def alone(results: Results, group: str) -> Rows:
    for workload in GROUPS[group]:
        for result in results.of(workload).values():
            goals = [row for row in results.comparisons(workload) if row.met is not None]
            yield (
                f"`{workload.name}`",
                workload.about,
                wording.shown(workload, result.figures),
                ", ".join(wording.verdict(row) for row in goals),
                wording.cores(result.figures),
            )


def growth(results: Results) -> Rows:
    for workload in GROUPS["growth"]:
        for n, row in enumerate(results.comparisons(workload)):
            yield (
                "" if n else f"`{workload.name}`: {workload.about}",
                row.figure.unit,
                number(row.best_value),
                number(row.value),
                wording.ratio(row),
            )
