"""The results file, into which each run merges, and the comparisons drawn from it."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .workload import Figure, Figures, Workload


@dataclass(frozen=True)
class Result:
    #: When the command that measured it started.
    run: str
    samples: int
    figures: Figures

    @staticmethod
    def of(run: str, samples: list[Figures]) -> "Result":
        """The median of each figure, except that no fault is averaged away."""
        figures = {}
        for key in samples[0]:
            values = [sample[key] for sample in samples if key in sample]
            figures[key] = round(max(values) if key == "faults" else statistics.median(values), 4)
        return Result(run, len(samples), figures)


@dataclass(frozen=True)
class Comparison:
    """One figure of a workload's subject, beside the best of the other subjects."""

    figure: Figure
    value: float
    best: str | None = None
    best_value: float = 0
    same_run: bool = True

    @property
    def ratio(self) -> float | None:
        return (
            self.value / self.best_value if self.best_value and self.figure.limit is None else None
        )

    @property
    def met(self) -> bool | None:
        """None where there is no goal, or nothing to hold against it."""
        if self.figure.limit is not None:
            return self.value <= self.figure.limit
        if self.figure.target is None or self.ratio is None:
            return None
        if self.figure.lower_is_better:
            return self.ratio <= self.figure.target
        return self.ratio >= self.figure.target


@dataclass
class Results:
    machine: dict[str, str] = field(default_factory=dict)
    #: By workload, then by subject.
    workloads: dict[str, dict[str, Result]] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Results":
        if not path.exists():
            return Results()
        stored = json.loads(path.read_text())
        workloads = {
            name: {subject: Result(**result) for subject, result in subjects.items()}
            for name, subjects in stored["workloads"].items()
        }
        return Results(stored["machine"], workloads)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def of(self, workload: Workload) -> dict[str, Result]:
        return self.workloads.get(workload.name, {})

    def comparisons(self, workload: Workload) -> list[Comparison]:
        others = dict(self.of(workload))
        own = others.pop(workload.subject, None)
        if own is None:
            return []

        def compare(figure: Figure) -> Comparison:
            if not others:
                return Comparison(figure, own.figures[figure.key])
            values = {name: result.figures[figure.key] for name, result in others.items()}
            best = (min if figure.lower_is_better else max)(values, key=values.__getitem__)
            same_run = others[best].run == own.run
            return Comparison(figure, own.figures[figure.key], best, values[best], same_run)

        return [compare(figure) for figure in workload.figures]
