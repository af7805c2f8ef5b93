"""Lay a model out as the flat arrays that the kernels read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from hepstatlim.fit.kernels.arrays import UNCONSTRAINED, Indices, Tables
from hepstatlim.fit.runs import factor_tables, shift_tables
from hepstatlim.model import interpolation
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.formulas import Formula, Step
from hepstatlim.model.modifiers import Linear, Modifier, Noise, PerBin
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Sample
from hepstatlim.model.sharing import by_kind


def rescaling_parameter(name: str) -> str:
    """Return the name of the fixed parameter that stands for a rescaling input."""
    return f"\0{name}"


def flatten(model: Model) -> tuple[list[Parameter], Tables]:
    """Return the parameters in the kernels' order, and the tables.

    Each rescaling input becomes one more parameter, fixed at 0, so that the gradient and the
    Hessian hold the derivatives in that input too.
    """
    stand_ins = _StandIns()
    placed = list(_placed_samples(model, stand_ins))
    local_bin = _local_parameters(placed, stand_ins)
    placed = list(_split_shared(placed, local_bin))
    by_name = {p.name: p for p in model.parameters}
    parameters = [p for p in model.parameters if p.name not in local_bin]
    parameters += [
        Parameter(rescaling_parameter(p.name), 0.0, fixed=True)
        for p in model.nuisances
        if p.rescales
    ]
    parameters += stand_ins.parameters
    parameters += [by_name[name] for name in sorted(local_bin, key=local_bin.__getitem__)]
    index = {p.name: i for i, p in enumerate(parameters)}

    samples = [sample for _, sample in placed]
    per_bin = [[m.parameters for m in _others(s) if type(m) is PerBin] for s in samples]
    locals_ = [
        [index[name] for names in lists if (name := names[i]) is not None]
        for sample, lists in zip(samples, per_bin, strict=True)
        for i in range(len(sample.nominal))
    ]
    cell_start = _starts(len(s.nominal) for s in samples)
    nominal = np.fromiter(chain.from_iterable(s.nominal for s in samples), float)
    factor_runs, factors, factor_table = factor_tables(samples, index)
    shifts = shift_tables(samples, index, cell_start, nominal)
    noise, noise_error = _noise_tables(samples, index)
    steps = [(kind, *map(index.get, names)) for kind, *names in stand_ins.steps]

    kinked: Flags = np.zeros(len(parameters), bool)
    kinked[shifts.runs[shifts.runs[:, 1] == interpolation.KINKED, 0]] = True
    kinked[factors[0, (factors[1] == interpolation.EXPONENTIAL) & (factor_table[:, 1] != 0)]] = True
    return parameters, Tables(
        cell_start=cell_start,
        cell_bin=_indices(first + i for first, s in placed for i in range(len(s.nominal))),
        cell_sample=np.repeat(_indices(range(len(samples))), np.diff(cell_start)),
        nominal=nominal,
        reach=abs(nominal) + shifts.largest,
        factor_runs=factor_runs,
        factors=factors,
        factor_table=factor_table,
        shift_runs=shifts.runs,
        shift_steepness=shifts.steepness,
        shift_cell=shifts.cell,
        odd=shifts.odd,
        even=shifts.even,
        local_start=_starts(map(len, locals_)),
        local_parameter=_indices(chain(*locals_)),
        block_start=_starts(np.bincount(_indices(local_bin.values()), None, len(model.bin_names))),
        constraint_kind=_indices(
            p.constraint.kind if p.constraint else UNCONSTRAINED for p in parameters
        ),
        constraint_weight=np.array(
            [p.constraint.weight if p.constraint else 0.0 for p in parameters]
        ),
        kinked=kinked,
        constraint_skew=np.array([p.skew for p in parameters], float),
        form=_indices(interpolation.FORMS[s.form] for s in samples),
        floored=np.repeat([c.noisy for c in model.channels], [c.size for c in model.channels]),
        noise=noise,
        noise_error=noise_error,
        steps=np.array(steps, np.uint32).reshape(-1, 4),
    )


class _StandIns:
    """A fixed parameter for each distinct number and step of the formulas."""

    def __init__(self) -> None:
        self.parameters: list[Parameter] = []
        self.steps: list[tuple[int, str, str, str]] = []
        self._names: dict[object, str] = {}

    def factor(self, formula: Formula) -> Linear:
        """Return a formula as the plain factor of its last node."""
        names: list[str] = []
        for node in formula.nodes:
            if isinstance(node, str):
                names.append(node)
                continue
            step = isinstance(node, Step) and (node[0], names[node.first], names[node.second])
            if (key := step or node) not in self._names:
                name = self._names[key] = f"\0\0{len(self._names)}"
                start = 0.0 if isinstance(node, Step) else node
                self.parameters.append(Parameter(name, start, fixed=True))
                self.steps += [(*step, name)] if step else []
            names.append(self._names[key])
        return Linear(names[-1])


def _placed_samples(model: Model, stand_ins: _StandIns) -> Iterator[tuple[int, Sample]]:
    """Yield each sample with its first bin, and with factors for formulas and rescaling inputs."""
    first = 0
    for channel in model.channels:
        for sample in channel.samples:
            if Formula in map(type, _others(sample)):
                plain = (stand_ins.factor(m) if type(m) is Formula else m for m in sample.modifiers)
                sample = sample._replace(modifiers=tuple(plain))
            widths = model.relative_widths(sample)
            extra = tuple(Linear(rescaling_parameter(name), 1.0, width) for name, width in widths)
            yield first, sample._replace(modifiers=sample.modifiers + extra) if extra else sample
        first += channel.size


def _local_parameters(placed: list[tuple[int, Sample]], stand_ins: _StandIns) -> dict[str, int]:
    """Return the bin of each parameter that is nothing but a per-bin factor or noise in one bin."""
    shared = {m.parameter for _, s in placed for m in _others(s) if type(m) is Linear}
    shared.update(*(by_kind(s.modifiers).pulled for _, s in placed))
    shared.update(name for step in stand_ins.steps for name in step[1:3])
    rows = [
        (first, m.parameters)
        for first, s in placed
        for m in _others(s)
        if type(m) is PerBin or type(m) is Noise
    ]
    uses = dict.fromkeys((n, first + i) for first, row in rows for i, n in enumerate(row) if n)
    bins = Counter(name for name, _ in uses)
    return {name: at for name, at in uses if bins[name] == 1 and name not in shared}


def _split_shared(
    placed: list[tuple[int, Sample]], local_bin: dict[str, int]
) -> Iterator[tuple[int, Sample]]:
    """Cut a sample into single bins where one of its per-bin factors is shared between bins."""
    for first, sample in placed:
        names = (n for m in _others(sample) if type(m) is PerBin for n in m.parameters if n)
        if all(name in local_bin for name in names):
            yield first, sample
            continue
        if sample.keeps_area:
            raise InputError(
                f"Sample {sample.name!r} keeps its area, so it cannot share a per-bin factor "
                "between bins. Give each bin a parameter of its own."
            )
        for i in range(len(sample.nominal)):
            single = sample.in_bin(i)
            modifiers = (
                PerBin((m.parameter,)) if type(m) is Linear and m.parameter in local_bin else m
                for m in single.modifiers
            )
            yield first + i, single._replace(modifiers=tuple(modifiers))


def _noise_tables(samples: list[Sample], index: dict[str, int]) -> tuple[Indices, Floats]:
    """Return the parameter, cell and sample of every entry of noise, and its error."""
    starts = _starts(len(s.nominal) for s in samples).tolist()
    entries = sorted(
        (index[name], starts[s] + i, s, m.errors[i])
        for s, sample in enumerate(samples)
        for m in _others(sample)
        if type(m) is Noise
        for i, name in enumerate(m.parameters)
        if name
    )
    table = np.array(entries, float).reshape(-1, 4)
    return table[:, :3].astype(np.uint32, order="C"), table[:, 3].copy()


def _others(sample: Sample) -> tuple[Modifier, ...]:
    return by_kind(sample.modifiers).others


def _indices(values: Iterable[int]) -> Indices:
    return np.fromiter(values, np.uint32)


def _starts(sizes: Iterable[int]) -> Indices:
    return np.cumsum(_indices(chain([0], sizes)), dtype=np.uint32)
