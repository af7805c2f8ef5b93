"""Sum the signal regions of any model into one count."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hepstatlim.model.binned import Model
from hepstatlim.model.counting import Counting
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.effects import parameters_of, summands, total_and_shifts
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured
from hepstatlim.model.modifiers import (
    Form,
    Linear,
    Modifier,
    Noise,
    Norm,
    Shape,
    parameters_in,
    renamed,
)
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample

MERGED = "merged"


def merged(model: Model) -> Model:
    """Return a model with one bin in place of all but the control regions.

    Named uncertainties act on each sample as before. Private ones of one kind, such as the errors
    of the channels' backgrounds, add in quadrature to one uncertainty of the sum.
    """
    if isinstance(model, Counting):
        return model.merged()
    control = [c for c in model.channels if c.name in model.defaults.get("control", ())]
    summed = [c for c in model.channels if c not in control]
    if sum(channel.size for channel in summed) < 2:
        return model
    # Signal samples of different names stay apart: they may be those of two simulated masses.
    parts: dict[tuple[bool, str], list[Sample]] = defaultdict(list)
    for channel in summed:
        for sample in channel.samples:
            key = (True, sample.name) if model.is_signal(sample) else (False, "background")
            parts[key] += summands(sample)
    in_control = set(parameters_of(sample for c in control for sample in c.samples))
    reach = Counter(name for part in parts.values() for name in set(parameters_of(part)))
    for p in model.nuisances:
        if p.constraint is None and p.name in reach and p.name not in in_control:
            raise InputError(
                f"One count cannot measure both the signal and the free parameter {p.name!r}. "
                "Leave the channels unmerged, or mark a control region that measures it."
            )
    private = [p for p in model.nuisances if p.group and reach[p.name] == 1]
    private = [p for p in private if p.name not in in_control and not p.error_on_error]
    samples: list[Sample] = []
    parameters = list(model.parameters)
    for (_, name), part in parts.items():
        pooled, new = _pooled(model, part, private)
        samples += _added(name, pooled)
        parameters += new
    samples, noise = _with_one_noise(model, samples)
    parameters += noise
    samples = [s._replace(name=f"{s.name} {i}") for i, s in enumerate(samples)]
    counts = [n for channel in summed for n in channel.observed or (math.nan,)]
    observed = None if math.isnan(total := math.fsum(counts)) else (total,)
    channels = (Channel(MERGED, tuple(samples), observed), *control)
    used = {model.poi, *parameters_of(sample for c in channels for sample in c.samples)}
    kept = tuple(p for p in parameters if p.name in used)
    groups = {name: tuple(n for n in own if n in used) for name, own in model.groups.items()}
    return Model(channels, kept, model.poi, model.unit, model.defaults, model.conventions, groups)


def _pooled(
    model: Model, samples: list[Sample], private: Sequence[Parameter]
) -> tuple[list[Sample], list[Parameter]]:
    """Replace the private uncertainties of each kind by one factor on all the samples."""
    total, shifts = total_and_shifts(model, samples)
    uses: dict[str, list[Modifier]] = defaultdict(list)
    for sample in samples:
        for modifier in sample.modifiers:
            for name in parameters_in(modifier):
                uses[name].append(modifier)
    pools: dict[tuple[str, str, bool], list[Parameter]] = defaultdict(list)
    for p in private if total > 0 else ():
        if shifts.get(p.name) and (kind := _distribution(p, uses[p.name])):
            pools[p.group, kind, p.rescales].append(p)
    parameters, factors = [], []
    replaced: dict[str, float] = {}
    for (group, kind, rescales), members in pools.items():
        if len(members) > 1:
            error = math.hypot(*(shifts[p.name] for p in members))
            name = f"{members[0].name} and {len(members) - 1} more"
            parameter, factor = Measured(total, error, kind).constrained(name, rescales=rescales)
            parameters.append(parameter._replace(group=group))
            factors.append(factor)
            replaced |= {p.name: p.nominal for p in members}

    def without_members(sample: Sample) -> Sample:
        gone = tuple(m for m in sample.modifiers if replaced.keys() & parameters_in(m))
        kept = [m for m in sample.modifiers if m not in gone]
        scale = float(Sample("", (1.0,), gone).yields(replaced)[0])
        return sample._replace(modifiers=(*kept, *factors)).scaled(scale)

    return list(map(without_members, samples)), parameters


def _with_one_noise(model: Model, samples: list[Sample]) -> tuple[list[Sample], list[Parameter]]:
    """Give all `Noise` one parameter, under which its errors add in quadrature."""
    noises = (m for sample in samples for m in sample.modifiers if isinstance(m, Noise))
    names = {name for m in noises for name in parameters_in(m)}
    members = [p for p in model.parameters if p.name in names]
    if len(members) < 2:
        return samples, []
    for p in members:
        if p.nominal or (p.constraint, p.fixed) != (members[0].constraint, members[0].fixed):
            raise InputError(
                f"{p.name!r} is fixed or moved unlike the MC statistics of other bins, so they "
                "cannot be summed. Merge the model first."
            )
    common = members[0]._replace(name=f"{members[0].name} and {len(members) - 1} more")
    new = dict.fromkeys(names, common.name)

    def pooled(m: Modifier) -> Modifier:
        return renamed(m, new) if isinstance(m, Noise) else m

    return [s._replace(modifiers=tuple(map(pooled, s.modifiers))) for s in samples], [common]


def _distribution(p: Parameter, uses: Sequence[Modifier]) -> str | None:
    """Return the distribution of `Measured` that a parameter's factors have, if there is one."""
    kind = p.constraint.kind if p.constraint else None
    if all(isinstance(m, Linear) for m in uses):
        return "gaussian" if kind == GAUSSIAN else "gamma" if kind == POISSON else None
    if all(isinstance(m, Norm) and m.interpolation == "exponential" for m in uses):
        return "lognormal"
    return None


def _added(name: str, samples: list[Sample]) -> Iterator[Sample]:
    """Add up the samples that have the same factors."""
    totals: dict[tuple[Modifier, ...], float] = defaultdict(float)
    for sample in samples:
        if any(isinstance(m, Shape | Noise | Form) for m in sample.modifiers):
            yield sample._replace(name=name)
        else:
            totals[sample.modifiers] += sample.nominal[0]
    for modifiers, total in totals.items():
        yield Sample(name, (total,), modifiers)
