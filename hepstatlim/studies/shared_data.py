"""Background-only data sets that the models of all masses share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr, pdtr

from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.model.arrays import Floats, Positions
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN
from hepstatlim.model.errors import InputError

_ALIKE = 0.1  # in Poisson standard deviations
_SWEEPS = 50
_QUANTILES = 2000
_WAY_OUT = (
    "Give every model all the channels, with no signal in those that it does not use, or leave "
    "out the global p-value with look_elsewhere=False (--no-look-elsewhere)."
)


class Split(NamedTuple):
    """Disjoint cells of events, for selections that depend on the mass."""

    bins: Mapping[float, NDArray[np.int32]]
    """By mass, each cell's bin, or -1."""
    background: Floats
    variances: Floats
    """Of the background, from MC statistics."""
    mc_parameters: Mapping[float, Sequence[str]]
    """By mass, the name of each bin's factor for those."""


class _Mass(NamedTuple):
    cells: Positions
    bins: Positions
    """The bin to which each of those cells adds."""
    scores: Positions
    """For each parameter, the normal score that it shares with those of its name."""
    of_cells: Mapping[int, tuple[Positions, Floats]]
    """For a parameter of MC statistics, the cells whose scores make its own, and their shares."""
    means: Floats
    kinds: Positions
    weights: Floats


class SharedData:
    """Draws counts by cell, and auxiliary measurements by name. It can be pickled.

    Without a `Split`, a cell is a count's name. Measurements of one name take the same quantile,
    each of its own distribution, since a mass's signal can change a constraint's width.
    """

    def __init__(self, experiments: Mapping[float, Experiment], split: Split | None) -> None:
        fitted = split is None and next(iter(experiments.values())).from_data
        means = {mass: _background(e, fitted=fitted) for mass, e in experiments.items()}
        if fitted and _unlike_count(experiments, means):  # the masses fit different bins
            fitted, means = False, {m: _background(e, fitted=False) for m, e in experiments.items()}
        self.asimov = "postfit" if fitted else "prefit"
        counts = {mass: means[mass][: e.laws.bins] for mass, e in experiments.items()}
        if split is not None:
            self._cell_means, places = _cells(split, counts)
        elif unlike := _unlike_count(experiments, means):
            raise InputError(f"{unlike}, so no one data set serves both. {_WAY_OUT}")
        else:
            self._cell_means, places = _named_cells(experiments, counts)
        names: dict[str, int] = {}
        self._masses = []
        for mass, e in experiments.items():
            own = [p.name for p in e.likelihood.parameters]
            scores = np.array([names.setdefault(name, len(names)) for name in own])
            of_cells = _cell_scores(split, mass, own) if split else {}
            self._masses.append(
                _Mass(*places[mass], scores, of_cells, means[mass], e.laws.kinds, e.laws.weights)
            )
        self._scores = len(names), 0 if split is None else split.background.size

    def draw(self, rng: np.random.Generator, size: int) -> list[Floats]:
        """Return for each mass a row of data per toy: the counts, then the constraints' centres."""
        cells = rng.poisson(np.minimum(self._cell_means, 1e18), (size, self._cell_means.size))
        named, in_cells = (rng.standard_normal((size, count)) for count in self._scores)
        drawn = []
        for mass in self._masses:
            data, bins = np.tile(mass.means, (size, 1)), mass.means.size - mass.scores.size
            data[:, :bins] = 0.0
            np.add.at(data.T, mass.bins, cells.T[mass.cells])
            for p in np.flatnonzero(mass.weights[bins:]).tolist():
                scores = named[:, mass.scores[p]]
                if p in mass.of_cells:
                    scores = in_cells[:, mass.of_cells[p][0]] @ mass.of_cells[p][1]
                i = bins + p
                data[:, i] = _measured(mass.kinds[i], mass.means[i], mass.weights[i], scores)
            drawn.append(data)
        return drawn


def check_counts_agree(models: Mapping[float, Model]) -> None:
    """Refuse models in which one name stands for different events."""
    seen: dict[str, tuple[float, float]] = {}
    for mass, model in models.items():
        for name, count in zip(model.count_inputs, model.counts.tolist(), strict=True):
            other, first = seen.setdefault(name, (mass, count))
            if first != count:
                raise InputError(
                    f"The {name} is {first:g} at mass {other:g} and {count:g} at mass {mass:g}, so "
                    f"it is unknown which events the masses share. {_WAY_OUT}"
                )


def _background(experiment: Experiment, *, fitted: bool) -> Floats:
    likelihood = experiment.likelihood
    if fitted:
        return experiment.generating.at(0.0).expected
    return likelihood.asimov(likelihood.starts(None))


def _unlike_count(
    experiments: Mapping[float, Experiment], means: Mapping[float, Floats]
) -> str | None:
    seen: dict[str, tuple[float, float]] = {}
    for mass, experiment in experiments.items():
        for name, mean in zip(experiment.model.count_inputs, means[mass].tolist(), strict=False):
            other, first = seen.setdefault(name, (mass, mean))
            if abs(mean - first) > _ALIKE * max(mean, first) ** 0.5 + 1e-6:
                return (
                    f"The {name} has a background of {first:.4g} at mass {other:g} and of "
                    f"{mean:.4g} at mass {mass:g}"
                )
    return None


def _named_cells(
    experiments: Mapping[float, Experiment], counts: Mapping[float, Floats]
) -> tuple[Floats, dict[float, tuple[Positions, Positions]]]:
    names: dict[str, int] = {}
    places = {}
    for mass, experiment in experiments.items():
        cells = [names.setdefault(name, len(names)) for name in experiment.model.count_inputs]
        places[mass] = np.array(cells), np.arange(len(cells))
    every = np.concatenate([cells for cells, _ in places.values()])
    return np.bincount(every, np.concatenate(list(counts.values()))) / np.bincount(every), places


def _cells(
    split: Split, counts: Mapping[float, Floats]
) -> tuple[Floats, dict[float, tuple[Positions, Positions]]]:
    """Return means that sum to every bin's background, though some cells' yields are negative.

    The cells are scaled to each mass in turn. What a bin still lacks is a cell of its own.
    """
    means = np.maximum(split.background, 0.0)
    inside = {mass: np.flatnonzero(split.bins[mass] >= 0) for mass in counts}
    bins = {mass: split.bins[mass][cells].astype(np.intp) for mass, cells in inside.items()}

    def sums(mass: float) -> Floats:
        return np.bincount(bins[mass], means[inside[mass]], counts[mass].size).astype(float)

    for mass in list(counts) * _SWEEPS:
        means[inside[mass]] *= (counts[mass] / np.maximum(sums(mass), 1e-200))[bins[mass]]
    places, rests, first = {}, [], means.size
    for mass, wanted in counts.items():
        rests.append(np.maximum(wanted - sums(mass), 0.0))
        own = np.arange(wanted.size)
        places[mass] = np.append(inside[mass], first + own), np.append(bins[mass], own)
        first += own.size
    return np.concatenate([means, *rests]), places


def _cell_scores(
    split: Split, mass: float, names: list[str]
) -> dict[int, tuple[Positions, Floats]]:
    found = {}
    for index, name in enumerate(split.mc_parameters[mass]):
        cells = np.flatnonzero(split.bins[mass] == index)
        if name in names and (total := split.variances[cells].sum()) > 0:
            found[names.index(name)] = cells, np.sqrt(split.variances[cells] / total)
    return found


def _measured(kind: int, mean: float, trials: float, scores: Floats) -> Floats:
    """Return an auxiliary measurement at the quantiles that have these normal scores."""
    if kind == GAUSSIAN:
        return mean + scores * trials**-0.5
    most = np.inf
    if kind == BINOMIAL:
        most = trials = max(round(trials), 1)
        mean = min(max(mean, 0.0), 1.0)
    events = max(mean * trials, 0.0)
    reach = 7 * events**0.5 + 12
    low, high = int(max(events - reach, 0)), int(min(events + reach, most))
    counts = np.arange(low, high + 1, (high - low) // _QUANTILES + 1, dtype=float)
    below = bdtr(counts, int(trials), mean) if kind == BINOMIAL else pdtr(counts, events)
    return counts[np.searchsorted(below[:-1], ndtr(scores))] / trials
