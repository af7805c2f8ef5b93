"""The test statistics, at any signal strength between a few at which each toy is fitted."""

import math
from collections.abc import Sequence

import numpy as np

from hepstatlim.fit.likelihood import Minimum
from hepstatlim.methods.toys.experiment import Experiment, Fitter
from hepstatlim.model.arrays import Floats

# The lowest signal strength of the fit that each statistic is measured from.
_FLOORS = {"q-tilde": 0.0, "t-tilde": 0.0, "q0": 0.0, "q": -math.inf, "t": -math.inf}


class Statistic:
    """A statistic, which is larger for data less like the hypothesis tested.

    With F the profiled deviance, t is F(mu) less its minimum, and q is t unless the best fit lies
    above mu. The tilde keeps that fit at 0 or above. Tevatron's is F(mu) - F(0), and LEP's the same
    at the nominal nuisances. With ``discovery`` those two change sign, and reject the background.
    """

    def __init__(
        self, name: str, experiment: Experiment, nodes: Sequence[float], *, discovery: bool = False
    ) -> None:
        self.name, self.nodes = name, np.array(nodes, dtype=float)
        self.two_sided = name in ("t", "t-tilde")
        self._experiment, self._sign = experiment, -1.0 if discovery else 1.0

    def fitter(self) -> Fitter | None:
        """Return what fits the toys at each node and then at the reference, if they need fits."""
        if self.name == "lep":
            return None
        experiment = self._experiment
        reference = (_FLOORS[self.name], math.inf) if self.name in _FLOORS else (0.0, 0.0)
        ranges = np.array([*((mu, mu) for mu in self.nodes[::-1]), reference])
        starts = [experiment.generating.at(mu).x for mu in self.nodes[::-1]]
        starts.append(starts[-1] if self.name in _FLOORS else experiment.generating.at(0.0).x)
        return experiment.fitter(ranges, np.array(starts))

    def observed_fits(self) -> Floats:
        """Return for the observed data what the fitter returns for one toy."""
        experiment, poi = self._experiment, self._experiment.poi
        if self.name == "lep":
            return np.zeros((1, 0, 3))
        for mu in self.nodes[[0, -1]]:
            experiment.observed.explore(mu)
        fits = [*map(experiment.observed.at, self.nodes[::-1]), self._reference()]
        return np.array([[(fit.deviance, fit.x[poi], fit.gradient[poi]) for fit in fits]])

    def __call__(self, data: Floats, fits: Floats, mu: float) -> Floats:
        """Return the statistic of each toy."""
        if self.name == "lep":
            weights, signal = self._lep(mu)
            return self._sign * (2 * signal + data[:, : weights.size] @ weights)
        held, (reference, fitted) = fits[:, -2::-1], fits[:, -1, :2].T
        profile = _hermite(self.nodes, held[..., 0], held[..., 2], mu)
        if self.name == "tevatron":
            return self._sign * (profile - reference)
        # A fit at a node may have found a lower minimum than the free one did.
        lowest = held[..., 0].min(axis=1)
        fitted = np.where(
            lowest < reference - 1e-4, self.nodes[held[..., 0].argmin(axis=1)], fitted
        )
        rise = np.maximum(profile - np.minimum(reference, lowest), 0.0)
        return np.where(fitted > mu, 0.0, rise) if self.name in ("q-tilde", "q") else rise

    def observed_slopes(self, mu: float) -> Floats:
        """Return the slope of the observed statistic in each datum."""
        experiment = self._experiment
        if self.name == "lep":
            weights = self._lep(mu)[0]
            return np.pad(weights, (0, experiment.laws.kinds.size - weights.size))
        slopes = experiment.likelihood.input_slopes(experiment.observed.at(mu), self._reference())
        return slopes[: experiment.laws.kinds.size]

    def _reference(self) -> Minimum:
        experiment = self._experiment
        return (
            experiment.best(_FLOORS[self.name])
            if self.name in _FLOORS
            else experiment.observed.at(0.0)
        )

    def _lep(self, mu: float) -> tuple[Floats, float]:
        model = self._experiment.model
        signal, background = mu * model.signal_yields, model.background_yields
        ratios = np.log1p(np.maximum(signal / np.where(background > 0, background, 1), -1 + 1e-9))
        # An event where there is no background outweighs all others, whichever bin it is in.
        return -2 * np.where((background > 0) | (signal == 0), ratios, 30.0), float(signal.sum())


def _hermite(nodes: Floats, values: Floats, slopes: Floats, at: float) -> Floats:
    """Return each row's cubic through the values and slopes at the two nodes around a point."""
    if nodes.size == 1:
        return values[:, 0]
    i = min(max(int(np.searchsorted(nodes, at)) - 1, 0), nodes.size - 2)
    width = nodes[i + 1] - nodes[i]
    t = (at - nodes[i]) / width
    rise = values[:, i + 1] - values[:, i]
    bend = (1 - t) * (width * slopes[:, i] - rise) - t * (width * slopes[:, i + 1] - rise)
    return values[:, i] + t * rise + t * (1 - t) * bend
