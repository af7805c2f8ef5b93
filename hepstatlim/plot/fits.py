"""The figures of fits and of estimators. Each draws on given Axes, or on new ones."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from hepstatlim.io.tex import literal
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError
from hepstatlim.model.estimates import Estimates, EstimatorStudy
from hepstatlim.model.formatting import rounded
from hepstatlim.plot.choices import by_label
from hepstatlim.plot.colours import BLUE, GREY, ORANGE, PURPLE, RED
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import minus, user_label

_LOOKS = (("k", "-"), (BLUE, "--"), (ORANGE, "-."), (RED, ":"), (PURPLE, "--"))
_METHODS = {
    "full": "Full ML",
    "binned": "Binned ML",
    "pearson": r"Pearson $\chi^2$",
    "neyman": r"Neyman $\chi^2$",
    "least squares": "Least squares",
}


def fitted(
    fits: Estimates | Mapping[str, Estimates],
    show: str = "data",
    *,
    parameter: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one fit, or several by label, over the first one's data.

    With ``show="likelihood"``, draw the fall of ln L in a parameter instead.
    """
    labelled = by_label(fits, Estimates)
    if choice(show, ("data", "likelihood"), "show") == "likelihood":
        return _fall(labelled, parameter, ax)
    drawn = [fit.drawn() for fit in labelled.values()]
    data = drawn[0]
    span = data.x if data.edges is None else data.edges
    grid = np.linspace(span.min(), span.max(), 600)
    with styled(ax) as axes:
        bars = (data.below, data.above)
        points = axes.errorbar(data.x, data.y, bars, fmt="o", color="k", elinewidth=1.5, zorder=3)
        entries: list[Entry] = [(points, "Data")]
        order = np.argsort(data.x)
        highest = np.interp(grid, data.x[order], (data.y + data.above)[order])
        for (label, fit), own, (colour, dashes) in zip(labelled.items(), drawn, cycle(_LOOKS)):
            curve = own.curve(grid)
            if data.edges is not None and own.edges is not None:
                curve = curve * np.diff(data.edges).min() / np.diff(own.edges).min()
            (line,) = axes.plot(grid, curve, dashes, color=colour)
            entries.append((line, _legend(label, fit, parameter, alone=len(drawn) == 1)))
            highest = np.fmax(highest, curve)
        axes.set(xlabel="x", ylabel="y")
        if data.edges is not None:
            axes.set(xlim=grid[[0, -1]], ylabel=f"Events / {np.diff(data.edges).min():.3g}")
            axes.set_ylim(bottom=min(0, np.min(data.y - data.below)))
        place_legend(axes, "", entries, grid, highest)
    return axes


def estimator(
    studies: EstimatorStudy | Mapping[str, EstimatorStudy],
    show: str = "estimates",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the estimates of one study, or of several by label, about the truth.

    With ``show="pulls"``, draw the pulls against a unit Gaussian instead.
    """
    labelled = by_label(studies, EstimatorStudy)
    pulls = choice(show, ("estimates", "pulls"), "show") == "pulls"
    samples = [v for s in labelled.values() if (v := s.pulls if pulls else s.estimates) is not None]
    if len(samples) < len(labelled):
        raise InputError("There are no pulls to draw. Have the estimator return (value, error).")
    first, pooled = next(iter(labelled.values())), np.concatenate(samples)
    span = tuple(np.quantile(pooled, [0.002, 0.998]))
    span = (-4.5, 4.5) if pulls and max(map(abs, span)) < 8 else span
    edges = np.histogram_bin_edges(pooled, min(round(2 * samples[0].size ** (1 / 3)), 50), span)
    grid, width = np.linspace(edges[0], edges[-1], 300), edges[1] - edges[0]
    with styled(ax) as axes:
        entries: list[Entry] = []
        highest = np.zeros(grid.size)
        for (label, s), values, (colour, dashes) in zip(labelled.items(), samples, cycle(_LOOKS)):
            shares = np.histogram(values, edges)[0] / values.size / width
            steps = axes.stairs(shares, edges, color=colour, linestyle=dashes, linewidth=2.2)
            text = f"bias {rounded(s.bias, s.bias_mc_error)}"
            if pulls:
                text = f"mean {s.pull_mean:.2f}, width {s.pull_width:.2f}"
            entries.append((steps, minus(f"{user_label(label)}: {text}" if label else text)))
            highest = np.fmax(highest, shares[np.searchsorted(edges[1:-1], grid)])
        if pulls:
            gaussian = np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi)
            fill = axes.fill_between(grid, gaussian, color=GREY, alpha=0.3, linewidth=0, zorder=0)
            entries.append((fill, "Unit Gaussian"))
            highest = np.fmax(highest, gaussian)
        else:
            (line,) = axes.plot([first.truth] * 2, [0, 1.05 * highest.max()], color=GREY, zorder=0)
            entries.append((line, "True value"))
        xlabel = minus("(Estimate - truth) / error") if pulls else "Estimate"
        axes.set(xlabel=xlabel, ylabel="Probability density", xlim=grid[[0, -1]], ylim=(0, None))
        place_legend(axes, "", entries, grid, 1.05 * highest)
    return axes


def _fall(fits: Mapping[str, Estimates], parameter: str | None, ax: Axes | None) -> Axes:
    name = next(iter(fits.values())).named(parameter)
    curves: list[tuple[Floats, Floats]] = [fit.fall(name) for fit in fits.values()]
    ends = min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves)
    with styled(ax) as axes:
        entries: list[Entry] = []
        for (label, fit), (x, fall), (colour, dashes) in zip(fits.items(), curves, cycle(_LOOKS)):
            (line,) = axes.plot(x, -fall, dashes, color=colour)
            entries.append((line, _legend(label, fit, name, alone=False)))
            if len(fits) == 1 and fit.errors[name]:
                parabola = -(((x - fit.values[name]) / fit.errors[name]) ** 2) / 2
                entries.append((axes.plot(x, parabola, "--", color=BLUE)[0], "Parabola"))
        for level, text in ((-0.5, "68.3%"), (-2.0, "95.4%")):
            axes.axhline(level, color=GREY, linewidth=1.2, zorder=0)
            across = axes.get_yaxis_transform()
            axes.text(0.97, level, text, transform=across, ha="right", va="bottom", size="small")
        axes.set(xlabel=literal(name), ylabel=r"$\ln L - \ln L_{max}$", xlim=ends, ylim=(-3, 0.2))
        place_legend(axes, "", entries, np.linspace(*ends, 50), np.zeros(50))
    return axes


def _legend(label: str, fit: Estimates, parameter: str | None, *, alone: bool) -> str:
    label = _METHODS.get(label or fit.method, user_label(label))
    names = list(fit.values) if parameter is None else [fit.named(parameter)]
    lines = [literal(minus(fit.quoted(name))) for name in names]
    if not alone:
        return f"{label}: {lines[0]}" if len(lines) == 1 else label
    if g := fit.goodness:
        lines.append(rf"$\chi^2$ / dof = {g.chi2:.1f} / {g.ndf}, p = {g.p:.2g}")
    return "\n".join([label, *lines])
