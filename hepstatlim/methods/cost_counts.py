"""A cost function's counts as a binned model, by which its calculator is chosen."""

from collections.abc import Callable

import numpy as np

from hepstatlim.methods.regularity import LITTLE_SIGNAL
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_terms import Counts, Gaussians
from hepstatlim.model.modifiers import Linear, Shape
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Parameter
from hepstatlim.model.samples import Channel, Sample


def as_counts(signal: Floats, background: Floats) -> Model:
    """Return the model of some counts whose yields are known."""
    return _varied(np.array([signal, np.maximum(background, 0.0)]), [])


@np.errstate(all="ignore")
def with_uncertainties(model: CostModel, null: Floats, strength: float) -> Model | None:
    """Return the counts that the signal enters, with a shift for each uncertainty of the fit.

    ``null`` is the fit without signal, and ``strength`` a signal that would just be seen.
    """
    space = model.space

    def means(x: Floats) -> Floats:
        return np.concatenate([term.asimov(x) for term in model.terms if isinstance(term, Counts)])

    def yields(x: Floats) -> Floats:
        x = np.clip(x, space.lower, space.upper)
        background = means(x)
        x[space.poi] = strength
        return np.array([(means(x) - background) / strength, np.maximum(background, 0.0)])

    signal, background = nominal = yields(null)
    if not (used := signal > 1e-9 * signal.max(initial=0.0)).any():
        return None
    share = np.where(used, signal / (background + strength * signal / 2), 0.0)
    away = (share < LITTLE_SIGNAL * share.max()) & (background > 0)
    noise = np.sqrt(background[away])
    sides = []
    for move in _moves(model, null, lambda x: means(x)[away] / noise):
        pair = np.array([_defined(yields, null + sign * move, nominal) for sign in (-1, 1)])
        # Where one side is undefined, as at a width of 0, it mirrors the other.
        pair = np.where(np.isfinite(pair), pair, 2 * nominal - pair[::-1])
        sides.append(np.where(np.isfinite(pair), pair, nominal)[..., used])
    return _varied(nominal[:, used], sides)


def _moves(model: CostModel, null: Floats, sidebands: Callable[[Floats], Floats]) -> Floats:
    """Return independent moves of one standard deviation, as rows.

    The constraints and the ``sidebands``, in units of their noise, set them.
    """
    space, measured = model.space, [term for term in model.terms if isinstance(term, Gaussians)]

    def pulls(x: Floats) -> Floats:
        return np.concatenate([sidebands(x), *(term.asimov(x) / term.errors for term in measured)])

    centre = pulls(null)
    steps, changes = np.zeros((null.size, null.size)), np.zeros((null.size, centre.size))
    for i in set(np.flatnonzero(space.lower < space.upper).tolist()) - {space.poi}:
        moved = space.response(pulls, null, i, 1e-6)
        if size := np.linalg.norm(change := pulls(moved) - centre):
            steps[i], changes[i] = (moved - null) / size, change / size
    curvatures, axes = np.linalg.eigh(changes @ changes.T)
    known = curvatures > 1e-8
    return (axes[:, known] / np.sqrt(curvatures[known])).T @ steps


def _defined(yields: Callable[[Floats], Floats], x: Floats, nominal: Floats) -> Floats:
    try:
        return yields(x)
    except (ArithmeticError, ValueError, TypeError):
        return nominal * np.nan


def _varied(nominal: Floats, sides: list[Floats]) -> Model:
    """Return a model from rows of signal and background, and those down and up for each shift."""
    names = [f"uncertainty {i}" for i in range(len(sides))]
    signal, background = (
        [
            Shape(name, tuple(down[row]), tuple(up[row]))
            for name, (down, up) in zip(names, sides, strict=True)
        ]
        for row in (0, 1)
    )
    counts = tuple(nominal[1].tolist())
    samples = (
        Sample("signal", tuple(nominal[0].tolist()), (Linear("mu"), *signal)),
        Sample("background", counts, tuple(background)),
    )
    nuisances = (Parameter(name, 0.0, constraint=UNIT_GAUSSIAN) for name in names)
    return Model((Channel("cost", samples, counts),), (Parameter("mu"), *nuisances))
