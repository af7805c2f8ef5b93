"""The cost of fitting a density to events or to a histogram in four ways, and its goodness."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from iminuit import cost as costs
from scipy.special import chdtrc

from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost_reading import Pearson
from hepstatlim.model.cost_terms import pearson_chi2, poisson_deviance
from hepstatlim.model.errors import InputError
from hepstatlim.model.estimates import Goodness
from hepstatlim.model.event_grid import cell_edges, quadrature

METHODS = ("full", "binned", "pearson", "neyman")
NONE = np.empty(0)

_STATISTICS = {"binned": "likelihood ratio", "pearson": "Pearson", "neyman": "Neyman"}
_LEAST_CELLS = 100
_ENOUGH = 5.0  # events expected in a bin, for the chi-square law


class Sample(NamedTuple):
    """Events, a histogram, or both. What is missing is `NONE`."""

    events: Floats
    edges: Floats | None
    """Those of the bins, or the two ends of the range. None for events without a range."""
    counts: Floats = NONE
    variances: Floats = NONE


class Distribution:
    """A user's density, integrated over the bins or the range of a sample."""

    def __init__(
        self,
        sample: Sample,
        density: Callable[..., Floats],
        method: str,
        *,
        extended: bool,
        parts: int = 1,
    ) -> None:
        self.sample, self._density, self._method, self._extended = sample, density, method, extended
        self._grid, edges = None, sample.edges
        if method == "full":
            self.size = float(sample.events.size)
            if edges is not None:
                self._grid = quadrature(cell_edges(sample.events, edges[0], edges[-1]), parts)
        else:
            assert edges is not None
            self.size = float(sample.counts.sum())
            self._grid = quadrature(edges, parts * -(-_LEAST_CELLS // sample.counts.size))

    def integrals(self, *values: float) -> Floats:
        """Return the density's integral over each cell. Without a range it is taken to be 1."""
        if self._grid is None:
            return np.ones(1)
        points, weights = self._grid
        density = self._density(points.ravel(), *values).reshape(points.shape)
        return (np.where(density < 0, np.nan, density) * weights).sum(axis=1)

    def means(self, *values: float) -> Floats:
        """Return the events expected in each cell."""
        integrals = self.integrals(*values)
        return integrals if self._extended else self.size * integrals / integrals.sum()

    def intensity(self, x: Floats, *values: float) -> tuple[float, Floats]:
        """Return the expected total, and the events per unit of x."""
        total, density = float(self.integrals(*values).sum()), self._density(x, *values)
        if (edges := self.sample.edges) is not None:
            density = np.where((x < edges[0]) | (x > edges[-1]), 0.0, density)
        return (total, density) if self._extended else (self.size, density * self.size / total)

    def agrees_with(self, finer: "Distribution", values: Floats) -> bool:
        """Whether a finer quadrature moves the means by under 1% of their Poisson error."""
        with np.errstate(all="ignore"):
            coarse, fine = self.integrals(*values), finer.integrals(*values)
        return pearson_chi2(coarse / fine.sum(), fine / fine.sum()) * self.size < 1e-4

    def cost(self, names: Sequence[str]) -> Any:
        """Return iminuit's cost function."""
        events, edges, counts, variances = self.sample
        if self._method == "full":
            if self._extended:
                return costs.ExtendedUnbinnedNLL(events, self.intensity, name=names)
            return costs.UnbinnedNLL(
                events, lambda x, *v: self.intensity(x, *v)[1] / self.size, name=names
            )
        assert edges is not None
        if self._method == "binned":
            kind = costs.ExtendedBinnedNLL if self._extended else costs.BinnedNLL
            widths = np.diff(edges) * (1.0 if self._extended else self.size)
            return kind(
                counts,
                edges,
                lambda _, *v: self.means(*v) / widths,
                use_pdf="approximate",
                name=names,
            )
        if self._method == "neyman":
            used = np.flatnonzero(variances)
            points = used, counts[used], np.sqrt(variances[used])
            return costs.LeastSquares(*points, lambda _, *v: self.means(*v)[used], name=names)
        return Pearson(counts, self.means, not self._extended)

    def goodness(self, values: Sequence[float]) -> Goodness | None:
        """Return the statistic that was minimised, or Pearson's after merging sparse bins."""
        _, _, counts, variances = self.sample
        if self._method == "full":
            return None  # the value of an unbinned likelihood says nothing of the fit
        means, fitted = self.means(*values), len(values) + (not self._extended)
        if np.array_equal(counts, variances) and (
            means.min() < 1 or np.mean(means < _ENOUGH) > 0.2
        ):
            starts = _merged(means)  # Cochran's rule fails
            chi2 = pearson_chi2(np.add.reduceat(counts, starts), np.add.reduceat(means, starts))
            return goodness(chi2, len(starts) - fitted, f"Pearson, merged into {len(starts)} bins")
        used = variances > 0 if self._method == "neyman" else np.ones(counts.size, bool)
        if self._method == "neyman":
            chi2 = float(costs.chi2(counts[used], variances[used] ** 0.5, means[used]))
        else:
            chi2 = (poisson_deviance if self._method == "binned" else pearson_chi2)(counts, means)
        return goodness(chi2, int(used.sum()) - fitted, _STATISTICS[self._method])

    def doubts(self, parameters: int) -> list[str]:
        """Refuse too few bins, and name those that Neyman's chi-square cannot use."""
        if self._method == "full":
            return []
        empty = int(np.sum(self.sample.variances == 0)) if self._method == "neyman" else 0
        bins = self.sample.variances.size - empty
        if bins < parameters + (not self._extended):
            raise InputError(
                f"{bins} usable bins cannot fix {parameters} parameters. Use more bins."
            )
        left_out = (
            f"Neyman's chi-square has no error for an empty bin, so {empty} were left out, which "
            'biases the fit. method="binned" uses them.'
        )
        return [left_out] if empty else []


def goodness(chi2: float, ndf: int, statistic: str) -> Goodness | None:
    """Return a chi-square with its probability, if a degree of freedom is left."""
    if ndf < 1:
        return None
    return Goodness(chi2=chi2, ndf=ndf, p=float(chdtrc(ndf, max(chi2, 0.0))), statistic=statistic)


def _merged(means: Floats) -> list[int]:
    """Return the first bin of each group of neighbours that expects enough events."""
    starts, expected = [0], 0.0
    for i, mean in enumerate(means.tolist(), start=1):
        expected += mean
        if expected >= _ENOUGH:
            starts.append(i)
            expected = 0.0
    return starts[:-1] or [0]
