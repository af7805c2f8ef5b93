"""The figures of scans, of statistics' distributions and of projections."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import PchipInterpolator
from scipy.special import chdtr, chdtri

from hepstatlim.model.arrays import Floats
from hepstatlim.model.curve_results import CLsCurve, LikelihoodScan, Projection
from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.statistic_results import GoodnessOfFit, StatisticDistributions
from hepstatlim.plot.choices import by_label, changes_of
from hepstatlim.plot.colours import (
    ERROR_BLUE,
    GREY,
    PURPLE,
    THEORY_RED,
    expected_bands,
)
from hepstatlim.plot.diagnostics_parts import (
    Labels,
    checked,
    data_note,
    joined,
    short,
    signal_label,
    strength_label,
)
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.style import labelled
from hepstatlim.plot.text import minus, user_label, with_unit
from hepstatlim.plot.ticks import number_axis

_MU = r"\mathit{\mu}"
_CLS = r"CL$_\mathrm{s}$"


def likelihood_scan(
    result: LikelihoodScan,
    *,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the profiled -2 ln L, and the same without systematics."""
    x = np.array(checked(result, LikelihoodScan).values)
    quoted = rounded(result.best, result.errors[1], -result.errors[0])
    with labelled(changes_of(labels, style=style), ax) as axes:
        top = max([1.5, *(1.02 * rise for rise in result.rise if rise < np.inf)])
        entries: list[Entry] = [(_line(axes, *_cut(x, result.rise, top), "k-"), "Profiled")]
        if result.statistical:
            line = _line(axes, *_cut(x, result.statistical, top), "--", color=ERROR_BLUE)
            entries.append((line, "Statistical only"))
        for sigma in (sigma for sigma in (1, 2) if sigma**2 < top):
            axes.axhline(sigma**2, color=GREY, linewidth=1.1, zorder=0)
            across = axes.get_yaxis_transform()
            axes.text(
                1.008, sigma**2, rf"${sigma}\sigma$", transform=across, va="center", size="x-small"
            )
        of_signal = result.parameter == result.poi_name
        axes.set(ylim=(0, top), ylabel=r"$-2\,\Delta\ln\mathit{L}$")
        axes.set_xlabel(strength_label(result) if of_signal else short(result.parameter))
        title = joined(
            data_note(result), minus(f"Best fit {quoted}"), "at a bound" * (0 in result.errors)
        )
        _finish(
            axes, title, entries, x, np.clip(result.statistical or result.rise, min(4, top), top)
        )
    return axes


def _cut(x: Any, y: Any, top: float) -> tuple[Floats, Floats]:
    """Return a curve on a fine grid, smooth and without overshoot, up to a height."""
    x, y = np.asarray(x, float), np.minimum(y, 1e6)
    fine = np.union1d(x, np.linspace(x[0], x[-1], 1500))
    heights = PchipInterpolator(x, y)(fine) if x.size > 1 else y
    return fine, np.where(heights <= top, heights, np.nan)


def cls_curve(
    result: CLsCurve, *, style: str | None = None, labels: Labels = None, ax: Axes | None = None
) -> Axes:
    """Draw CLs against the signal strength, with its expected band and the level of exclusion."""
    mu, alpha = np.array(checked(result, CLsCurve).mu), 1 - result.cl
    with labelled(changes_of(labels, style=style), ax) as axes:
        entries: list[Entry] = []
        if result.cls:
            points = axes.errorbar(mu, result.cls, result.mc_errors, fmt="ko-", ms=5, zorder=4)
            entries.append((points, _seen(result) + _at(result.limit, result.limit_noise)))
        median = _line(axes, mu, result.expected[2], "k--")
        entries.append((median, "Median expected" + _at(result.expected_limit)))
        entries += _bands(axes, mu, result.expected, result.quantiles)
        level = axes.axhline(alpha, color=THEORY_RED, linewidth=1.5, zorder=3)
        entries.append((level, f"{percent(result.cl)} CL"))
        axes.set(ylim=(0, 1.02), xlabel=strength_label(result), ylabel=_CLS)
        if alpha < 0.04:  # on a linear axis the level would merge with the frame
            axes.set(ylim=(alpha / 30, 1.3), yscale="log")
        title = joined(data_note(result), result.calculator.capitalize())
        curves = np.array([*result.expected, result.cls or result.expected[2], [alpha] * mu.size])
        _finish(axes, title, entries, mu, curves.max(axis=0))
        bottom = axes.get_ylim()[0]
        axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= 1.001])
    return axes


def statistic_distributions(
    result: StatisticDistributions,
    *,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the statistic in toys under both hypotheses, over the asymptotic distributions."""
    edges = np.array(checked(result, StatisticDistributions).edges)
    centres, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    with labelled(changes_of(labels, style=style), ax) as axes:
        entries: list[Entry] = []
        highest = np.zeros(centres.size)
        for found, name, colour, marker, dashes, shift in (
            (result.signal, signal_label(result, result.mu), THEORY_RED, "o", "-", -0.1),
            (result.background, "Background", ERROR_BLUE, "s", "--", 0.1),
        ):
            counts = np.where(found.counts, found.counts, np.nan)
            shares, noise = counts / found.toys, np.sqrt(counts) / found.toys
            points = axes.errorbar(
                centres + shift * width, shares, noise, fmt=marker, c=colour, lw=1.4
            )
            steps = axes.stairs(
                found.asymptotic, edges, baseline=None, color=colour, ls=dashes, lw=2
            )
            entries += [(points, f"{name}, toys"), (steps, f"{name.split()[0]}, asymptotic")]
            highest = np.fmax.reduce([highest, shares + noise, np.array(found.asymptotic)])
        axes.set(yscale="log", ylim=(0.3 / result.signal.toys, 1.2 * highest.max()))
        if result.observed is not None:
            entries.append(_observed(axes, result.observed, edges, highest))
        name = (
            r"$\mathit{q}_0$"
            if result.statistic == "q0"
            else rf"$\tilde{{\mathit{{q}}}}_{{{_MU}}}$"
        )
        axes.set(xlabel=name, ylabel="Probability per bin")
        _finish(axes, data_note(result), entries, *_outline(edges, highest))
    return axes


def goodness_of_fit(
    result: GoodnessOfFit,
    *,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the observed statistic against the chi-square distribution, and any toys."""
    ndf, edges = checked(result, GoodnessOfFit).ndf, np.array(result.edges)
    if not result.toys:
        low, high = chdtri(ndf, [1 - 1e-4, 1e-3])
        low, high = (
            min(low, result.statistic) * (ndf > 20),
            max(high, min(result.statistic, 2 * high)),
        )
        edges = np.linspace(0.95 * low, 1.05 * high, 201)
    width = edges[1] - edges[0]
    with labelled(changes_of(labels, style=style), ax) as axes:
        entries: list[Entry] = []
        highest = np.zeros(edges.size - 1)
        if result.toys:
            highest = np.array(result.counts) / result.toys / width
            bars = axes.stairs(highest, edges, fill=True, color="#c4d8fe")
            entries.append((bars, f"{result.toys} toys"))
        if ndf:
            fine = np.linspace(edges[0], edges[-1], 201)
            density = np.diff(chdtr(ndf, fine)) / (fine[1] - fine[0])
            line = _line(axes, (fine[1:] + fine[:-1]) / 2, density, "-", color=ERROR_BLUE)
            entries.append((line, rf"$\chi^2$, {ndf} degree{'s' * (ndf > 1)} of freedom"))
            highest = np.fmax(highest, np.diff(chdtr(ndf, edges)) / width)
        axes.set_ylim(0, 1.08 * highest.max())
        entries.append(_observed(axes, result.statistic, edges, highest))
        axes.set_xlabel(r"$-2\,\ln(\mathit{L}\,/\,\mathit{L}_\mathrm{saturated})$")
        axes.set_ylabel("Probability density")
        regions = "control regions" * (result.blind and "injected" not in result.conventions)
        title = joined(data_note(result), regions, rf"$\mathit{{p}}$ {result.quoted}")
        _finish(axes, title, entries, *_outline(edges, highest))
    return axes


def projection(
    results: Projection | Mapping[str, Projection],
    *,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the expected limit against luminosity. Of several by label, the first has its band."""
    named = by_label(results, Projection, "Median expected")
    first = next(iter(named.values()))
    factors, band = np.array(first.factors), np.array(first.expected).T
    with labelled(changes_of(labels, style=style), ax) as axes:
        entries: list[Entry] = []
        looks = cycle((("k", "o--"), (ERROR_BLUE, "s-"), (THEORY_RED, "^-."), (PURPLE, "v:")))
        everything = [band.ravel()]
        for (label, result), (colour, look) in zip(named.items(), looks, strict=False):
            medians = np.array(result.expected)[:, 2]
            points = axes.errorbar(result.factors, medians, result.mc_errors, fmt=look, c=colour)
            entries.append((points, user_label(label)))
            everything.append(medians)
        if factors.size == 1:
            factors, band = factors * [0.9, 1.1], band.repeat(2, axis=1)
        entries += _bands(axes, factors, band, first.quantiles)
        shown = np.concatenate(everything)
        shown = shown[(shown > 0) & np.isfinite(shown)]
        ends = (shown.min() / 1.3, shown.max() * 1.15) if shown.size else (0.5, 2.0)
        axes.set(xscale="log", yscale="log", ylim=ends, xlabel="Luminosity / present luminosity")
        limit = f"{percent(first.cl)} CL limit on " + (
            "the cross section" if first.unit else f"${_MU}$"
        )
        axes.set_ylabel(with_unit(limit, first.unit))
        rules = set(first.scaling.values()) if len(named) == 1 else set()
        rule = min(rules) if len(rules) == 1 else "by source"
        title = f"Relative systematics: {rule}" if rules else ""
        _finish(axes, title, entries, factors, np.minimum(band[4], ends[1]))
    return axes


def _line(ax: Axes, x: Any, y: Any, look: str, **options: Any) -> Any:
    return ax.plot(x, y, look, zorder=3, **options)[0]


def _seen(result: CLsCurve) -> str:
    return "Pseudo-data" if "injected" in result.conventions else "Observed"


def _at(limit: float | None, noise: float | None = None) -> str:
    if limit is not None and noise:
        return f" (limit {limit:#.3g}, toy noise {noise:.1g})".replace(".,", ",")
    return "" if limit is None else f" (limit {limit:#.3g})".replace(".)", ")")


def _bands(ax: Axes, x: Floats, edges: Any, levels: Sequence[float]) -> list[Entry]:
    return [
        (ax.fill_between(x, edges[low], edges[high], color=colour, lw=0, zorder=order), label)
        for low, high, label, colour, order in expected_bands(levels)
    ]


def _observed(ax: Axes, value: float, edges: Floats, highest: Floats) -> Entry:
    """Mark a value with a line that the outline ``highest`` then holds too."""
    at = min(value, edges[-1] - 0.004 * np.ptp(edges))
    place, top = np.searchsorted(edges[1:-1], at), 0.6 * highest.max()
    highest[place] = max(highest[place], top)
    line = _line(
        ax, [at, at], [ax.get_ylim()[0], top], "k-", marker="v", markevery=[1], clip_on=False
    )
    return line, f"Observed: {value:.3g}" + " (off scale)" * bool(value > edges[-1])


def _outline(edges: Floats, heights: Floats) -> tuple[Floats, Floats]:
    return edges.repeat(2)[1:-1], heights.repeat(2)


def _finish(ax: Axes, title: str, entries: Sequence[Entry], x: Floats, highest: Floats) -> None:
    if x[-1] > x[0]:
        ax.set_xlim(x[0], x[-1])
    across = np.union1d(x, np.linspace(x[0], x[-1], 200))
    place_legend(
        ax, title, entries, np.r_[x, across], np.r_[highest, np.interp(across, x, highest)]
    )
    number_axis(ax.xaxis)
    number_axis(ax.yaxis)
