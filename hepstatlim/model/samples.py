"""Samples and channels, the parts that a model is made of."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.formulas import Formula
from hepstatlim.model.interpolation import (
    FLOORED,
    FORMS,
    LOGARITHMIC,
    PLAIN,
    SHAPE_KINDS,
    steep_even_part,
    template_floor,
)
from hepstatlim.model.modifiers import (
    Form,
    Linear,
    Modifier,
    Noise,
    Norm,
    PerBin,
    Shape,
    parameters_in,
)


class Sample(NamedTuple):
    """One process in one channel. Its yields are form(nominal + shifts) times factors."""

    name: str
    nominal: tuple[float, ...]
    modifiers: tuple[Modifier, ...] = ()

    @property
    def form(self) -> str:
        """The kind of its `Form`, or ``"plain"``."""
        first = self.modifiers[0] if self.modifiers else None
        return first.kind if type(first) is Form else "plain"

    def scaled(self, scale: float) -> Self:
        """Return a copy with every yield multiplied."""

        def times(yields: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(scale * value for value in yields)

        def scaled(m: Modifier) -> Modifier:
            if isinstance(m, Shape):
                return m._replace(down=times(m.down), up=times(m.up))
            return m._replace(errors=times(m.errors)) if isinstance(m, Noise) else m

        modifiers = tuple(map(scaled, self.modifiers))
        return self._replace(nominal=times(self.nominal), modifiers=modifiers)

    @property
    def keeps_area(self) -> bool:
        """Whether a shift of one bin moves the others."""
        return FORMS[self.form] > FLOORED

    def in_bin(self, index: int) -> Self:
        """Return one bin as a sample of its own, with per-bin factors as plain factors.

        If the sample `keeps_area`, that holds to first order in the shifts.
        """
        modifiers: list[Modifier] = []
        for m in self.modifiers:
            if isinstance(m, Shape):
                modifiers.append(m._replace(down=(m.down[index],), up=(m.up[index],)))
            elif isinstance(m, Form):
                modifiers.append(Form("floored"))
            elif isinstance(m, Noise):
                modifiers.append(Noise((m.parameters[index],), (m.errors[index],)))
            elif not isinstance(m, PerBin):
                modifiers.append(m)
            elif (name := m.parameters[index]) is not None:
                modifiers.append(Linear(name))
        return self._replace(nominal=(self.nominal[index],), modifiers=tuple(modifiers))

    @property
    def parameters(self) -> list[str]:
        """The name of the parameter behind each of its dependences."""
        return [name for m in self.modifiers for name in parameters_in(m)]

    def yields(self, values: Mapping[str, float]) -> Floats:
        """Return the yield in each bin, without the `Noise` that `Channel.yields` adds.

        Parameters not named leave the nominal yield as it is.
        """
        shifts = np.zeros(len(self.nominal))
        if moved := [m for m in self.modifiers if type(m) is Shape and values.get(m.parameter)]:
            odd, even = self._parts(
                np.array([m.up for m in moved]), np.array([m.down for m in moved])
            )
            pulls = [values[m.parameter] for m in moved]
            shifts = pulls @ odd + list(map(_even_size, moved, pulls)) @ even
        return self.template(shifts) * self.scale(values)

    def scale(self, values: Mapping[str, float]) -> Floats:
        """Return the product of the factors in each bin."""
        scale = np.ones(len(self.nominal))
        for m in self.modifiers:
            if isinstance(m, Norm):
                if value := values.get(m.parameter):
                    scale *= m.at([value])
            elif isinstance(m, Linear):
                if m.parameter in values:
                    scale *= m.offset + m.slope * values[m.parameter]
            elif isinstance(m, PerBin):
                scale *= [values.get(name or "", 1.0) for name in m.parameters]
            elif isinstance(m, Formula) and all(name in values for name in m.parameters):
                scale *= m.at(values)
        return scale

    def template(self, shifts: Floats) -> Floats:
        """Return the template for a sum of `shifts`, whose last axis runs over the bins."""
        nominal, form = np.array(self.nominal), FORMS[self.form]
        if form == PLAIN:
            return nominal + shifts
        floor = template_floor(form, area := nominal.sum())
        if form == LOGARITHMIC:
            contents = np.maximum(nominal, floor) * np.exp(shifts)
        else:
            contents = np.maximum(nominal + shifts, floor)
        return contents if form == FLOORED else area * contents / contents.sum(-1, keepdims=True)

    def shifts(self, shape: Shape, values: list[float]) -> Floats:
        """Return the shift of each bin (columns) at each value of a shape's parameter (rows)."""
        odd, even = self.shift_parts(shape)
        sizes = [_even_size(shape, value) for value in values]
        return np.outer(values, odd) + np.outer(sizes, even)

    def shift_parts(self, shape: Shape) -> tuple[Floats, Floats]:
        """Return the odd and the even part of a shift, which a logarithmic form takes in ln."""
        return self._parts(np.array(shape.up), np.array(shape.down))

    def _parts(self, up: Floats, down: Floats) -> tuple[Floats, Floats]:
        nominal = np.array(self.nominal)
        if self.form == "logarithmic":
            up, down = (log_ratio(varied, nominal) for varied in (up, down))
            return (up - down) / 2, (up + down) / 2
        return (up - down) / 2, (up + down) / 2 - nominal


def _even_size(shape: Shape, value: float) -> float:
    return steep_even_part(SHAPE_KINDS[shape.interpolation], shape.steepness, value)[0]


def log_ratio(varied: Floats, nominal: Floats) -> Floats:
    """Return ln(varied / nominal), and 0 where either is not positive."""
    usable = (varied > 0) & (nominal > 0)
    return np.log(np.where(usable, varied, 1.0)) - np.log(np.where(usable, nominal, 1.0))


class Channel(NamedTuple):
    """A region of the data, with the samples expected in it."""

    name: str
    samples: tuple[Sample, ...]
    observed: tuple[float, ...] | None
    """The count in each bin, or None where the channel is blind."""
    edges: tuple[float, ...] | None = None
    """The edges of the bins, if the input has them."""
    variable: str = ""
    """The label of their axis, which may hold TeX and end in a unit, as in ``$m$ [GeV]``."""

    @property
    def noisy(self) -> bool:
        """Whether some sample has `Noise`."""
        return any(Noise in map(type, sample.modifiers) for sample in self.samples)

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.samples[0].nominal)

    @property
    def bin_names(self) -> list[str]:
        """A name for each bin, such as ``SR[2]``. A single bin has the channel's name."""
        return [self.name] if self.size == 1 else [f"{self.name}[{i}]" for i in range(self.size)]

    def yields(self, values: Mapping[str, float]) -> list[Floats]:
        """Return the yields of each sample, with its share of any `Noise`."""
        yields = [sample.yields(values) for sample in self.samples]
        pools: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)
        for s, sample in enumerate(self.samples):
            for m in (m for m in sample.modifiers if isinstance(m, Noise)):
                errors = sample.scale(values) * m.errors
                for i, name in enumerate(m.parameters):
                    if name and values.get(name):
                        pools[name, i][s] = errors[i]
        for (name, i), pool in pools.items():
            size = math.hypot(*pool.values()) if len(pool) > 1 else sum(pool.values())
            for s, error in pool.items():
                yields[s][i] += values[name] * error**2 / (size or 1.0)
        return yields
