"""Bayesian limits and credible intervals, as a method that studies can run."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from hepstatlim.methods.bayes.belief import Belief
from hepstatlim.methods.bayes.choice import obstacle
from hepstatlim.methods.bayes.integrated import Integrated
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.keeping import First
from hepstatlim.methods.method import Ends, Method, Pieces
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import one_blas_thread


class Calculator(Protocol):
    """A way to the posterior of one model. `Integrated` describes the methods."""

    def belief(self, cl: float) -> Belief: ...  # noqa: D102
    def with_scores(self, cl: float) -> Belief: ...  # noqa: D102
    def after_one_more_event(self, model: Model, cl: float) -> Belief: ...  # noqa: D102
    def expected(self, cl: float) -> Sequence[float]: ...  # noqa: D102
    def expectations(self) -> Mapping[str, float]: ...  # noqa: D102
    def log_evidence(self, belief: Belief | None) -> tuple[float, float | None]: ...  # noqa: D102
    def assumptions(self, belief: Belief | None) -> dict[str, Any]: ...  # noqa: D102


class Bayes(Method):
    """Quantiles, or the highest part, of the marginal posterior of the signal strength."""

    steps = False
    whole = False
    """Whether the posterior is followed far enough for its moments and for any level."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._first = First[Calculator]()
        self._beliefs: dict[float, Belief] = {}

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Choose between quadrature and sampling, from the models' structure alone."""
        if options.systematics not in (None, "hybrid"):
            raise InputError(
                f'method="bayes" always marginalises, so systematics={options.systematics!r} '
                "means nothing with it. Leave that option out."
            )
        if options.statistic:
            raise InputError('method="bayes" uses no test statistic. Leave that option out.')
        if options.shortest and not options.two_sided:
            raise InputError("shortest=True chooses an interval, not a limit. Use interval.")
        if options.calculator == "asymptotic":
            raise InputError(
                'method="bayes" has no calculator="asymptotic". Use "auto", "exact" (quadrature) '
                'or "toys" (sampling).'
            )
        if options.calculator == "toys":
            return options
        why = next(filter(None, (obstacle(model, options.calculator) for model in models)), None)
        if why and options.calculator == "exact":
            raise InputError(
                f'There is no quadrature for this model: {why}. Use calculator="toys".'
            )
        return replace(options, calculator="toys" if why else "exact")

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the credible set."""
        if not ((first := self._first.model) and _has_one_more_event(model, first)):
            return self.belief(model, cl).pieces
        return self.calculator(first).after_one_more_event(model, cl).pieces  # the error's floor

    def belief(self, model: Model, cl: float) -> Belief:
        """Return the posterior. That of the first model asked about is kept."""
        calculator = self.calculator(model)
        kept = self._beliefs if self._first.model is model else {}
        if cl not in kept:
            kept[cl] = calculator.belief(cl)
        return kept[cl]

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the band of limits under background only."""
        return self.calculator(model).expected(cl)

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return T = -Cov(1[mu < end], d ln p / d input) / p(end) for every input."""
        belief = self.belief(model, cl)
        if not belief.marginal.names:
            belief = self.calculator(model).with_scores(cl)
        names = belief.marginal.names
        slopes = belief.slopes(belief.marginal.scores)
        if belief.prior.offset:

            def in_offset(mu: Floats) -> Floats:
                return belief.prior.power / (mu[:, None] + belief.prior.offset)

            slopes = slopes + belief.slopes(in_offset) * self._offset_slopes(model, names)
        return {
            name: (lower, upper) for name, lower, upper in zip(names, *slopes.tolist(), strict=True)
        }

    def expectations(self, model: Model) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit."""
        return self.calculator(model).expectations()

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return the prior, and how the posterior was found."""
        calculator = self.calculator(model)
        return {
            "prior": Prior.of(model, self.options).name,
            "systematics": "marginalised" if model.nuisances else None,
            **calculator.assumptions(next(iter(self._beliefs.values()), None)),
        }

    def running(self) -> AbstractContextManager[None]:
        """Prepare for the calculator's work. Only the sampler loads numba."""
        if self.options.calculator != "toys":
            return one_blas_thread()  # more only spin on the quadrature's thin products
        from hepstatlim.fit.kernels.compiling import running_kernels

        return running_kernels()

    def calculator(self, model: Model) -> Calculator:
        """Return the calculator of a model."""
        return self._first.kept(model, lambda: self._new_calculator(model))

    def _new_calculator(self, model: Model) -> Calculator:
        if self.options.calculator == "toys":
            from hepstatlim.methods.bayes.sampled import Sampled

            return Sampled(model, self.options)
        scores = self._first.model is None and self.options.error == "linear"
        return Integrated(model, self.options, scores=scores, whole=self.whole)

    def _offset_slopes(self, model: Model, names: Sequence[str]) -> Floats:
        """Return how Jeffreys' prior, which rests on the nominal yields, follows each input."""
        inputs, offset = model.inputs(), Prior.of(model, self.options).offset
        measured, slopes = {p.name for p in model.nuisances}, np.zeros(len(names))
        for i, name in enumerate(names):
            if name in measured and (step := 1e-5 * inputs[name].variance ** 0.5):
                moved = model.with_inputs({name: inputs[name].value + step})
                slopes[i] = (Prior.of(moved, self.options).offset - offset) / step
        return slopes


def _has_one_more_event(model: Model, first: Model) -> bool:
    """Whether a model is the first one, but for one event that is shared as the signal is."""
    if model.blind or first.blind or model.parameters != first.parameters:
        return False
    same = [c.samples for c in model.channels] == [c.samples for c in first.channels]
    return same and np.array_equal(model.counts, first.counts + first.signal_shares)
