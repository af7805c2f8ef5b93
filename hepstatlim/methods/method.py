"""The interface between methods and the studies that run them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from hepstatlim.model.binned import Model
from hepstatlim.model.counting import Counting
from hepstatlim.model.options import Options

Ends = tuple[float, float]
Pieces = tuple[Ends, ...]

EMPTY: Ends = (0.0, 0.0)


class Method(ABC):
    """A way to an interval on the signal strength, ``f(model, cl)``. A limit starts at 0.

    Only `pieces` is required. Studies use the rest where it is there.
    """

    steps = True
    """Whether the ends jump as an input moves, so that differences must span one sigma."""
    slopes_span_an_event = True
    """Whether the slopes in the counts say roughly how far one more event moves an end."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Settle what the options leave open, alike for all the models, or refuse them by name."""
        return options

    def __call__(self, model: Model, cl: float) -> Ends:
        """Return the lowest and the highest accepted value, or `EMPTY`."""
        pieces = self.pieces(model, cl)
        return (pieces[0][0], pieces[-1][1]) if pieces else EMPTY

    @abstractmethod
    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the accepted ranges in rising order, or none. The last may end at infinity."""

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the upper end at the options' quantiles under background only, if known."""
        return ()

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return the derivative of both ends in each input for which the method has one."""
        return {}

    def expectations(self, model: Model) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit, with a signal of 0 or more."""
        from hepstatlim.methods.profiled.one_bin import expectations  # loads iminuit

        return expectations(model)

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return what the result rests on, by the field names of `Inference`."""
        return {}

    def running(self) -> AbstractContextManager[None]:
        """Return the context in which the method's work runs."""
        return nullcontext()


def systematics_of(model: Model, options: Options) -> str:
    """Return the treatment of systematics that was asked for, or else the model's default."""
    summed = isinstance(model, Counting) and options.calculator != "asymptotic"
    return options.systematics or ("hybrid" if summed else "profile")


def limit_pieces(limit: float) -> Pieces:
    """Return an upper limit as an interval. A limit of 0 excludes everything."""
    return ((0.0, limit),) if limit > 0 else ()
