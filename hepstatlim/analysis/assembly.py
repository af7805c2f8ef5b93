"""Make the model at one mass from yields, normalisation systematics and MC statistics."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from hepstatlim.analysis.document import located
from hepstatlim.analysis.fields import Variation
from hepstatlim.analysis.inputs import mass_text
from hepstatlim.analysis.schema import Systematic
from hepstatlim.analysis.yields import SIGNAL, RegionYields, Yield
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.measured import Measured
from hepstatlim.model.modifiers import Factor, Linear, Modifier, Norm, PerBin
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

POI = Parameter("mu", lower=0.0)


class Normalisation(NamedTuple):
    """A systematic as a factor, with the processes and regions that it reaches."""

    parameter: Parameter
    factor: Factor
    processes: set[str]
    regions: set[str]


def normalisations(
    systematics: Mapping[str, Systematic], processes: Collection[str], regions: Collection[str]
) -> list[Normalisation]:
    """Resolve [systematics]. A name or pattern that matches nothing is an error."""
    resolved = []
    for name, entry in systematics.items():
        with located(f"systematics.{name}"):
            if name == POI.name:
                raise InputError("That is the name of the signal strength. Choose another.")
            reached = _matching(entry.samples, processes, "sample")
            places = _matching(entry.regions, regions, "region")
        if entry.norm not in (0, (1, 1)):
            resolved.append(Normalisation(*_factor(name, entry), reached, places))
    return resolved


def assemble(
    regions: Sequence[RegionYields],
    mass: float,
    norms: Sequence[Normalisation],
    mc_statistics: str,
) -> tuple[tuple[Channel, ...], tuple[Parameter, ...]]:
    """Return the channels at one mass, and the parameters that they use."""
    # Keyed by value, so that two different parameters of one name reach the model's own check.
    parameters = {POI: None}
    channels = []
    for region in regions:
        backgrounds = [y for y in region.backgrounds if y.values.any() or np.any(y.variances)]
        groups = (
            (region.signals[mass], SIGNAL, f" at {mass_text(mass)}", mc_statistics == "true"),
            (backgrounds, "background", "", mc_statistics != "false"),
        )
        samples = []
        for yields, role, suffix, fluctuates in groups:
            per_bin = _mc_parameters(yields, region.name, role, suffix) if fluctuates else []
            parameters |= dict.fromkeys(filter(None, per_bin))
            for y in yields:
                factors = [
                    (norm.parameter, norm.factor)
                    for norm in norms
                    if y.process in norm.processes and region.name in norm.regions
                ] + list(y.factors)
                parameters |= dict.fromkeys(parameter for parameter, _ in factors)
                modifiers: list[Modifier] = [Linear(POI.name)] if role == SIGNAL else []
                modifiers += [factor for _, factor in factors]
                if any(per_bin) and y.variances is not None:
                    modifiers.append(PerBin(tuple(p.name if p else None for p in per_bin)))
                nominal = tuple(y.values.tolist())
                samples.append(Sample(y.process + y.suffix, nominal, tuple(modifiers)))
        observed = None if region.observed is None else tuple(region.observed.tolist())
        channels.append(Channel(region.name, tuple(samples), observed))
    return tuple(channels), tuple(parameters)


def _matching(patterns: Iterable[str], names: Collection[str], kind: str) -> set[str]:
    matched: set[str] = set()
    for pattern in patterns:
        found = {pattern} if pattern in names else {n for n in names if fnmatchcase(n, pattern)}
        if not found:
            raise InputError(f"No {kind} matches {pattern!r}. {nearest(pattern, names)}")
        matched |= found
    return matched


def _factor(name: str, entry: Systematic) -> tuple[Parameter, Factor]:
    if not isinstance(entry.norm, Variation):
        size = Measured(1, entry.norm, entry.distribution, error_on_error=entry.error_on_error)
        return size.constrained(name, rescales=True)
    parameter = Parameter(
        name,
        start=0.0,
        constraint=Constraint.gaussian(0.0, 1.0),
        rescales=True,
        error_on_error=entry.error_on_error,
    )
    return parameter, Norm(name, entry.norm.down, entry.norm.up)


def _mc_parameters(
    yields: Sequence[Yield], region: str, role: str, suffix: str
) -> list[Parameter | None]:
    """Return the factor that some yields share in each bin, where their sum has an error."""
    simulated = [(y.values, y.variances) for y in yields if y.variances is not None]
    if not simulated:
        return []
    totals, variances = np.sum(simulated, axis=0).tolist()
    parameters: list[Parameter | None] = []
    for index, (total, variance) in enumerate(zip(totals, variances, strict=True)):
        if not variance:
            parameters.append(None)
            continue
        place = f"{region}[{index}]" if len(totals) > 1 else region
        if abs(total) < 1e-9 * variance**0.5:
            raise InputError(
                f"The {role} in {place} is 0 ± {variance**0.5:.3g}, and no factor on 0 can carry "
                "that error. Merge the bin with a neighbour."
            )
        parameters.append(
            Parameter(
                f"MC statistics ({role}{suffix}) in {place}",
                lower=0.0,
                constraint=Constraint.gaussian(1.0, variance**0.5 / abs(total)),
                group=f"MC statistics ({role})",
            )
        )
    return parameters
