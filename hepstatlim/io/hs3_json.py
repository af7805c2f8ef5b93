"""Binned models in HS3 JSON, as ROOT writes them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hepstatlim.io import root_conventions as root
from hepstatlim.io.hs3_data import bin_counts
from hepstatlim.io.hs3_variables import Variables
from hepstatlim.io.input_limits import Tally
from hepstatlim.io.json_entries import Json, entry, lookup, named, numbers
from hepstatlim.io.locating import located
from hepstatlim.io.root_functions import factors, names_in
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import finite
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Modifier, Norm, PerBin, Shape
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample

_NORM_CODES = {1: "exponential", 4: "polynomial", 5: "polynomial"}
_SHAPE_CODES = {0: "linear", 2: "quadratic", 4: "smooth"}
_PER_BIN = ("shapesys", "shapefactor", "staterror")
_TYPES = ("normfactor", "custom", "normsys", "histosys", *_PER_BIN)


def read_hs3(document: Json, analysis: str | None = None) -> Model:
    """Return the model of the named analysis, or else of the first that is not on Asimov data."""
    analyses = named(document, "analyses", "The document")
    if not analyses:
        raise InputError("It has no analysis. Export a workspace that has a ModelConfig and data.")
    if analysis is None:
        analysis = min(analyses, key=lambda name: ("asimov" in name.lower(), "obs" not in name))
    elif analysis not in analyses:
        raise InputError(f"There is no analysis {analysis!r}. {nearest(analysis, analyses)}")
    return _Reader(document, analyses[analysis]).model()


class _Reader:
    """Makes the channels of one analysis."""

    def __init__(self, document: Json, analysis: Json) -> None:
        self._document, self._analysis = document, analysis
        self._variables = Variables(document, analysis)
        self._tally = Tally()
        self._conventions = {"read as": "ROOT", "analysis": analysis["name"]}
        pois = entry(analysis, "parameters_of_interest", list, "The analysis")
        self._poi = str(pois[0] if pois else "")
        self._functions = dict(map(_definition, self._variables.functions.items()))

    def model(self) -> Model:
        likelihoods = named(self._document, "likelihoods", "The document")
        likelihood = lookup(likelihoods, self._analysis.get("likelihood"), "likelihood")
        names, data = (
            entry(likelihood, k, list, "The likelihood") for k in ("distributions", "data")
        )
        if len(names) != len(data):
            raise InputError("The likelihood needs one data set for each distribution.")
        if len(set(map(str, names))) < len(names):
            raise InputError("The likelihood lists a distribution twice. Remove one.")
        sets = named(self._document, "data", "The document")
        channels = tuple(
            self._channel(
                lookup(self._variables.distributions, name, "distribution"),
                lookup(sets, observed, "data set"),
            )
            for name, observed in zip(names, data, strict=True)
        )
        constrained = {n: p.constraint for n, p in self._variables.parameters.items()}
        for term in entry(likelihood, "aux_distributions", list, "The likelihood", default=[]):
            self._variables.constrain(str(term))
        parameters = self._variables.parameters
        for name in (
            n for n, old in constrained.items() if old and old is not parameters[n].constraint
        ):
            raise InputError(f"{name!r} has a second constraint in aux_distributions. Keep one.")
        poi = root.signal_strength(parameters, self._poi)
        return Model(channels, tuple(parameters.values()), poi, conventions=self._conventions)

    def _channel(self, density: Json, data: Json) -> Channel:
        name = density["name"].removeprefix("model_")
        where = f"Channel {name!r}"
        if density.get("type") != "histfactory_dist":
            raise InputError(
                f"{where} is a {density.get('type')!r:.40}. Only a histfactory_dist can be read; "
                "write any other likelihood as a CostModel."
            )
        counts = bin_counts(entry(density, "axes", list, where), data, where)
        shape, observed = counts.shape, tuple(counts.ravel().tolist())
        # Contents run fastest along the last axis, and the parameters of the bins along the first.
        order = np.arange(len(observed)).reshape(shape, order="F").ravel().tolist()
        samples = entry(density, "samples", list, where)
        kinds = [
            entry(modifier, "type", str, "A modifier")
            for sample in samples
            for modifier in entry(sample, "modifiers", list, "A sample", default=[])
        ]
        self._tally.channel(len(order), sum(kind in _PER_BIN for kind in kinds))
        shared = self._stat_error(density, name, samples, order)
        made = (self._sample(sample, shared, order, where) for sample in samples)
        return Channel(name, tuple(made), observed)

    def _stat_error(self, density: Json, name: str, samples: list[Any], order: list[int]) -> PerBin:
        where = f"Channel {name!r}, staterror"
        active = [
            (modifier, entry(sample, "data", dict, where))
            for sample in samples
            for modifier in sample.get("modifiers", ())
            if modifier["type"] == "staterror"
        ]
        if not active:
            return PerBin(())
        values, errors = (
            [_bins(data.get(key), order, f"{where}, {key!r}") for _, data in active]
            for key in ("contents", "errors")
        )
        config = entry(density, "staterror", dict, where, default={})
        kind = _constraint_type(config | active[0][0], "Poisson", where)
        threshold = finite(config.get("relThreshold", 0.0), f"{where}: 'relThreshold'")
        names = _gamma_names(active[0][0], f"stat_{name}", order, where)
        gammas = [
            root.gamma(gamma, f"stat_{name}", sigma if kind else 0.0, kind, threshold)
            for gamma, sigma in zip(names, root.shared_errors(values, errors), strict=True)
        ]
        return self._per_bin(gammas, order)

    def _per_bin(self, gammas: list[Parameter], order: list[int]) -> PerBin:
        names = [self._variables.declare(gamma) for gamma in gammas]
        return PerBin(tuple(names[index] for index in order))

    def _sample(self, sample: Any, shared: PerBin, order: list[int], where: str) -> Sample:
        name = entry(sample, "name", str, f"{where}: a sample")
        where = f"{where}, sample {name!r}"
        nominal = _bins(entry(sample, "data", dict, where).get("contents"), order, where)
        modifiers: list[Modifier] = []
        product = []
        for given in entry(sample, "modifiers", list, where, default=[]):
            if (kind := given["type"]) not in _TYPES:
                raise InputError(f"{where}: unknown modifier {kind!r:.40}. {nearest(kind, _TYPES)}")
            label = entry(given, "name", str, where, default=given.get("parameter", kind))
            if kind == "staterror":
                modifiers.append(shared)
            elif kind in ("shapesys", "shapefactor"):
                gammas = self._gammas(given, label, nominal, order, f"{where}, {label!r}")
                modifiers.append(self._per_bin(gammas, order))
            elif kind in ("normsys", "histosys"):
                modifiers += self._variation(given, label, order, f"{where}, {label!r}")
            else:
                product.append(factor := str(given.get("parameter", label)))
                if kind == "custom":
                    lookup(self._functions, factor, "function")
                elif factor not in self._functions:
                    default = Parameter(factor, 1.0, -3.0, 5.0)
                    self._variables.declare(default, given.get("constraint_name"))
        with located(where):
            modifiers += factors(product, self._functions, self._poi, self._argument)
        return root.sample(name, nominal, modifiers)

    def _argument(self, name: str) -> float:
        if not self._variables.is_stated(name):
            raise InputError(f"A function depends on {name!r}, which is no parameter.")
        return self._variables.parameters[self._variables.declare(Parameter(name))].start

    def _variation(
        self, given: Json, name: str, order: list[int], where: str
    ) -> Iterator[Modifier]:
        if _constraint_type(given, "Gauss", where) != root.GAUSSIAN:
            raise InputError(f"{where}: its constraint must be Gauss.")
        default = root.alpha(str(given.get("parameter", f"alpha_{name}")))
        parameter = self._variables.declare(default, given.get("constraint_name"))
        data, is_norm = entry(given, "data", dict, where), given["type"] == "normsys"
        codes = _NORM_CODES if is_norm else _SHAPE_CODES
        code = given.get("interpolation", 4)
        if not isinstance(code, int) or code not in codes:
            raise InputError(f"{where}: interpolation {code!r:.40} is none of {list(codes)}.")
        if is_norm:
            down, up = (finite(data.get(key), f"{where}: {key!r}") for key in ("lo", "hi"))
            if down != 1 or up != 1:
                yield Norm(parameter, down, up, codes[code])
        else:
            low, high = (entry(data, key, dict, where).get("contents") for key in ("lo", "hi"))
            yield Shape(parameter, _bins(low, order, where), _bins(high, order, where), codes[code])

    def _gammas(
        self, given: Json, name: str, nominal: tuple[float, ...], order: list[int], where: str
    ) -> list[Parameter]:
        names, sigmas = _gamma_names(given, name, order, where), (0.0,) * len(order)
        kind = _constraint_type(given, "Gauss", where)
        if given["type"] == "shapesys":
            sigmas = _bins(entry(given, "data", dict, where).get("vals"), order, where)
        if min(sigmas) < 0:
            raise InputError(f"{where}: its errors must be 0 or more.")
        # ROOT writes a ShapeFactor as a shapesys without errors, and marks what is constant.
        if not any(sigmas) and kind and all(map(self._variables.is_stated, names)):
            kind = "free"
        if given["type"] == "shapefactor" or kind == "free":
            return [root.free_gamma(gamma, name) for gamma in names]
        relative = [s / y if y > 0 else 0.0 for s, y in zip(sigmas, nominal, strict=True)]
        if self._ranges_fit(names, relative) and not self._ranges_fit(names, list(sigmas)):
            sigmas = tuple(relative)
            self._conventions[name] = "absolute errors, as the ranges of its parameters show"
        return [
            root.gamma(gamma, name, sigma if kind else 0.0, kind)
            for gamma, sigma in zip(names, sigmas, strict=True)
        ]

    def _ranges_fit(self, names: list[str], sigmas: list[float]) -> bool:
        """Whether the parameters end 5 such standard deviations up, as ROOT makes them."""
        ends = [(self._variables.range(n)[1], s) for n, s in zip(names, sigmas, strict=True) if s]
        return bool(ends) and all(math.isclose(end, 1 + 5 * s, rel_tol=1e-5) for end, s in ends)


def _definition(item: tuple[str, Json]) -> tuple[str, tuple[str, list[str]]]:
    name, function = item
    where, kind = f"Function {name!r}", function.get("type")
    if kind in ("product", "sum"):
        terms = entry(function, "factors" if kind == "product" else "summands", list, where)
        expression = ("*" if kind == "product" else "+").join(map(str, terms))
    elif kind == "generic_function":
        expression = entry(function, "expression", str, where)
    else:  # refused by the grammar, but only if a sample uses it
        expression = f"{kind}()"
    return name, (expression, names_in(expression))


def _bins(values: Any, order: list[int], where: str) -> tuple[float, ...]:
    found = numbers(values, where)
    if len(found) != len(order) or not sum(map(abs, found)) < 1e50:
        raise InputError(f"{where} needs {len(order)} finite numbers, not {list(found)!r:.60}.")
    return found


def _gamma_names(modifier: Json, name: str, order: list[int], where: str) -> list[str]:
    usual = [f"gamma_{name}_bin_{i}" for i in range(len(order))]
    names = entry(modifier, "parameters", list, where, default=usual)
    if len(names) != len(order):
        raise InputError(f"{where} has {len(names)} parameters for {len(order)} bins.")
    return list(map(str, names))


def _constraint_type(modifier: Json, default: str, where: str) -> str:
    """Return gaussian or poisson, or nothing for a constant."""
    word = modifier.get("constraint_type", modifier.get("constraint", default))
    return lookup(root.CONSTRAINT_TYPES | {"Const": ""}, word, f"constraint type ({where})")
