"""Simplified likelihoods: yields, and the covariance matrix of the background."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.io import input_limits as limits
from hepstatlim.io.json_entries import entry, numbers
from hepstatlim.io.third_moments import quadratic
from hepstatlim.io.units import PICOBARNS
from hepstatlim.model.array_checks import finite_array, positive_array
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Linear, Shape
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Parameter
from hepstatlim.model.samples import Channel, Sample

# Published matrices are rounded, so their correlations may be this far from a valid matrix.
_ROUNDING = 2e-3
_KEYS = ("observed", "background", "covariance", "signal", "bins", "name", "unit", "third_moment")
_UNUSED_KEYS = ("luminosity_inv_fb", "description")


class Background:
    """The counts and the background, to which any signal can be added."""

    def __init__(
        self,
        observed: ArrayLike | None,
        background: ArrayLike,
        covariance: ArrayLike,
        bins: Sequence[str] | None,
        name: str,
        third_moment: ArrayLike | None = None,
    ) -> None:
        self.conventions: dict[str, str] = {}
        mean = np.atleast_1d(positive_array(background, "background", or_zero=True))
        self._size = size = mean.size
        if mean.ndim > 1 or not size:
            raise InputError("background must be a flat list of at least one yield.")
        limits.SIMPLIFIED_BINS.check(size, "The simplified likelihood")
        counts = None if observed is None else self._per_bin(observed, "observed")
        matrix = np.atleast_2d(finite_array(covariance, "covariance"))
        shifts = pulls = self._shifts(matrix)
        skews = np.zeros(size)
        if third_moment is not None and any(third := self._per_bin(third_moment, "third_moment")):
            limits.SKEWED_BINS.check(size, "A likelihood with third moments")
            mean, slopes, skews, correlation = quadratic(mean, matrix, np.array(third))
            try:
                pulls = self._shifts(correlation)
            except InputError:
                raise InputError(
                    "No quadratic of Gaussians has this covariance and these third moments. "
                    "Check them, or leave third_moment out."
                ) from None
            shifts = pulls * slopes
            self.conventions["third moments"] = "quadratic in each bin"
        self._modes = [
            Parameter(
                f"{name} background mode {k}", 0.0, constraint=UNIT_GAUSSIAN, group="background"
            )
            for k in range(len(shifts))
        ]
        self._places = {name: slice(None)}
        if bins is not None:
            self._places = {str(label): slice(i, i + 1) for i, label in enumerate(bins)}
            if isinstance(bins, str) or len(bins) != size or len(self._places) != size:
                raise InputError(f"bins must be {size} different names, one for each bin.")
        self._channels = []
        for label, place in self._places.items():
            samples = (
                Sample(
                    "background", tuple(mean[place].tolist()), self._shapes(mean, shifts, place)
                ),
                *self._squares(skews, pulls, place),
            )
            self._channels.append(Channel(label, samples, counts and counts[place]))

    def model(self, signal: ArrayLike, unit: str | None) -> Model:
        """Return the model with a signal."""
        yields = self._per_bin(signal, "signal")
        channels = tuple(
            c._replace(samples=(Sample("signal", yields[place], (Linear("mu"),)), *c.samples))
            for c, place in zip(self._channels, self._places.values(), strict=True)
        )
        return Model(
            channels,
            (Parameter("mu", lower=0.0), *self._modes),
            unit=None if unit is None else choice(unit, PICOBARNS, "unit"),
            conventions=dict(self.conventions),
        )

    def _shapes(self, mean: Floats, shifts: Floats, place: slice) -> tuple[Shape, ...]:
        downs, ups = ((mean[place] + sign * shifts[:, place]).tolist() for sign in (-1, 1))
        rows = zip(self._modes, downs, ups, strict=False)
        return tuple(Shape(p.name, tuple(down), tuple(up)) for p, down, up in rows if down != up)

    def _squares(self, skews: Floats, pulls: Floats, place: slice) -> Iterator[Sample]:
        """Yield skew * (sum of pull * mode)^2, as each mode times a sum over those up to it."""
        zero = np.zeros(self._size)
        for k, mode in enumerate(self._modes if skews[place].any() else ()):
            products = 2 * skews * pulls[k] * pulls[: k + 1]
            products[k] /= 2
            if shapes := self._shapes(zero, products, place):
                yield Sample(f"skew {k}", tuple(zero[place].tolist()), (*shapes, Linear(mode.name)))

    def _per_bin(self, values: ArrayLike, what: str) -> tuple[float, ...]:
        array = np.atleast_1d(finite_array(values, what))
        if array.shape != (self._size,):
            raise InputError(f"{what} needs {self._size} numbers, as background has, in one list.")
        return tuple(array.tolist())

    def _shifts(self, covariance: Floats) -> Floats:
        """Return independent shifts (rows) whose outer products sum to the covariance."""
        if covariance.shape != (self._size,) * 2:
            raise InputError(
                f"covariance must be a {self._size} x {self._size} matrix. "
                "For independent errors, put their squares on its diagonal."
            )
        errors = np.sqrt(positive_array(np.diag(covariance), "Each variance", or_zero=True))
        # In units of the errors, a small bin is as accurate as a large one.
        scale = np.where(errors > 0, errors, 1e-50)
        correlation = covariance / scale / scale[:, None]
        for problem, wrong in (
            ("differs from its mirror image", abs(correlation - correlation.T) > _ROUNDING),
            ("is a correlation beyond 1", abs(correlation) > 1 + _ROUNDING),
        ):
            for row, column in np.argwhere(wrong).tolist():
                raise InputError(
                    f"covariance[{row}][{column}] {problem}. Give the whole matrix, in events "
                    "squared, with the variances on its diagonal."
                )
        sizes, directions = np.linalg.eigh((correlation + correlation.T) / 2)
        if sizes[0] < -_ROUNDING * self._size**0.5:
            raise InputError(
                f"covariance is not positive semi-definite: its correlations have the eigenvalue "
                f"{sizes[0]:.3g}. Check its signs and the order of its bins."
            )
        if sizes[0] < -1e-10:
            self.conventions["covariance"] = f"eigenvalues down to {sizes[0]:.2g} taken as 0"
        kept = np.flatnonzero(sizes > 1e-13 * max(sizes[-1], 1))[::-1]
        return (directions[:, kept] * np.sqrt(sizes[kept])).T * errors


def read_simplified(document: Mapping[str, Any], mass: float | None, *, skewed: bool) -> Model:
    """Return the model in a parsed file, whose signal is a list or a list for each mass.

    Its third moments are used only if ``skewed``.
    """
    for key in document.keys() - {*_KEYS, *_UNUSED_KEYS}:
        raise InputError(f"Unknown key {key!r:.40}. {nearest(key, _KEYS + _UNUSED_KEYS)}")
    if "signal" not in document:
        raise InputError("It has no 'signal'. Add the yields, or pass them to hsl.simplified.")
    where = "A simplified likelihood"
    background = Background(
        None if document.get("observed", ()) is None else _listed(document, "observed"),
        _listed(document, "background"),
        [
            numbers(row, "Each row of 'covariance'")
            for row in entry(document, "covariance", list, where)
        ],
        entry(document, "bins", list, where) if "bins" in document else None,
        entry(document, "name", str, where, default="SR"),
        _listed(document, "third_moment") if skewed else None,
    )
    if "third_moment" in document and not skewed:
        background.conventions["third moments"] = "not used"
    return background.model(_signal(document["signal"], mass), document.get("unit"))


def _listed(document: Mapping[str, Any], key: str) -> tuple[float, ...]:
    return numbers(document.get(key), repr(key))


def _signal(given: Any, mass: float | None) -> tuple[float, ...]:
    if not isinstance(given, dict):
        if mass is not None:
            raise InputError("It has one signal. Leave mass out.")
        return numbers(given, "'signal'")
    try:
        by_mass = {float(key): yields for key, yields in given.items()}
    except ValueError:
        raise InputError("The keys of 'signal' must be masses, such as \"500\".") from None
    if mass not in by_mass:
        masses = ", ".join(given)
        raise InputError(
            f"It has the masses {masses:.300}. Choose one with --mass, or load(file, mass=)."
        )
    return numbers(by_mass[mass], f"'signal' at {mass:g}")
