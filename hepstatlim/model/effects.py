"""How far each uncertainty moves a yield, to first order and as it was quoted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hepstatlim.model.binned import Model
from hepstatlim.model.modifiers import Norm, PerBin
from hepstatlim.model.samples import Sample


def parameters_of(samples: Iterable[Sample]) -> Iterator[str]:
    """Yield the name of each parameter that some samples use."""
    for sample in samples:
        for m in sample.modifiers:
            yield from filter(None, m.parameters) if isinstance(m, PerBin) else (m.parameter,)


def total_and_shifts(model: Model, samples: Iterable[Sample]) -> tuple[float, dict[str, float]]:
    """Return the summed yield at mu = 1, and its shift for one sigma of each constraint."""
    nominal = {p.name: p.nominal for p in model.parameters} | {model.poi: 1.0}
    sigmas = {p.name: p.constraint.variance**0.5 for p in model.nuisances if p.constraint}
    total, shifts = 0.0, defaultdict[str, float](float)
    for whole in samples:
        for sample in map(whole.in_bin, range(len(whole.nominal))):
            values = {name: nominal[name] for name in parameters_of([sample])}
            total += (events := float(sample.yields(values)[0]))
            for m in sample.modifiers:
                assert not isinstance(m, PerBin)
                if not (sigma := sigmas.get(name := m.parameter)):
                    continue
                if isinstance(m, Norm):
                    shifts[name] += events * sigma * m.relative_width(values[name], sigma)
                    continue
                # The other modifiers of this parameter stay put, since each has its own turn.
                alone = m._replace(parameter="")
                split = sample._replace(
                    modifiers=tuple(alone if other is m else other for other in sample.modifiers)
                )
                up, down = (split.yields(values | {"": values[name] + s}) for s in (sigma, -sigma))
                shifts[name] += float(up[0] - down[0]) / 2
    return total, dict(shifts)
