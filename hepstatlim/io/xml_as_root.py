"""HistFactory XML as ROOT 6.38's hist2workspace reads it, with ROOT's parameter names."""

import re
import warnings
from collections.abc import Iterator

from hepstatlim.io import root_conventions as root
from hepstatlim.io.histfactory_xml import Configuration
from hepstatlim.io.locating import located
from hepstatlim.io.root_functions import factors, reshaped_norm
from hepstatlim.io.xml_files import Element
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError, StatisticsWarning
from hepstatlim.model.modifiers import Linear, Modifier, Norm, PerBin, Shape
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel

_TERMS = {kind: kind for kind in ("Gamma", "LogNormal", "Uniform", "NoConstraint")}
_DEPENDENT = re.compile(r"\s*(\w+)\s*(?:\[([^\]]*)\])?\s*(?:,|$)")
_UNIFORM_SIGMA = 100.0
_MOST_GAMMA_EVENTS = 10.0


def model_of(xml: Configuration) -> Model:
    """Return the model of the chosen measurement."""
    return _Reader(xml).model()


class _Reader:
    """Makes the channels. The first declaration of a parameter is the one that counts."""

    def __init__(self, xml: Configuration) -> None:
        self._xml = xml
        self._parameters: dict[str, Parameter] = {}
        self._conventions = {"read as": "ROOT"}
        self._ignored: list[str] = []
        lumi, relative = xml.measurement.number("Lumi"), xml.measurement.number("LumiRelErr")
        constraint = Constraint.gaussian(lumi, lumi * relative) if relative else None
        self._declare(Parameter("Lumi", lumi, 0.0, 10 * lumi, constraint, fixed=not relative))
        self._functions = {f.word("Name"): self._function(f) for f in xml.top.each("Function")}
        self._terms = {
            name: tag for tag in xml.measurement.each("ConstraintTerm") for name in tag.text.split()
        }
        self._systematics: set[str] = set()

    def model(self) -> Model:
        channels = tuple(map(self._channel, self._xml.channels))
        for tag in self._xml.measurement.each("ParamSetting"):
            for name in tag.text.split():
                self._set(name, tag)
        self._ignored += [f"ConstraintTerm {n}" for n in self._terms if n not in self._systematics]
        if self._ignored:
            self._conventions["ignored, as in ROOT"] = ", ".join(dict.fromkeys(self._ignored))
        used = {name for c in channels for sample in c.samples for name in sample.parameters}
        kept = {n: p for n, p in self._parameters.items() if n in used or p.constraint}
        with located(self._xml.measurement.where):
            poi = root.signal_strength(kept, self._xml.pois[0])
            return Model(channels, tuple(kept.values()), poi, conventions=self._conventions)

    def _declare(self, parameter: Parameter) -> str:
        self._parameters.setdefault(parameter.name, parameter)
        return parameter.name

    def _function(self, tag: Element) -> tuple[str, list[str]]:
        """Declare the dependents, which are name, name[value], name[low,high] or all three."""
        text, names, at = tag.word("Dependents"), [], 0
        while at < len(text):
            try:
                if not (found := _DEPENDENT.match(text, at)):
                    raise ValueError
                name, at = found[1], found.end()
                numbers = [float(number) for number in found[2].split(",")] if found[2] else []
                if len(numbers) == 1:
                    self._declare(Parameter(name, numbers[0], fixed=True))
                elif numbers:
                    start, low, high = [sum(numbers) / 2] * (len(numbers) == 2) + numbers
                    self._declare(Parameter(name, start, low, high, stated_bounds=True))
            except ValueError:
                raise tag.error('Write Dependents as "a[1,0,5],b[0,2],c[1]".') from None
            names.append(name)
        return tag.word("Expression"), names

    def _channel(self, channel: Element) -> Channel:
        xml, name, tags = self._xml, channel.word("Name"), channel.each("Sample")
        nominals = [xml.histogram(channel, tag) for tag in tags]
        errors = [xml.stat_errors(channel, *pair) for pair in zip(tags, nominals, strict=True)]
        active = [(h.values, e) for h, e in zip(nominals, errors, strict=True) if e is not None]
        shared = []
        if active:
            config = (channel.each("StatErrorConfig") or [channel])[-1]  # a channel has neither key
            kind = config.option("ConstraintType", root.CONSTRAINT_TYPES, "Poisson")
            sigmas = root.shared_errors(*zip(*active, strict=True))
            threshold = config.number("RelErrorThreshold", 0.05)
            shared = [self._gammas(channel, f"stat_{name}", sigmas, kind, threshold)]
        samples = []
        for tag, nominal, own in zip(tags, nominals, errors, strict=True):
            modifiers = [*self._norm_factors(tag), *(shared if own is not None else [])]
            modifiers += self._modifiers(channel, tag, nominal.values.size)
            samples.append(root.sample(tag.word("Name"), nominal.values.tolist(), modifiers))
        return Channel(name, tuple(samples), xml.observed(channel), *xml.axes.get(name, ()))

    def _norm_factors(self, sample: Element) -> list[Modifier]:
        tags = {tag.word("Name"): tag for tag in reversed(sample.each("NormFactor"))}
        for name, tag in tags.items():
            start, low, high = (tag.number(key) for key in ("Val", "Low", "High"))
            if not low <= start <= high:
                raise tag.error("Val must lie between Low and High.")
            if tag.flag("Const"):
                self._ignored.append(f"Const on NormFactor {name}")
            if name not in self._functions:
                self._declare(Parameter(name, start, low, high, stated_bounds=True))
        with located(sample.where):
            return [Linear("Lumi"), *factors([*tags], self._functions, self._xml.pois[0], self._at)]

    def _at(self, name: str) -> float:
        if name not in self._parameters:
            raise InputError(f"A function depends on {name!r}. Declare it there, as {name}[1,0,5].")
        return self._parameters[name].start

    def _modifiers(self, channel: Element, sample: Element, size: int) -> Iterator[Modifier]:
        xml, seen = self._xml, set()
        for tag in (tag for tag in sample.children if tag.tag not in ("StatError", "NormFactor")):
            if (tag.tag, name := tag.word("Name")) in seen:
                raise tag.error(f"The sample has {name!r} twice. Remove or rename one.")
            seen.add((tag.tag, name))
            if tag.tag == "OverallSys":
                yield from self._overall(name, tag)
            elif tag.tag == "HistoSys":
                sides = (xml.histogram(channel, sample, tag, side=s) for s in ("Low", "High"))
                down, up = (tuple(side.values.tolist()) for side in sides)
                yield Shape(self._alpha(name), down, up)
            elif tag.tag == "ShapeSys":
                kind = tag.option("ConstraintType", root.CONSTRAINT_TYPES, "Gaussian")
                sigmas = xml.relative_errors(channel, sample, tag).tolist()
                yield self._gammas(channel, name, sigmas, kind)
            else:
                starts = [1.0] * size
                if tag.word("HistoName", ""):
                    starts = xml.histogram(channel, sample, tag).values.tolist()
                gammas = (
                    root.free_gamma(f"gamma_{name}_bin_{i}", name)._replace(
                        start=start, fixed=tag.flag("Const")
                    )
                    for i, start in zip(xml.bin_labels(channel), starts, strict=True)
                )
                yield PerBin(tuple(map(self._declare, gammas)))

    def _gammas(
        self, channel: Element, name: str, sigmas: list[float], kind: str, threshold: float = 0.0
    ) -> PerBin:
        gammas = [
            root.gamma(f"gamma_{name}_bin_{i}", name, sigma, kind, threshold)
            for i, sigma in zip(self._xml.bin_labels(channel), sigmas, strict=True)
        ]
        # ROOT would mix the constraint of one declaration with the range of another.
        if any(self._parameters.get(gamma.name, gamma) != gamma for gamma in gammas):
            raise channel.error(
                f"The per-bin factors {name!r} have other errors elsewhere. Rename one of them."
            )
        return PerBin(tuple(map(self._declare, gammas)))

    def _term(self, name: str) -> tuple[str, float]:
        """Return the type and the relative uncertainty of a systematic's ConstraintTerm."""
        self._systematics.add(name)
        if not (tag := self._terms.get(name)):
            return "", 0.0
        if (kind := tag.option("Type", _TERMS)) == "NoConstraint":
            self._ignored.append(f"NoConstraint on {name}")
            return "", 0.0
        if not (relative := tag.number("RelativeUncertainty")) > 1e-50:
            raise tag.error("RelativeUncertainty must be above 0.")
        return kind, relative

    def _alpha(self, name: str) -> str:
        uniform = self._term(name)[0] == "Uniform"
        return self._declare(root.alpha(f"alpha_{name}", _UNIFORM_SIGMA if uniform else 1.0))

    def _overall(self, name: str, tag: Element) -> Iterator[Modifier]:
        down, up, (kind, relative) = tag.number("Low"), tag.number("High"), self._term(name)
        if min(down, up) <= 0:
            raise tag.error("Low and High must be above 0, as 0.9 and 1.1 for 10%.")
        parameter = self._beta(name, relative) if kind == "Gamma" else self._alpha(name)
        if kind in ("Gamma", "LogNormal"):
            yield reshaped_norm(parameter, down, up, kind, relative)
        elif down != 1 or up != 1:
            yield Norm(parameter, down, up)

    def _beta(self, name: str, relative: float) -> str:
        tau, beta = relative**-2, f"beta_{name}"
        events = min(tau, _MOST_GAMMA_EVENTS)
        if events < tau and beta not in self._parameters:
            self._conventions[beta] = f"peaks at {events / tau:.3g}, as in ROOT"
            warnings.warn(
                f"ROOT caps the count of a Gamma term at {events:g}, so the constraint of {name!r} "
                f"peaks at {events / tau:.3g}, not at 1. It is read so; LogNormal has no such cap.",
                StatisticsWarning,
                stacklevel=2,
            )
        return self._declare(Parameter(beta, 1.0, 0.0, 10.0, Constraint.poisson(events, tau)))

    def _set(self, name: str, tag: Element) -> None:
        measured = "Lumi" if name == "nominalLumi" else name.removeprefix("nom_")
        if p := self._parameters.get(name):
            start, fixed = tag.number("Val", p.start), p.fixed or tag.flag("Const")
            self._parameters[name] = p._replace(start=start, fixed=fixed)
        elif (p := self._parameters.get(measured)) and (old := p.constraint):
            events = root.auxiliary_scale(old)
            centre = tag.number("Val", old.centre * events) / events
            if centre < old.support[0]:
                raise tag.error(f"{name} is a count, so Val must be 0 or more.")
            self._parameters[measured] = p._replace(constraint=old._replace(centre=centre))
        else:
            self._ignored.append(f"ParamSetting {name}")
