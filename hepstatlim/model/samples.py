"""Samples and channels, the parts that a model is made of."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.interpolation import SHAPE_KINDS, even_part
from hepstatlim.model.modifiers import Linear, Modifier, PerBin, Shape


class Sample(NamedTuple):
    """One process in one channel. Its yields are (nominal + shifts) times factors."""

    name: str
    nominal: tuple[float, ...]
    modifiers: tuple[Modifier, ...] = ()

    def scaled(self, scale: float) -> Self:
        """Return a copy with every yield multiplied."""

        def times(yields: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(scale * value for value in yields)

        modifiers = tuple(
            m._replace(down=times(m.down), up=times(m.up)) if isinstance(m, Shape) else m
            for m in self.modifiers
        )
        return self._replace(nominal=times(self.nominal), modifiers=modifiers)

    def in_bin(self, index: int) -> Self:
        """Return one bin as a sample of its own, with per-bin factors as plain factors."""
        modifiers: list[Modifier] = []
        for m in self.modifiers:
            if isinstance(m, Shape):
                modifiers.append(m._replace(down=(m.down[index],), up=(m.up[index],)))
            elif not isinstance(m, PerBin):
                modifiers.append(m)
            elif (name := m.parameters[index]) is not None:
                modifiers.append(Linear(name))
        return self._replace(nominal=(self.nominal[index],), modifiers=tuple(modifiers))

    def yields(self, values: Mapping[str, float]) -> NDArray[np.float64]:
        """Return the yield in each bin. Parameters not named leave the nominal yield as it is."""
        template, scale = np.array(self.nominal), np.ones(len(self.nominal))
        for m in self.modifiers:
            if isinstance(m, PerBin):
                scale *= [values.get(name or "", 1.0) for name in m.parameters]
            elif isinstance(m, Linear):
                if m.parameter in values:
                    scale *= m.offset + m.slope * values[m.parameter]
            elif value := values.get(m.parameter):
                if isinstance(m, Shape):
                    template += self.shifts(m, [value])[0]
                else:
                    scale *= m.at([value])
        return template * scale

    def shifts(self, shape: Shape, values: list[float]) -> NDArray[np.float64]:
        """Return the shift of each bin (columns) at each value of a shape's parameter (rows)."""
        up, down = np.array(shape.up), np.array(shape.down)
        even = [even_part(SHAPE_KINDS[shape.interpolation], value)[0] for value in values]
        return np.outer(values, (up - down) / 2) + np.outer(even, (up + down) / 2 - self.nominal)


class Channel(NamedTuple):
    """A region of the data, with the samples expected in it."""

    name: str
    samples: tuple[Sample, ...]
    observed: tuple[float, ...] | None
    """The count in each bin, or None where the channel is blind."""

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.samples[0].nominal)

    @property
    def bin_names(self) -> list[str]:
        """A name for each bin, such as ``SR[2]``. A single bin has the channel's name."""
        return [self.name] if self.size == 1 else [f"{self.name}[{i}]" for i in range(self.size)]
