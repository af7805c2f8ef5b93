"""Write the parameters that act on whole samples, as normfactor, lumi, normsys and histosys."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hepstatlim.io.conversion import Ledger
from hepstatlim.io.json_entries import Json
from hepstatlim.io.pyhf_settings import Settings, modifier, width
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.formulas import Formula
from hepstatlim.model.modifiers import Linear, Modifier, Noise, Norm, PerBin, Shape, parameters_in
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

_FORMS = {
    "floored": "A template is no longer kept above 0 as it varies",
    "rescaled": "A template is no longer kept above 0 and rescaled as it varies",
    "logarithmic": "A template now varies linearly, not in its logarithm",
}
_SMALLEST_FACTOR = 1e-3


def with_bin_factors(
    channels: Sequence[Channel], parameters: Mapping[str, Parameter], poi: str
) -> list[Channel]:
    """Return the channels with each measured factor of a single bin as a per-bin one."""
    places = defaultdict(set)
    for channel in channels:
        for m in (m for sample in channel.samples for m in sample.modifiers):
            for name in parameters_in(m):
                alone = channel.size == 1 and type(m) is Linear and m == Linear(name)
                places[name].add(channel.name if alone else None)
    own = {
        name
        for name, found in places.items()
        if len(found) == 1 and None not in found and name.lower() != "lumi" and name != poi
        if parameters[name].constraint and not parameters[name].fixed
    }

    def changed(m: Modifier) -> Modifier:
        return PerBin((m.parameter,)) if isinstance(m, Linear) and m.parameter in own else m

    return [
        c._replace(
            samples=tuple(s._replace(modifiers=tuple(map(changed, s.modifiers))) for s in c.samples)
        )
        for c in channels
    ]


class ScalarWriter:
    """Gives each parameter one type of modifier, and writes the samples."""

    def __init__(
        self,
        channels: Sequence[Channel],
        parameters: Mapping[str, Parameter],
        poi: str,
        settings: Settings,
        ledger: Ledger,
    ) -> None:
        self._parameters, self._settings, self._ledger = parameters, settings, ledger
        self._nominal = {name: p.nominal for name, p in parameters.items()}
        uses: dict[str, list[Modifier]] = defaultdict(list)
        for m in (
            m for channel in channels for sample in channel.samples for m in sample.modifiers
        ):
            for name in () if isinstance(m, PerBin | Noise) else parameters_in(m):
                uses[name].append(m)
        self._names: dict[str, str] = {}
        self._factors: dict[str, str] = {}
        self._standardised: set[str] = set()
        # The format has one lumi, so a parameter of that name has the first claim to it.
        for name in sorted(uses, key=lambda name: (name.lower() != "lumi", -len(uses[name]))):
            self._declare(parameters[name], uses[name])
        self.poi = self._names.get(poi, poi)

    def _declare(self, p: Parameter, uses: list[Modifier]) -> None:
        plain = [type(m) is Linear and m == Linear(p.name) for m in uses]
        gaussian = p.constraint and p.constraint.kind == GAUSSIAN and not p.skew
        interpolated = any(isinstance(m, Norm | Shape) for m in uses)
        name = self._settings.fresh(p.name) if p.name == "lumi" or "/" in p.name else p.name
        more: dict[str, list[float]] = {}
        if p.constraint and all(plain) and gaussian and "lumi" not in self._factors.values():
            name = self._factors[p.name] = "lumi"
            more = {"auxdata": [p.constraint.centre], "sigmas": [width(p)]}
        elif any(plain) and not interpolated and (p.fixed or not p.constraint):
            self._factors[p.name] = "normfactor"
        elif not interpolated and (p.fixed or not p.constraint):
            return  # it is written into the yields
        else:
            if not interpolated and p.constraint:
                p = self._in_sigmas(p, p.constraint)
            if not p.fixed and not (gaussian and p.constraint and p.constraint.weight == 1):
                self._ledger.lose("The constraint became a unit Gaussian", p.name)
            if p.constraint and p.constraint.centre:
                more = {"auxdata": [p.constraint.centre]}
            p = p._replace(constraint=p.constraint or UNIT_GAUSSIAN)
        if name != p.name:
            self._ledger.note("A parameter has a new name", f"{p.name} is {name}")
        self._names[p.name] = name
        self._settings.enter(name, [p], **more)

    def _in_sigmas(self, p: Parameter, constraint: Constraint) -> Parameter:
        self._standardised.add(p.name)
        start, lower, upper = ((x - p.nominal) / width(p) for x in (p.start, p.lower, p.upper))
        unit = Constraint.gaussian((constraint.centre - p.nominal) / width(p), 1.0)
        if (p.nominal, width(p)) != (0, 1):
            self._ledger.note("A parameter is now in standard deviations from nominal", p.name)
        return p._replace(start=start, lower=lower, upper=upper, constraint=unit)

    def sample(self, sample: Sample, channel: str) -> Json:
        """Return a sample, without its per-bin modifiers."""
        place, scale, nominal = f"{channel}/{sample.name}", 1.0, np.array(sample.nominal)
        factors: dict[str, Json] = {}
        norms: dict[str, list[float]] = {}
        shapes: dict[str, list[Any]] = {}
        lines: dict[str, float] = {}
        for m in sample.modifiers:
            if isinstance(m, Shape):
                self._check_shape(m, nominal)
                old = shapes.get(m.parameter, [0.0, 0.0])
                shapes[m.parameter] = [old[0] + (m.down - nominal), old[1] + (m.up - nominal)]
            elif isinstance(m, Norm):
                if m.interpolation != "polynomial":
                    self._lose_interpolation("normsys", m.interpolation, "code 4", m.parameter)
                self._multiply(norms, m.parameter, m.down, m.up)
            elif isinstance(m, Linear) and self._is_factor(m) and m.parameter not in factors:
                factors[m.parameter] = modifier(
                    self._factors[m.parameter], self._names[m.parameter]
                )
            elif isinstance(m, Linear | Formula):
                scale *= self._linearised(m, norms, lines, place)
        # A straight line is a histosys, unless other shifts would have to multiply it.
        for name, slope in lines.items():
            if len(lines) == 1 and not shapes:
                shapes[name] = [-slope * nominal, slope * nominal]
            else:
                self._ledger.lose("A linear factor became a normsys, equal at 1 sigma", name)
                self._multiply(norms, name, 1 - slope, 1 + slope)
        if sample.form != "plain" and (shapes or nominal.min() < 0):
            self._ledger.lose(_FORMS[sample.form], place)
        written = list(factors.values())
        for name, (down, up) in norms.items():
            written.append(modifier("normsys", self._names[name], {"lo": down, "hi": up}))
        for name, shifts in shapes.items():
            low, high = ((scale * (nominal + shift)).tolist() for shift in shifts)
            written.append(
                modifier("histosys", self._names[name], {"lo_data": low, "hi_data": high})
            )
        return {"name": sample.name, "data": (scale * nominal).tolist(), "modifiers": written}

    def _is_factor(self, m: Linear) -> bool:
        return m.parameter in self._factors and m == Linear(m.parameter)

    def _check_shape(self, m: Shape, nominal: np.ndarray) -> None:
        symmetric = np.allclose(np.add(m.down, m.up), 2 * nominal, rtol=1e-12, atol=0)
        if m.interpolation != "smooth" and not symmetric:
            self._lose_interpolation("histosys", m.interpolation, "code 4p", m.parameter)
        elif m.steepness != 1 and not symmetric:
            self._lose_interpolation("histosys", "scaled", "code 4p", m.parameter)

    def _lose_interpolation(self, kind: str, old: str, new: str, name: str) -> None:
        sentence = f"A {kind} with {old} interpolation gets pyhf's {new}, equal at 0 and 1 sigma"
        self._ledger.lose(sentence, name)

    def _multiply(self, norms: dict[str, list[float]], name: str, down: float, up: float) -> None:
        if name in norms:
            self._ledger.lose("Two factors on one sample became one, equal at 1 sigma", name)
        old = norms.get(name, [1.0, 1.0])
        if min(down, up) <= 0:
            self._ledger.lose(f"A factor of 0 or less at 1 sigma became {_SMALLEST_FACTOR}", name)
        down, up = (factor if factor > 0 else _SMALLEST_FACTOR for factor in (down, up))
        norms[name] = [old[0] * down, old[1] * up]

    def _linearised(
        self,
        m: Linear | Formula,
        norms: dict[str, list[float]],
        lines: dict[str, float],
        place: str,
    ) -> float:
        """Enter how a factor follows its constrained parameters, and return its nominal value."""

        def at(name: str = "", value: float = 0.0) -> float:
            values = self._nominal | {name: value}
            return m.at(values) if isinstance(m, Formula) else float(m.at([values[m.parameter]])[0])

        moving = [p for name in parameters_in(m) if not (p := self._parameters[name]).fixed]
        for p in moving:
            step = width(p) if p.name in self._standardised else 1.0
            centre = p.nominal if p.name in self._standardised else 0.0
            pulls = p.name in self._names and p.name not in self._factors
            down, up = (at(p.name, centre + s * step) / (at() or np.nan) for s in (-1, 1))
            if not pulls or centre != p.nominal or not np.isfinite(down + up):
                sentence = "A factor is frozen at its nominal value, and no longer follows"
                self._ledger.lose(sentence, f"{p.name} in {place}")
            elif isinstance(m, Linear) and p.name not in lines:
                lines[p.name] = (up - down) / 2
            else:
                self._ledger.lose("A formula became a normsys, equal at 1 sigma", p.name)
                self._multiply(norms, p.name, down, up)
        return at()
