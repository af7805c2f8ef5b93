"""The methods of a cost function, unbinned or not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from scipy.special import ndtri

from hepstatlim.methods.calculator import Calculator
from hepstatlim.methods.cost_calculator import CostTests, Fall
from hepstatlim.methods.cost_toys import CostToys
from hepstatlim.methods.method import Ends, Method, Pieces, limit_pieces
from hepstatlim.methods.regularity import uncertainties
from hepstatlim.methods.selection import against_formulae, check_statistic, too_few_events
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_draws import drawable, obstacle_to_drawing
from hepstatlim.model.cost_terms import Counts
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import ONE_SIDED, Options
from hepstatlim.model.protocol import AnyModel

_SPARSE = 200  # events, below which a fit may need the walls of a `drawable` model
_BEARABLE = 0.35  # a relative uncertainty that the formulae still take, where there are no toys
_OFFERED = {
    "method": (*ONE_SIDED, "likelihood"),
    "systematics": ("profile", None),
    "calculator": ("auto", "asymptotic", "toys"),
    "error": ("linear", "none"),
    "bounded": (True,),
}


class CostMethod(Method):
    """CLs and classical limits, and limits and intervals from the fall of ln L."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._ratio, self._tested = options.method == "cls", options.method in ONE_SIDED
        self.slopes_span_an_event = options.calculator != "toys"  # a cell may dwarf the signal
        self._calculators: dict[AnyModel, Calculator] = {}
        self._falls: dict[AnyModel, Fall] = {}
        self._ends: dict[tuple[AnyModel, float], Ends] = {}

    @classmethod
    def resolved(
        cls, models: Sequence[AnyModel], options: Options, *, discovery: bool = False
    ) -> Options:
        """Refuse what needs more than a likelihood, and choose the calculator."""
        for name, offered in _OFFERED.items():
            if (given := getattr(options, name)) not in offered:
                usable = ("likelihood",) if name == "method" and options.two_sided else offered
                choices = " or ".join(repr(choice) for choice in usable if choice)
                raise InputError(f"A CostModel takes {name}={choices}, not {given!r}.")
        if options.method == "likelihood" and not options.two_sided and options.cl <= 0.5:
            raise InputError("A limit from the fall of ln L needs a level above 0.5.")
        check_statistic(options, ("q0" if discovery else "q-tilde",), "a CostModel")
        if options.method not in ONE_SIDED and options.calculator == "toys":
            raise InputError('method="likelihood" uses no toys. Leave calculator out.')
        if options.method not in ONE_SIDED or options.calculator == "asymptotic":
            return replace(options, calculator="asymptotic")
        return _formulae_or_toys(cast("Sequence[CostModel]", models), options, discovery)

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
            bounds = tuple(self._fall(model).warnings)
            return {"calculator": "asymptotic", "systematics": "profile", "warnings": bounds}
        calculator = self.calculator(model)
        assert isinstance(model, CostModel)
        doubts: tuple[str, ...] = ()
        counting = isinstance(calculator, CostTests) and calculator.counting
        if counting and (reason := _against_formulae(model, counting, self.options, discovery)):
            doubts = (f"{reason.split(' (')[0]}: the result may be too strong.",)
        statistic = {"statistic": "q0"} if discovery else {}
        return {**calculator.assumptions, **statistic, "warnings": (*doubts, *calculator.warnings)}

    def calculator(self, model: AnyModel) -> Calculator:
        """Return the tests of a model, which keep their fits."""
        assert isinstance(model, CostModel)
        if model not in self._calculators:
            self._calculators[model] = (
                CostToys(model, self.options, with_band=not self._calculators)
                if self.options.calculator == "toys"
                else CostTests(model, self.options)
            )
        return self._calculators[model]

    def _fall(self, model: AnyModel) -> Fall:
        assert isinstance(model, CostModel)
        if model not in self._falls:
            as_limit = not self.options.two_sided
            self._falls[model] = Fall(model, self.options.minimizer, as_limit=as_limit)
        return self._falls[model]


def _against_formulae(
    model: CostModel, counting: Model, options: Options, discovery: bool
) -> str | None:
    """Return why the formulae may be off, by the rules for binned models."""
    if few := too_few_events(counting, options, discovery=discovery):
        return few
    if obstacle_to_drawing(model) and counting.nuisances:
        found = uncertainties(counting, 2.0)
        if max(found.signal, found.background) < _BEARABLE:
            return None
    reason = against_formulae(counting, options, discovery=discovery)
    return reason and f"{reason} for the asymptotic formulae"


def _formulae_or_toys(models: Sequence[CostModel], options: Options, discovery: bool) -> Options:
    """Return the options with the one calculator that serves the tests of all the models."""
    reason = obstacle = None
    for model in models:
        own = obstacle_to_drawing(model)
        sparse = any(isinstance(t, Counts) and t.observed.sum() < _SPARSE for t in model.terms)
        counting = CostTests(drawable(model) if sparse and not own else model, options).counting
        obstacle = obstacle or own or (None if counting else "its signal is in no count of events")
        reason = reason or (counting and _against_formulae(model, counting, options, discovery))
    if options.calculator == "auto" and not reason:
        return replace(options, calculator="asymptotic")
    if obstacle:
        raise InputError(
            f"{reason + '. ' if reason else ''}No toys can be drawn from this cost: {obstacle}. "
            "Build it from ExtendedBinnedNLL, ExtendedUnbinnedNLL in one dimension and "
            'NormalConstraint, or give calculator="asymptotic".'
        )
    return replace(options, calculator="toys")
