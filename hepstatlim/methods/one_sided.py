"""CLs and classical upper limits, as a method that studies can run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from hepstatlim.methods.calculator import Calculator
from hepstatlim.methods.one_count import OneCount
from hepstatlim.methods.several_counts import SeveralCounts
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options


class OneSided:
    """The method ``f(model, cl)`` for options whose calculator is already chosen."""

    def __init__(self, options: Options) -> None:
        self._options, self._ratio = options, options.method == "cls"
        self._first: tuple[Model, Calculator] | None = None

    def __call__(self, model: Model, cl: float) -> float:
        """Return the upper limit: 0 if every signal is excluded, infinity if none is."""
        return self.calculator(model).limit(1 - cl, ratio=self._ratio)

    def expected(self, model: Model, cl: float) -> list[float]:
        """Return the band of limits under background only."""
        quantiles = self._options.quantiles
        return self.calculator(model).expected_limits(1 - cl, quantiles, ratio=self._ratio)

    def derivatives(self, model: Model, cl: float) -> Mapping[str, float]:
        """Return the limit's derivative in each input, or none for a limit that steps."""
        return self.calculator(model).derivatives(1 - cl, ratio=self._ratio)

    def expectations(self, model: Model) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit."""
        return self.calculator(model).expectations()

    def calculator(self, model: Model) -> Calculator:
        """Return the calculator of a model. That of the first model asked about keeps its fits."""
        if self._first and self._first[0] is model:
            return self._first[1]
        calculator = self._new_calculator(model)
        self._first = self._first or (model, calculator)
        return calculator

    @contextmanager
    def running(self) -> Iterator[None]:
        """Prepare for the calculator's work. Only the asymptotic one loads numba."""
        if self._options.calculator == "exact":
            yield
            return
        from hepstatlim.fit.kernels.compiling import running_kernels

        with running_kernels():
            yield

    def _new_calculator(self, model: Model) -> Calculator:
        if self._options.calculator == "exact":
            return OneCount(model) if len(model.bin_names) == 1 else SeveralCounts(model)
        from hepstatlim.methods.asymptotic import Asymptotic

        prefit = self._options.asimov == "prefit"
        return Asymptotic(model, prefit=prefit, minimizer=self._options.minimizer)
