"""The methods of a cost function, unbinned or not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from scipy.special import ndtri

from hepstatlim.methods.cost_calculator import CostTests, Fall
from hepstatlim.methods.method import Ends, Method, Pieces, limit_pieces
from hepstatlim.methods.selection import too_few_events
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import ONE_SIDED, Options
from hepstatlim.model.protocol import AnyModel

_OFFERED = {
    "method": (*ONE_SIDED, "likelihood"),
    "systematics": ("profile", None),
    "calculator": ("auto", "asymptotic"),
    "error": ("linear", "none"),
    "bounded": (True,),
}


class CostMethod(Method):
    """Asymptotic CLs and classical limits, and limits and intervals from the fall of ln L."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._ratio, self._tested = options.method == "cls", options.method in ONE_SIDED
        self._calculators: dict[AnyModel, CostTests] = {}
        self._falls: dict[AnyModel, Fall] = {}
        self._ends: dict[tuple[AnyModel, float], Ends] = {}

    @classmethod
    def resolved(
        cls, models: Sequence[AnyModel], options: Options, *, discovery: bool = False
    ) -> Options:
        """Refuse what needs more than a likelihood, and under `auto` too few events."""
        for name, offered in _OFFERED.items():
            if (given := getattr(options, name)) not in offered:
                usable = ("likelihood",) if name == "method" and options.two_sided else offered
                choices = " or ".join(repr(choice) for choice in usable if choice)
                raise InputError(f"A CostModel takes {name}={choices}, not {given!r}.")
        if options.method == "likelihood" and not options.two_sided and options.cl <= 0.5:
            raise InputError("A limit from the fall of ln L needs a level above 0.5.")
        if options.calculator == "auto" and options.method in ONE_SIDED:
            for model in models:
                if doubt := cls(options)._too_few(model, discovery):
                    raise InputError(f'{doubt}. To use them anyway, give calculator="asymptotic".')
        return replace(options, calculator="asymptotic")

    def pieces(self, model: AnyModel, cl: float) -> Pieces:
        """Return the range from 0 to the limit, or that about the best fit."""
        if self._tested:
            return limit_pieces(self.calculator(model).limit(1 - cl, ratio=self._ratio))
        if (model, cl) not in self._ends:
            tail = (1 - cl) / 2 if self.options.two_sided else 1 - cl
            self._ends[model, cl] = self._fall(model).ends(float(ndtri(tail)) ** 2)
        return (self._ends[model, cl],)

    def expected(self, model: AnyModel, cl: float) -> Sequence[float]:
        """Return the band of limits under background only."""
        if not self._tested:
            return ()
        quantiles = self.options.quantiles
        return self.calculator(model).expected_limits(1 - cl, quantiles, ratio=self._ratio)

    def derivatives(self, model: AnyModel, cl: float) -> Mapping[str, Ends]:
        """Return the derivative of both ends in every input."""
        if self._tested:
            slopes = self.calculator(model).derivatives(1 - cl, ratio=self._ratio)
            return {name: (0.0, slope) for name, slope in slopes.items()}
        return self._fall(model).derivatives(self.pieces(model, cl)[0])

    def expectations(self, model: AnyModel) -> Mapping[str, float]:
        """Return each count's expectation at the best fit."""
        return (self.calculator(model) if self._tested else self._fall(model)).expectations()

    def assumptions(self, model: AnyModel, *, discovery: bool = False) -> dict[str, Any]:
        """Return the assumptions, and any doubts about them."""
        if not self._tested:
            doubts = tuple(self._fall(model).warnings)
            return {"calculator": "asymptotic", "systematics": "profile", "warnings": doubts}
        calculator, few = self.calculator(model), self._too_few(model, discovery)
        doubts = (f"{few.split(' (')[0]}: the result may be too strong.",) if few else ()
        statistic = {"statistic": "q0"} if discovery else {}
        return {**calculator.assumptions, **statistic, "warnings": (*doubts, *calculator.warnings)}

    def calculator(self, model: AnyModel) -> CostTests:
        """Return the tests of a model, which keep their fits."""
        assert isinstance(model, CostModel)
        if model not in self._calculators:
            prefit, minimizer = self.options.asimov == "prefit", self.options.minimizer
            self._calculators[model] = CostTests(model, prefit=prefit, minimizer=minimizer)
        return self._calculators[model]

    def _fall(self, model: AnyModel) -> Fall:
        assert isinstance(model, CostModel)
        if model not in self._falls:
            as_limit = not self.options.two_sided
            self._falls[model] = Fall(model, self.options.minimizer, as_limit=as_limit)
        return self._falls[model]

    def _too_few(self, model: AnyModel, discovery: bool) -> str | None:
        counting = self.calculator(model).counting()
        return too_few_events(counting, self.options, discovery=discovery) if counting else None
