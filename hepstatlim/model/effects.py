"""How far each uncertainty moves a yield, to first order and as it was quoted."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from hepstatlim.model.binned import Model
from hepstatlim.model.modifiers import Form, Modifier, Noise, Norm, Shape, parameters_in, renamed
from hepstatlim.model.samples import Sample


def parameters_of(samples: Iterable[Sample]) -> Iterator[str]:
    """Yield the name of each parameter that some samples use."""
    for sample in samples:
        yield from sample.parameters


def summands(sample: Sample) -> Iterator[Sample]:
    """Yield samples of one bin that add up to a sample's total."""
    if sample.keeps_area:  # its shifts cancel in the sum
        nominal = sample.template(np.zeros(len(sample.nominal)))
        factors = tuple(m for m in sample.modifiers if not isinstance(m, Form | Shape))
        sample = Sample(sample.name, tuple(nominal.tolist()), factors)
    return map(sample.in_bin, range(len(sample.nominal)))


def total_and_shifts(model: Model, samples: Iterable[Sample]) -> tuple[float, dict[str, float]]:
    """Return the summed yield at mu = 1, and its shift for one sigma of each constraint."""
    nominal = {p.name: p.nominal for p in model.parameters} | {model.poi: 1.0}
    sigmas = {p.name: p.constraint.variance**0.5 for p in model.nuisances if p.constraint}
    total, shifts = 0.0, defaultdict[str, float](float)
    for sample in (part for whole in samples for part in summands(whole)):
        values = {name: nominal[name] for name in sample.parameters}
        total += (events := float(sample.yields(values)[0]))
        for m in sample.modifiers:
            for name in dict.fromkeys(parameters_in(m)):
                if not (sigma := sigmas.get(name)):
                    continue
                if isinstance(m, Norm):
                    shifts[name] += events * sigma * m.relative_width(values[name], sigma)
                elif isinstance(m, Noise):
                    error = sigma * m.errors[0] * sample.scale(values)[0]
                    shifts[name] = math.hypot(shifts[name], error)
                else:
                    shifts[name] += _shift(sample, m, name, sigma, values)
    return total, dict(shifts)


def _shift(
    sample: Sample, modifier: Modifier, name: str, sigma: float, values: Mapping[str, float]
) -> float:
    """Return the shift through one modifier. The parameter's others have their own turn."""
    alone = renamed(modifier, {other: other for other in values} | {name: ""})
    split = sample._replace(
        modifiers=tuple(alone if m is modifier else m for m in sample.modifiers)
    )
    up, down = (split.yields({**values, "": values[name] + step}) for step in (sigma, -sigma))
    return float(up[0] - down[0]) / 2
