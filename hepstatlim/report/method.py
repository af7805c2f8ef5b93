"""The paragraph that states how the limits were computed, from what they recorded."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from hepstatlim.io.tex import literal
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.result import Scan
from hepstatlim.limit.surfaces import INTERPOLATIONS
from hepstatlim.model.binned import Model
from hepstatlim.model.formatting import percent
from hepstatlim.model.results import UpperLimit
from hepstatlim.report import phrases
from hepstatlim.report import references as ref
from hepstatlim.report.limit_tables import limited_quantity
from hepstatlim.report.references import Reference

Pieces = Iterator[str | tuple[Reference, ...]]
"""Labels, and the references that are cited between them."""


class Paragraph(NamedTuple):
    """Text with citations."""

    pieces: tuple[str | tuple[Reference, ...], ...]

    @property
    def references(self) -> list[Reference]:
        """Each reference once, in the order of its first citation."""
        cited = (piece for piece in self.pieces if not isinstance(piece, str))
        return list(dict.fromkeys(reference for group in cited for reference in group))

    def numbers(self, group: tuple[Reference, ...]) -> list[int]:
        """Return the numbers by which some references are cited."""
        return [self.references.index(reference) + 1 for reference in group]

    def label(self) -> str:
        """Return the text with numbered citations, followed by the references."""
        text = "".join(p if isinstance(p, str) else f" {self.numbers(p)}" for p in self.pieces)
        return " ".join([text, *(f"[{n}] {r.label}" for n, r in enumerate(self.references, 1))])


def method_paragraph(result: Scan | Grid, at: int) -> Paragraph:
    """Return the paragraph. ``at`` is the point whose model it describes."""
    # A point without signal has recorded nothing, and one with an error has recorded most.
    limit = max(
        result.limits, key=lambda x: (bool(x.calculator), bool(x.systematics), bool(x.error))
    )
    if result.models and all(isinstance(m, Model) and not m.nuisances for m in result.models):
        limit = replace(limit, systematics=None)  # the formulae record a profile in any case
    program = f"hepstatlim {result.versions.get('hepstatlim', '')}".strip()
    pieces = (
        *_method(result, limit),
        *_likelihood(result, at),
        *_systematics(limit),
        *(_posterior(result, limit) if limit.prior else _test(result, limit)),
        *_expectation(result, limit),
        *_error(result, limit),
        *_exclusion(result),
        f" The calculation uses {literal(program)}.",
    )
    return Paragraph(tuple(filter(None, pieces)))


def _method(result: Scan | Grid, limit: UpperLimit) -> Pieces:
    limits = f"limits on {limited_quantity(result)} are set at {percent(result.cl)}"
    if limit.prior:
        yield f"Bayesian upper {limits} credibility, with {_prior(limit.prior)}."
    elif limit.method in phrases.METHODS and not callable(result.options.get("method")):
        how, *references = phrases.METHODS[limit.method]
        yield from (f"Upper {limits} confidence level (CL) {how}", tuple(references), ".")
    else:
        yield f"Upper {limits} confidence level (CL) with the method {literal(limit.method)}."


def _prior(recorded: str) -> str:
    name, _, top = recorded.partition(" up to ")
    form = phrases.PRIORS.get(name, f"the prior given by the {literal(name)}")
    if name.startswith("mu^"):
        form = f"a prior proportional to its power {name.removeprefix('mu^')}"
    return f"{form}, between 0 and {top}" if top else f"{form}, above 0"


def _likelihood(result: Scan | Grid, at: int) -> Pieces:
    if result.yields:
        channels = result.yields[at].values()
        bins = sum(len(channel.signal) for channel in channels)
        yield " The likelihood is "
        yield (
            f"a product of Poisson terms for {bins} bins" if bins > 1 else "that of a Poisson count"
        )
        yield f" in {len(channels)} channels" * (len(channels) > 1)
        if result.models and isinstance(model := result.models[at], Model) and model.nuisances:
            free = sum(p.constraint is None for p in model.nuisances)
            kinds = {"constrained": len(model.nuisances) - free, "free": free}
            yield ", with " + " and ".join(f"{n} {kind}" for kind, n in kinds.items() if n)
            yield " nuisance parameter" + "s" * (len(model.nuisances) > 1)
        yield "."
    for edit, sentence in phrases.EDITS.items():
        if what := result.limits[at].conventions.get(edit):
            yield f" {sentence} {literal(what)}."


def _systematics(limit: UpperLimit) -> Pieces:
    way = "Berger-Boos" if "Berger-Boos" in (limit.statistic or "") else limit.systematics
    if way:
        sentence, *references = phrases.SYSTEMATICS[way]
        references += [ref.CONRAD] * (way == "hybrid" and limit.method == "feldman-cousins")
        yield from (f" {sentence}", tuple(references), ".")


def _posterior(result: Scan | Grid, limit: UpperLimit) -> Pieces:
    if limit.calculator == "exact":
        yield " The posterior is integrated numerically."
    else:
        yield " The posterior is sampled by Hamiltonian Monte Carlo"
        yield from ((ref.NEAL,), _noise(result))


def _test(result: Scan | Grid, limit: UpperLimit) -> Pieces:
    if limit.method == "likelihood":
        yield " The maximum may lie at a negative signal." * (limit.statistic == "t")
        return
    if limit.statistic:
        name = limit.statistic.removesuffix(", Berger-Boos")
        statistic = phrases.STATISTICS.get(name, literal(name))
        yield f" The test statistic is {statistic}"
        yield (ref.COWAN,) * (
            phrases.PROFILE_RATIO in statistic and limit.calculator != "asymptotic"
        )
        yield "."
    if limit.calculator == "exact":
        yield " The p-values are summed over the possible outcomes, with no asymptotic formula."
    elif limit.calculator == "asymptotic":
        yield from (" The p-values are taken from asymptotic formulae", (ref.COWAN,), ".")
    elif limit.calculator == "toys":
        toys = sorted(x.toys for x in result.limits if x.toys)
        number = "and ".join(f"{n:,} " for n in dict.fromkeys(toys[:1] + toys[-1:]))
        number = "between " * (len(set(toys)) > 1) + number
        yield f" The p-values are estimated from {number}pseudo-experiments for each point"
        yield _noise(result)


def _noise(result: Scan | Grid) -> str:
    """End a sentence with the largest relative noise of the observed and median limits."""
    pairs = [(x.mc_error, x.value) for x in result.limits]
    pairs += [(x.expected_mc_error[2], x.expected[2]) for x in result.limits if x.expected_mc_error]
    worst = max((100 * noise / value for noise, value in pairs if noise and value), default=0)
    limits = "median limits" if result.blind else "observed and median limits"
    return f", which leaves a noise of up to {worst:.2g}% on the {limits}." if worst else "."


def _expectation(result: Scan | Grid, limit: UpperLimit) -> Pieces:
    if result.blind:
        yield " The data of the signal regions are hidden, so there is no observed limit."
    if not any(x.expected for x in result.limits):
        return
    outer, inner = (f"{limit.quantiles[-1 - i] - limit.quantiles[i]:.0%}" for i in (0, 1))
    yield f" The expected limit and its {inner} and {outer} bands are quantiles of the limit"
    yield " under the background-only hypothesis"
    if limit.systematics == "profile" and limit.asimov == "prefit":
        yield ", with the nuisance parameters at their nominal values"
    elif limit.systematics and limit.asimov == "postfit":
        data = "control regions" if result.blind else "data"
        yield f", with the nuisance parameters fitted to the {data}"
    yield "."


def _error(result: Scan | Grid, limit: UpperLimit) -> Pieces:
    if not result.has_errors:
        return
    yield from (" Each observed limit is quoted with its own error", (ref.RAJA,))
    if result.error_method == "linear":
        inputs = "counts" + " and the auxiliary measurements" * bool(limit.systematics)
        yield ", propagated linearly from the variances of the "
        yield f"{inputs}." if result.yields else "data."
        if any(x.floor_applied for x in result.limits):
            yield " The part from the counts is at least the change that one more event makes."
    else:
        yield ", which is its standard deviation in repeated experiments"
        yield " or, where that is infinite, half its central 68% range" * (
            "68%" in result.error_method
        )
        yield "."
    yield " This error is no confidence interval, and does not change the level of an exclusion."


def _exclusion(result: Scan | Grid) -> Pieces:
    if result.theory is None:
        return
    prediction = "1" if set(result.theory.values) == {1.0} else "the prediction"
    yield f" A signal is excluded where the limit lies below {prediction}."
    if isinstance(result, Grid):
        how = INTERPOLATIONS[result.interpolation]
        if any(result.contours.values()):
            yield f" The contours are interpolated between the points ({how})."
    elif len(result.limits) > 1:
        how = phrases.INTERPOLATIONS[result.interpolation]
        against = ", against the logarithm of the mass" * (result.mass_scale == "log")
        yield f" Between the masses, the limits are interpolated {how}{against}."
    if result.theory.lower or result.theory.upper:
        yield " The effect of the prediction's uncertainty is given separately."
