"""The signal of a counting region, from an efficiency against mass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepstatlim.analysis.inputs import Inputs, mass_text
from hepstatlim.analysis.schema import Estimate
from hepstatlim.analysis.yields import SIGNAL, Yield
from hepstatlim.io.root_objects import Curve, read_curve
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured
from hepstatlim.model.modifiers import Factor, Linear, Norm
from hepstatlim.model.parameters import Constraint, Parameter

COMPONENT = "efficiency"

# Masses stored as float32 differ from the same masses in the analysis file by this much.
SAME_MASS = 1e-7


class Efficiency(NamedTuple):
    """Efficiency times branching ratio at the simulated masses."""

    curve: Curve
    distribution: str = "lognormal"
    constant: bool = False
    """One number stands for all masses, so they share its error."""

    def signal(self, region: str, mass: float, events: float, *, uncertain: bool) -> list[Yield]:
        """Return the yield out of ``events`` produced, or two that interpolate it linearly."""
        shares = self._shares(mass)
        yields = []
        for index, share in shares.items():
            simulated = f" at {mass_text(self.curve.masses[index])}"
            name = f"{COMPONENT} in {region}{'' if self.constant else simulated}"
            plain = self.curve.values[index], ()
            efficiency, factors = self._factor(index, name) if uncertain else plain
            suffix = simulated if len(shares) > 1 else ""
            expected = np.array([events * share * efficiency])
            yields.append(Yield(SIGNAL, expected, factors=factors, suffix=suffix))
        return yields

    def _shares(self, mass: float) -> dict[int, float]:
        masses = self.curve.masses
        closest = int(np.abs(masses - mass).argmin())
        if abs(masses[closest] - mass) <= SAME_MASS * abs(mass):
            return {closest: 1.0}
        if not masses[0] < mass < masses[-1]:
            raise InputError(
                f"It is known from {masses[0]:g} to {masses[-1]:g}, and not at {mass:g}. "
                "Keep [signal] masses within that range."
            )
        above = int(masses.searchsorted(mass))
        share = float((mass - masses[above - 1]) / (masses[above] - masses[above - 1]))
        return {above - 1: 1 - share, above: share}

    def _factor(self, index: int, name: str) -> tuple[float, tuple[tuple[Parameter, Factor], ...]]:
        """Return a constant and a constrained factor, whose product is the efficiency."""
        value, down, up = (float(column[index]) for column in self.curve[1:4])
        if value and self.curve.trials is not None:
            trials = float(self.curve.trials[index])
            constraint = Constraint.binomial(value * trials, trials)
            fraction = Parameter(name, value, 0.0, 1.0, constraint, group=COMPONENT)
            return 1.0, ((fraction, Linear(name)),)
        if not (value and down + up):
            return value, ()
        measured = Measured(value, (down + up) / 2, self.distribution)
        parameter, factor = measured.constrained(name, rescales=True)
        if not np.isclose(down, up, rtol=1e-6, atol=0):
            factor = Norm(name, 1 / (1 + down / value), 1 + up / value)
        return value, ((parameter._replace(group=COMPONENT), factor),)


def read_efficiency(source: Estimate | str, masses: Sequence[float], inputs: Inputs) -> Efficiency:
    """Read a ROOT object against mass, or numbers that go with [signal] masses."""
    if isinstance(source, str):
        efficiency = Efficiency(read_curve(*inputs.stored_object(source)))
    else:
        if not masses or len(source.value) not in (1, len(masses)):
            raise InputError("Give one number, or one for each of [signal] masses, and list those.")
        order = np.argsort(masses)
        values, errors = (np.resize(c, len(masses))[order] for c in (source.value, source.errors))
        curve = Curve(np.sort(masses), values, errors, errors)
        efficiency = Efficiency(curve, source.distribution, constant=len(source.value) == 1)
    for mass, value in zip(efficiency.curve.masses, efficiency.curve.values, strict=True):
        if not 0 <= value <= 1:
            raise InputError(f"It is {value:g} at {mass:g}. Give a fraction between 0 and 1.")
    return efficiency
