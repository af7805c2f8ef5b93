"""The asymptotic tests of a binned model."""

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.methods.asymptotic_tests import AsymptoticTests
from hepstatlim.methods.background import background_starts
from hepstatlim.methods.fitting import unseen_point
from hepstatlim.methods.reach import largest_strength, strength_for, swamping_strength
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError

_FLAT = 1e-4


class Asymptotic(AsymptoticTests):
    """The asymptotic tests of a binned model."""

    def __init__(self, model: Model, *, prefit: bool, minimizer: str) -> None:
        super().__init__(BinnedLikelihood(model, minimizer), prefit=prefit)
        self._model, self._minimizer = model, minimizer
        self._swamping = swamping_strength(model)
        if not any(channel.observed for channel in model.channels):
            self.assumptions["asimov"] = "prefit"

    def _strength_for(self, separation: float) -> float:
        return strength_for(self._model, separation)

    def _largest_strength(self) -> tuple[float, InputError | None]:
        return largest_strength(self._model)

    def _absorbs_signal(self, mu: float) -> bool:
        return mu > self._swamping and self._q_asimov(self._swamping)[0] < _FLAT

    def _known_minima(self) -> list[Floats]:
        return background_starts(self._model, self._likelihood)

    def _impossible(self, fit: Minimum) -> bool:
        bins = len(self._model.bin_names)
        return bool(((fit.expected[:bins] == 0) & (fit.data[:bins] > 0)).any())

    def _generating_point(self, mu: float) -> Floats:
        if self._prefit or not self._model.blind:
            return super()._generating_point(mu)
        x = unseen_point(self._model, self._likelihood, "postfit", self._minimizer)
        x[self._poi] = mu
        return x
