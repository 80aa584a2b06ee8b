"""What a row of the benchmark is, and how its rounds become medians and verdicts."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .rig import Settings

Figures = dict[str, float]
Trial = Callable[[Settings], Figures]
# The figures of each contender whose trial was valid.
Round = dict[str, Figures]


@dataclass(frozen=True)
class Target:
    """A limit on (subject - baseline) / (reference - baseline), taken within one round."""

    label: str
    figure: str
    subject: str
    reference: str | None  # None: the subject's figure as it is.
    bound: Literal["at most", "at least", "below"]
    limit: float
    baseline: str | None = None

    @property
    def contenders(self) -> list[str]:
        return [name for name in (self.subject, self.reference, self.baseline) if name]

    def value(self, one: Round) -> float | None:
        if not all(name in one for name in self.contenders):
            return None
        base = one[self.baseline][self.figure] if self.baseline else 0
        unit = one[self.reference][self.figure] - base if self.reference else 1
        return (one[self.subject][self.figure] - base) / unit if unit > 0 else None

    def deciding(self, spread: "Spread") -> float:
        """A figure that is no ratio, such as a count of lost inputs, must hold in every round."""
        if self.reference:
            return spread.median
        return spread.min if self.bound == "at least" else spread.max

    def is_met_by(self, value: float) -> bool:
        return {"at most": value <= self.limit, "at least": value >= self.limit,
                "below": value < self.limit}[self.bound]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    contenders: dict[str, Trial]
    targets: list[Target]
    rounds_max: int | None = None  # For a row whose trials are long.


@dataclass(frozen=True)
class Spread:
    median: float
    min: float
    max: float
    rounds: int

    @staticmethod
    def of(values: list[float]) -> "Spread | None":
        if not values:
            return None
        return Spread(statistics.median(values), min(values), max(values), len(values))


@dataclass(frozen=True)
class Problem:
    kind: Literal["unavailable", "invalid", "broken"]
    contender: str
    round: int
    reason: str


@dataclass
class Result:
    row: Row
    rounds: list[Round] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def is_unavailable(self, contender: str) -> bool:
        return any(problem.kind == "unavailable" and problem.contender == contender
                   for problem in self.problems)

    def figures(self, contender: str) -> dict[str, Spread]:
        valid = [one[contender] for one in self.rounds if contender in one]
        names = dict.fromkeys(name for figures in valid for name in figures)
        return {name: spread for name in names
                if (spread := Spread.of([figures[name] for figures in valid if name in figures]))}

    def ratio(self, target: Target) -> Spread | None:
        return Spread.of([value for value in map(target.value, self.rounds) if value is not None])

    def verdict(self, target: Target) -> str:
        ratio = self.ratio(target)
        if any(map(self.is_unavailable, target.contenders)):
            return "unavailable"
        if not ratio or ratio.rounds < math.ceil(len(self.rounds) / 2):
            return "no result"
        return "met" if target.is_met_by(target.deciding(ratio)) else "missed"
