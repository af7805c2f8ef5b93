"""Write the parameters that belong to single bins, as staterror, shapesys and shapefactor."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hepstatlim.io.conversion import Ledger
from hepstatlim.io.json_entries import Json
from hepstatlim.io.pyhf_settings import Settings, modifier, width
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.modifiers import Noise, PerBin, Shape
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample

Row = tuple[str | None, ...]

_UNUSED = Parameter("", 1.0, 0.0, 10.0, fixed=True)
# pyhf's Poisson term is NaN at a factor of 0.
_SMALLEST = 1e-10


class PerBinWriter:
    """Writes one channel at a time."""

    def __init__(
        self, parameters: Mapping[str, Parameter], settings: Settings, ledger: Ledger
    ) -> None:
        self._parameters, self._settings, self._ledger = parameters, settings, ledger
        self._free: dict[Row, str] = {}
        self._written: set[str] = set()

    def modifiers(self, channel: Channel) -> dict[str, list[Json]]:
        """Return the modifiers of each sample."""
        carriers: dict[Row, list[Sample]] = defaultdict(list)
        for sample in channel.samples:
            for m in sample.modifiers:
                if isinstance(m, PerBin) and any(m.parameters):
                    carriers[m.parameters].append(sample)
        written: dict[str, list[Json]] = defaultdict(list)
        for row, samples in carriers.items():
            for sample, made in zip(samples, self._row(row, samples), strict=True):
                written[sample.name].append(made)
        name = ""
        for sample in channel.samples:
            rows = [m for m in sample.modifiers if isinstance(m, Noise)]
            if rows:
                name = name or self._settings.fresh(f"staterror_{channel.name}")
                self._ledger.lose(
                    "MC statistics that add to the yields became one staterror in each bin, a "
                    "factor of fixed relative width",
                    channel.name,
                )
                errors = [np.multiply(m.errors, list(map(bool, m.parameters))) for m in rows]
                data = np.linalg.norm(errors, axis=0).tolist()
                written[sample.name].append(modifier("staterror", name, data))
        return written

    def _row(self, row: Row, samples: Sequence[Sample]) -> list[Json]:
        if row in self._free:
            return [modifier("shapefactor", self._free[row])] * len(samples)
        own = [self._parameters[name] if name else _UNUSED for name in row]
        name = self._name(own)
        for p in (p for p in own if not p.fixed):
            if p.name in self._written:
                self._ledger.lose("A factor of several bins became one for each of them", p.name)
            self._written.add(p.name)
        if not any(p.constraint for p in own):
            self._free[row] = name
            self._settings.enter(name, [_pinned(p) if p.fixed else p for p in own])
            return [modifier("shapefactor", name)] * len(samples)
        return self._constrained(name, own, samples)

    def _name(self, own: Sequence[Parameter]) -> str:
        first = next(p.name for p in own if p.name)
        stem = re.sub(r"\[\d+\]$|_bin_\d+$", "", first)
        name = self._settings.fresh(stem)
        if any(p.name not in ("", f"{name}[{i}]") for i, p in enumerate(own)):
            self._ledger.note("The parameters of single bins are now the entries of", name)
        return name

    def _constrained(
        self, name: str, own: list[Parameter], samples: Sequence[Sample]
    ) -> list[Json]:
        kinds = {p.constraint.kind for p in own if p.constraint and not p.fixed}
        poisson = kinds == {POISSON} and len(samples) == 1
        yields = np.array([sample.nominal for sample in samples])
        total = yields.sum(axis=0)
        shapes = [m for sample in samples for m in sample.modifiers if isinstance(m, Shape)]
        templates = np.vstack([yields, *(side for m in shapes for side in (m.down, m.up))])
        relative, centres = np.zeros(len(own)), np.ones(len(own))
        for i, p in enumerate(own):
            if p.fixed:
                continue
            if total[i] <= 0 or not p.constraint:
                if templates[:, i].any():
                    reason = "a constraint" if total[i] > 0 else "a positive yield"
                    self._ledger.lose(f"A bin's factor without {reason} is fixed", p.name)
                own[i] = p._replace(fixed=True)
                continue
            centres[i] = p.constraint.centre
            relative[i] = p.constraint.weight**-0.5 if poisson else width(p)
            own[i] = p._replace(lower=max(p.lower, min(_SMALLEST, p.start))) if poisson else p
            if p.skew or not (poisson or p.constraint.kind == GAUSSIAN):
                self._ledger.lose(
                    "A bin's constraint became a Gaussian, as that of a staterror must be", p.name
                )
        events = np.where(relative > 0, relative, 1.0) ** -2 if poisson else 1.0
        moved = {"auxdata": (centres * events).tolist()} if (centres != 1).any() else {}
        self._settings.enter(name, own, **moved)
        # The samples' errors must add in quadrature to that of their sum.
        sizes = abs(yields).sum(axis=0)
        errors = relative * total * np.sqrt(abs(yields) / np.where(sizes > 0, sizes, 1.0))
        kind = "shapesys" if poisson else "staterror"
        return [modifier(kind, name, abs(each).tolist()) for each in errors]


def _pinned(p: Parameter) -> Parameter:
    """Hold one bin by its bounds, as pyhf fixes all or none. Its minimiser needs them to differ."""
    return p._replace(lower=p.start, upper=p.start + 1e-9 * max(abs(p.start), 1.0))
