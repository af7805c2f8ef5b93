"""What a fit says of the parameters: pulls, impacts, correlations and the error's parts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.diagnostic import Cell, Columns, Diagnostic, by_heading
from hepstatlim.model.formatting import percent, rounded

Pair = tuple[float, float]
"""A signed move down, and one up."""

_PAIRS_SHOWN, _WEAK = 50, 0.1


@dataclass(frozen=True, kw_only=True)
class Pull:
    """One parameter after the fit, and for a constrained one its measurement before."""

    value: float
    error: float
    """Parabolic, or the profile error if the fit presses on a bound. Infinite if unmeasured."""
    nominal: float
    width: float | None
    """The standard deviation of its constraint. None for a free parameter, as are the next two."""
    pull: float | None
    """(value - nominal) / width."""
    constraint: float | None
    """error / width."""

    @property
    def cell(self) -> Cell:
        """The pull with the constraint as its error."""
        return None if self.pull is None else (self.pull, self.constraint)


@dataclass(frozen=True, kw_only=True, repr=False)
class Pulls(Diagnostic):
    """How far the fit moves each nuisance, and how much it narrows it."""

    title = "Pulls and constraints"

    parameters: Mapping[str, Pull]

    def headline(self) -> str:
        """Return the largest pull."""
        pulls = {name: p.pull for name, p in self.parameters.items() if p.pull is not None}
        if not pulls:
            return "Pulls: no nuisance has a constraint"
        largest = max(pulls, key=lambda name: abs(pulls[name]))
        return f"Pulls: the largest of {len(pulls)} is {pulls[largest]:+.2f} ({largest})"

    def columns(self) -> Columns:
        """Return a row for each parameter that the fit moves."""
        return by_heading(
            ["Parameter", "Pre-fit", "Post-fit", "Pull", "Constraint"],
            (
                [name, (p.nominal, p.width), (p.value, p.error), p.pull, p.constraint]
                for name, p in self.parameters.items()
            ),
        )


@dataclass(frozen=True, kw_only=True)
class Impact:
    """The change of the result with one nuisance held below and above its fitted value."""

    fitted: Pull
    prefit: Pair | None
    """For moves by the width of its constraint. None for a free parameter."""
    postfit: Pair | None
    """For moves by its error after the fit. None if it has none. A failed fit gives NaN."""

    @property
    def size(self) -> float:
        """The larger post-fit change, by which nuisances are ranked."""
        return max((abs(move) for move in self.postfit or () if not math.isnan(move)), default=0.0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Impacts(Diagnostic):
    """The nuisances, ranked by how far they move the best fit or the limit."""

    title = "Impacts"

    on: str
    """``"fit"`` or ``"limit"``."""
    value: float
    """The best-fit signal strength, or the limit."""
    parameters: Mapping[str, Impact]
    cl: float | None = None
    method: str | None = None
    calculator: str | None = None
    seed: int | None = None
    mc_error: float | None = None
    """The noise from toys on the limit. The impacts share it in proportion."""
    left_out: int = 0
    """The number of nuisances that got no refits, since their impact is small to first order."""

    @property
    def quantity(self) -> str:
        """What the nuisances move, in words."""
        if self.cl is None:
            return f"best-fit {self.poi_name}"
        return f"{'expected ' * self.blind}limit at {percent(self.cl)} CL"

    def headline(self) -> str:
        """Return the leading nuisance."""
        name, impact = next(iter(self.parameters.items()))
        return f"Impacts on the {self.quantity}: the largest is {impact.size:.3g} ({name})"

    def rows(self) -> dict[str, str]:
        """Return the value that moves, and the assumptions."""
        rows = {self.in_unit(self.quantity): f"{self.value:.5g}"}
        if self.mc_error:
            rows["mc_error"] = f"{self.mc_error:.2g}"
        if self.left_out:
            rows["left out"] = f"{self.left_out} nuisances that matter less, to first order"
        return rows | self._stated("method", "calculator", "seed") | super().rows()

    def columns(self) -> Columns:
        """Return a row for each nuisance, the largest impact first."""
        moves = ("Post-fit down", "Post-fit up", "Pre-fit down", "Pre-fit up")
        none = (None, None)
        return by_heading(
            ["Parameter", "Pull", *map(self.in_unit, moves)],
            (
                [name, impact.fitted.cell, *(impact.postfit or none), *(impact.prefit or none)]
                for name, impact in self.parameters.items()
            ),
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Correlations(Diagnostic):
    """The correlation matrix of the parameters that the fit measures."""

    title = "Correlations"

    names: tuple[str, ...]
    matrix: Floats

    def strongest(self) -> list[tuple[str, str, float]]:
        """Return up to 50 pairs beyond 10%, the strongest first. There is always one."""
        rows, columns = np.triu_indices(len(self.names), 1)
        values = self.matrix[rows, columns]
        order = np.argsort(-abs(values), kind="stable")[:_PAIRS_SHOWN]
        kept = order[: max(np.count_nonzero(abs(values[order]) > _WEAK), 1)]
        return [(self.names[rows[k]], self.names[columns[k]], float(values[k])) for k in kept]

    def headline(self) -> str:
        """Return the strongest correlation."""
        first, second, value = self.strongest()[0]
        return f"Correlations: the strongest is {value:+.2f} ({first} and {second})"

    def columns(self) -> Columns:
        """Return the strongest pairs."""
        return by_heading(["Parameter", "Other parameter", "Correlation"], self.strongest())


@dataclass(frozen=True, kw_only=True, repr=False)
class Breakdown(Diagnostic):
    """The profile error of the signal strength, split by holding nuisances at the best fit."""

    title = "Sources of the error"

    value: float
    total: Pair
    statistical: Pair
    """The error with every constrained nuisance held. Free normalisations are still fitted."""
    systematic: Pair
    """The rest, in quadrature."""
    groups: Mapping[str, Pair]
    """What holding each group takes off the total in quadrature, largest first."""
    members: Mapping[str, tuple[str, ...]]

    def headline(self) -> str:
        """Return the signal strength with both parts of its error."""
        quoted = rounded(self.value, self.total[1], -self.total[0])
        parts = (f"+{up:.2g} -{abs(down):.2g}" for down, up in (self.statistical, self.systematic))
        text = "{} statistical, {} systematic".format(*parts)
        return " ".join(filter(None, [self.poi_name, "=", quoted, self.unit, f"({text})"]))

    def columns(self) -> Columns:
        """Return the total, its two parts and the groups."""
        parts = {"Total": self.total, "Statistical": self.statistical}
        parts["Systematic"] = self.systematic
        rows: list[list[Cell]] = [[name, None, *pair] for name, pair in parts.items()]
        rows += ([name, len(self.members[name]), *pair] for name, pair in self.groups.items())
        return by_heading(["Source", "Nuisances", *map(self.in_unit, ("Down", "Up"))], rows)
