"""The posterior of the signal strength, under one prior or several."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from hepstatlim.io.tex import literal
from hepstatlim.model.bayes_results import Posterior, PriorSensitivity
from hepstatlim.model.checks import choice
from hepstatlim.model.formatting import percent
from hepstatlim.plot.choices import by_label
from hepstatlim.plot.colours import BLUE, GREY, ORANGE, PURPLE, RED
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import with_unit

_LOOKS = ((BLUE, "-"), (ORANGE, "--"), (RED, "-."), (PURPLE, ":"), (GREY, "-"), ("k", "--"))
_SHOWN = 0.995


def posterior(
    result: Posterior | PriorSensitivity | Mapping[str, Posterior],
    *,
    cl: float | None = None,
    interval: str = "upper",
    ax: Axes | None = None,
) -> Axes:
    """Draw a posterior with a credible set shaded, or several by name with their sets' ends.

    ``interval`` is ``"upper"`` (95% by default), ``"central"`` or ``"shortest"`` (68.27%).
    """
    interval = choice(interval, ("upper", "central", "shortest"), "interval")
    if isinstance(result, PriorSensitivity):
        cl = result.cl if cl is None and interval == "upper" else cl
        result = result.posteriors
    curves = by_label(result, Posterior, "Posterior")
    cl = (0.95 if interval == "upper" else 0.6827) if cl is None else cl
    sets = {
        name: ((0.0, curve.quantile(cl)),)
        if interval == "upper"
        else curve.interval(cl, shortest=interval == "shortest").pieces
        for name, curve in curves.items()
    }
    farthest = max(pieces[-1][1] for pieces in sets.values())
    right = min(max(c.quantile(max(_SHOWN, cl)) for c in curves.values()), 2.5 * farthest)
    left = min(curve.quantile(1e-4) for curve in curves.values())
    left = left if left > right / 3 else 0.0
    mu = np.linspace(left, right + 0.08 * (right - left), 1001)[1:]
    # A density that is infinite at 0 must not flatten the others.
    tallest = max(
        curve.pdf(mu[mu >= curve.quantile(0.2)]).max(initial=0) for curve in curves.values()
    )
    with styled(ax) as axes:
        entries: list[Entry] = []
        for (name, curve), (colour, dashes) in zip(curves.items(), cycle(_LOOKS)):
            (line,) = axes.plot(mu, curve.pdf(mu), color=colour, linestyle=dashes)
            quoted = _quoted(sets[name], interval)
            if len(curves) > 1:
                ends = [end for piece in sets[name] for end in piece if end]
                axes.vlines(ends, 0, curve.pdf(ends), colors=colour, linewidth=1.5)
                axes.plot(ends, curve.pdf(ends), "o", color=colour)
                entries.append((line, f"{literal(name)}: {quoted}"))
                continue
            for low, high in sets[name]:
                inside = np.linspace(max(low, mu[0]), high, 400)
                area = axes.fill_between(inside, curve.pdf(inside), color=colour, alpha=0.3, lw=0)
            entries += [(line, literal(name)), (area, quoted)]
        unit = next(iter(curves.values())).unit
        axes.set_xlabel(with_unit("Cross section" if unit else "Signal strength", unit))
        axes.set_ylabel(with_unit("Posterior density", unit and f"1/{unit}"))
        axes.set(xlim=(left, mu[-1]), ylim=(0, 1.25 * tallest))
        highest = np.minimum(np.max([c.pdf(mu) for c in curves.values()], axis=0), 1.2 * tallest)
        kind = "upper limit" if interval == "upper" else f"{interval} interval"
        priors = {literal(str(curve.prior)) for curve in curves.values()}
        title = f"{percent(cl)} {kind}" + (f", prior {min(priors)}" if len(priors) == 1 else "")
        place_legend(axes, title, entries, mu, highest)
    return axes


def _quoted(pieces: tuple[tuple[float, float], ...], interval: str) -> str:
    if interval == "upper":
        return f"< {pieces[0][1]:.4g}"
    return ", ".join(f"[{low:.4g}, {high:.4g}]" for low, high in pieces)
