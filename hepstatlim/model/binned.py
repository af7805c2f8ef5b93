"""The one binned model, of which every other is a special case."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import finite
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Linear, Modifier, Norm, PerBin
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.model.selecting import Names, held, matching, recentred
from hepstatlim.model.sharing import by_kind
from hepstatlim.model.validation import check_structure, check_totals

COUNTS = "counts"

_DERIVED = ("sample_yields", "signal_yields", "background_yields", "_rescaling", "background_fits")


class Input(NamedTuple):
    """A measured number that a result depends on."""

    value: float
    variance: float
    component: str
    """The part of a limit's error that it counts towards."""
    lower: float = -np.inf
    upper: float = np.inf


def width_input(parameter: str) -> str:
    """Return the name of the input that is a constraint's width."""
    return f"error on {parameter}"


@dataclass(frozen=True, repr=False)
class Model:
    """Poisson counts in the bins of some channels, and the constraints on their parameters."""

    channels: tuple[Channel, ...]
    parameters: tuple[Parameter, ...]
    poi: str = "mu"
    """The signal strength: a plain `Linear` factor on every signal sample."""
    unit: str | None = None
    """The unit of the signal strength where that is a cross section."""
    defaults: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Options that apply to this model unless the caller gives others."""
    conventions: Mapping[str, str] = field(default_factory=dict, hash=False)
    """How the reader settled what the file leaves unsaid."""
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """Named sets of parameters, for `fixed`."""
    background_fits: ClassVar[tuple[Mapping[str, float], ...]] = ()
    """The minima without signal, where they are known already. No changed copy keeps them."""

    def __post_init__(self) -> None:
        """Refuse a model that no fit could make sense of."""
        check_structure(self.channels, self.parameters, self.poi)
        check_totals(self.channels, self.signal_yields, self.background_yields)

    def __repr__(self) -> str:
        """Give the model's size."""
        return (
            f"<Model: {len(self.channels)} channels, {len(self.bin_names)} bins, "
            f"{len(self.parameters)} parameters, signal strength {self.poi!r}>"
        )

    @cached_property
    def bin_names(self) -> list[str]:
        """The names of all bins, channel by channel."""
        return [name for channel in self.channels for name in channel.bin_names]

    @property
    def count_inputs(self) -> list[str]:
        """The name that each bin's observed count has as an input."""
        return [f"count in {name}" for name in self.bin_names]

    @property
    def blind(self) -> bool:
        """Whether the data of some channel are hidden."""
        return any(channel.observed is None for channel in self.channels)

    @property
    def counts(self) -> Floats:
        """The observed count in every bin."""
        if self.blind:
            raise InputError(
                "The signal regions are blind, and this result needs their data. "
                "To unblind an analysis file, set blind = false under [analysis]."
            )
        return np.array([n for channel in self.channels for n in channel.observed or ()], float)

    @property
    def nuisances(self) -> list[Parameter]:
        """The parameters that a fit moves, less the signal strength."""
        return [p for p in self.parameters if not p.fixed and p.name != self.poi]

    def is_signal(self, sample: Sample) -> bool:
        """Whether the signal strength multiplies a sample."""
        return Linear(self.poi) in by_kind(sample.modifiers).others

    @cached_property
    def sample_yields(self) -> list[list[Floats]]:
        """The nominal yields of each sample of each channel, for a signal strength of 1."""
        values = {p.name: p.nominal for p in self.parameters} | {self.poi: 1.0}
        moved = {name for name, value in values.items() if value}
        ones = {name for name, value in values.items() if value == 1}

        def is_one(m: Modifier) -> bool:
            if type(m) is PerBin:
                return ones.issuperset(m.parameters)
            return type(m) is Linear and m.offset + m.slope * values[m.parameter] == 1

        def yields(sample: Sample) -> Floats:
            kinds = by_kind(sample.modifiers)
            if kinds.pulled.isdisjoint(moved) and all(map(is_one, kinds.others)):
                return np.array(sample.nominal, float)  # the usual case, and ten times as fast
            return sample.yields(values)

        return [list(map(yields, channel.samples)) for channel in self.channels]

    @cached_property
    def signal_yields(self) -> Floats:
        """The nominal signal in every bin, for a signal strength of 1."""
        return self._nominal_yields(signal=True)

    @cached_property
    def background_yields(self) -> Floats:
        """The nominal background in every bin."""
        return self._nominal_yields(signal=False)

    @property
    def has_signal(self) -> bool:
        """Whether the signal strength changes any yield."""
        return bool(self.signal_yields.any())

    @property
    def signal_shares(self) -> list[float]:
        """The fraction of the signal in each count."""
        signal = np.maximum(self.signal_yields, 0.0)
        return (signal / (signal.sum() or 1.0)).tolist()

    def _nominal_yields(self, *, signal: bool) -> Floats:
        totals = []
        for channel, parts in zip(self.channels, self.sample_yields, strict=True):
            chosen = (self.is_signal(sample) == signal for sample in channel.samples)
            totals.append(sum(compress(parts, chosen), np.zeros(channel.size)))
        return np.concatenate(totals)

    def inputs(self, fitted: Mapping[str, float] = {}) -> dict[str, Input]:
        """Return every count, auxiliary measurement and uncertain width, by name.

        A variance is that at the input's expectation in ``fitted``, or else at its value. An input
        that rescales is a move from this model in standard deviations, and a width is a ratio to
        this model's.
        """
        inputs = {
            name: Input(count, max(fitted.get(name, count), 0.0), COUNTS, lower=0.0)
            for name, count in zip(self.count_inputs, self.counts.tolist(), strict=True)
        }
        for p in self.nuisances:
            if p.constraint is None:
                continue
            component = (p.group or p.name) + " (measured)" * (COUNTS in (p.group, p.name))
            if p.rescales:
                inputs[p.name] = Input(0.0, 1.0, component)
            else:
                centre = p.constraint.centre
                variance = p.constraint._replace(centre=fitted.get(p.name, centre)).variance
                inputs[p.name] = Input(centre, variance, component, *p.constraint.support)
            if p.error_on_error:
                width = Input(1.0, p.error_on_error**2, width_input(component), lower=0.01)
                inputs[width_input(p.name)] = width
        return inputs

    def with_inputs(self, values: Mapping[str, float]) -> Self:
        """Return a copy in which the named inputs have other values."""
        known = self.inputs()
        for name in values.keys() - known.keys():
            raise InputError(f"The model has no input {name!r}. {nearest(name, known)}")
        moves = {p.name: values[p.name] for p in self.parameters if p.rescales and p.name in values}

        def rescaled(sample: Sample) -> Sample:
            for name, width in self.relative_widths(sample) if moves else ():
                if name in moves:
                    sample = sample.scaled(1 + width * moves[name])
            return sample

        def remeasured(p: Parameter) -> Parameter:
            if p.constraint is None:
                return p
            centre = p.constraint.centre if p.rescales else values.get(p.name, p.constraint.centre)
            weight = p.constraint.weight / values.get(width_input(p.name), 1.0) ** 2
            return p._replace(constraint=p.constraint._replace(centre=centre, weight=weight))

        counts = [values.get(name, known[name].value) for name in self.count_inputs]
        return self._changed(
            channels=tuple(
                c._replace(samples=tuple(map(rescaled, c.samples))) for c in self.channels
            ),
            parameters=tuple(map(remeasured, self.parameters)),
        ).with_counts(counts)

    def relative_widths(self, sample: Sample) -> Iterator[tuple[str, float]]:
        """Yield each rescaling input of a sample, with its effect per standard deviation."""
        for m in sample.modifiers if self._rescaling else ():
            if isinstance(m, Linear | Norm) and m.parameter in self._rescaling:
                yield m.parameter, m.relative_width(*self._rescaling[m.parameter])

    @cached_property
    def _rescaling(self) -> dict[str, tuple[float, float]]:
        return {
            p.name: (p.constraint.centre, p.constraint.variance**0.5)
            for p in self.nuisances
            if p.rescales and p.constraint
        }

    def with_counts(self, counts: Sequence[float]) -> Self:
        """Return a copy with another count in every bin."""
        left = iter(counts)
        return self._changed(
            channels=tuple(
                c._replace(observed=tuple(float(next(left)) for _ in range(c.size)))
                for c in self.channels
            )
        )

    def blinded(self, control: Collection[str] = ()) -> Self:
        """Return a copy without the data of any channel but the control regions."""
        names = [channel.name for channel in self.channels]
        for name in set(control) - set(names):
            raise InputError(f"control: the model has no channel {name!r}. {nearest(name, names)}")
        return self._changed(
            channels=tuple(
                c if c.name in control else c._replace(observed=None) for c in self.channels
            )
        )

    def fixed(self, names: Names | Mapping[str, float], at: Mapping[str, float] = {}) -> Self:
        """Return a copy in which no fit moves some parameters.

        ``names`` holds parameters, groups or patterns such as ``"CMS_*"``; ``"constrained"`` is
        the group of all that have a constraint. Each is held at the value that ``names`` maps it
        to, else at that in ``at`` (such as a fit's ``values``), else at its nominal value.
        """
        return self._changed(parameters=held(self.parameters, self.poi, self.groups, names, at))

    def injected(self, mu: float, at: Mapping[str, float] = {}) -> Self:
        """Return a copy whose counts are the prediction for a signal strength, with no scatter.

        The other parameters are nominal, or as in ``at``. Those named there also become the
        centres of their constraints.
        """
        parameters = recentred(self.parameters, at)
        values = {p.name: p.nominal for p in parameters} | dict(at)
        values[self.poi] = finite(mu, "inject")
        counts = np.concatenate([sum(channel.yields(values)) for channel in self.channels])
        if not counts.min() >= 0:
            raise InputError(
                f"inject: a signal strength of {mu:g} leaves bin {self.bin_names[counts.argmin()]} "
                f"with {counts.min():.3g} events. Choose one nearer to 0."
            )
        return self._changed(parameters=parameters).with_counts(counts.tolist())

    def masked(self, channels: Names) -> Self:
        """Return a copy without some channels, or the parameters that only those use."""
        names = [channel.name for channel in self.channels]
        dropped = set(matching(channels, names, {}, "mask: the model has no channel"))
        kept = tuple(channel for channel in self.channels if channel.name not in dropped)
        if not kept:
            raise InputError("mask names every channel. Leave at least one.")
        used = {name for c in kept for sample in c.samples for name in sample.parameters}
        defaults = dict(self.defaults)
        if "control" in defaults:
            defaults["control"] = tuple(c for c in defaults["control"] if c not in dropped)
        parameters = tuple(p for p in self.parameters if p.name in used)
        masked = self._changed(channels=kept, parameters=parameters, defaults=defaults)
        vars(masked).pop("bin_names", None)
        return masked

    def knowing(self, background_fits: tuple[Mapping[str, float], ...]) -> Self:
        """Return a copy whose fits without signal can start from these minima."""
        same = copy.copy(self)
        vars(same)["background_fits"] = background_fits
        return same

    def _changed(self, **fields: object) -> Self:
        """Copy without the constructor, so that a subclass keeps its type."""
        changed = copy.copy(self)
        for cached in _DERIVED:
            vars(changed).pop(cached, None)
        vars(changed).update(fields)
        return changed
