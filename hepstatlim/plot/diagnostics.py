"""Every figure of a set of diagnostics."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from hepstatlim.model import curve_results, parameter_results, statistic_results
from hepstatlim.model.diagnostic import Diagnostic
from hepstatlim.model.yield_results import FittedYields
from hepstatlim.plot import diagnostics_curves as curves
from hepstatlim.plot import diagnostics_parameters as parameters
from hepstatlim.plot.diagnostics_parts import Labels, checked
from hepstatlim.plot.diagnostics_yields import distributions, yields
from hepstatlim.plot.figure import offscreen

Drawing = tuple[str, Callable[..., Axes]]
"""The end of a figure's name, and what draws it from its result."""

_MOST_CHANNELS = 40  # that get figures of their own

_DRAW: dict[type[Diagnostic], Callable[..., Axes]] = {
    parameter_results.Impacts: parameters.impacts,
    parameter_results.Correlations: parameters.correlations,
    parameter_results.Breakdown: parameters.breakdown,
    curve_results.LikelihoodScan: curves.likelihood_scan,
    curve_results.CLsCurve: curves.cls_curve,
    statistic_results.StatisticDistributions: curves.statistic_distributions,
    statistic_results.GoodnessOfFit: curves.goodness_of_fit,
    curve_results.Projection: curves.projection,
}


def figures(
    results: Mapping[str, Diagnostic], labels: Labels = None, *, samples: Labels = None
) -> Iterator[tuple[str, Axes]]:
    """Yield each figure, outside pyplot, with a name that starts with its result's.

    ``samples`` maps the names of samples to their labels. Any part of a figure's name that comes
    from a channel's holds only letters, digits and underscores.
    """
    for name, result in results.items():
        for suffix, draw in _drawings(checked(result, Diagnostic), samples):
            with offscreen():
                axes = draw(result, labels=labels)
            yield name + suffix, axes


def _drawings(result: Any, samples: Labels) -> Iterator[Drawing]:
    if isinstance(result, FittedYields):
        yield from ((end, partial(draw, samples=samples)) for end, draw in _of_yields(result))
    elif isinstance(result, parameter_results.Pulls):
        pages = math.ceil(len(result.parameters) / parameters.PULLS_SHOWN)
        top = math.ceil(len(result.parameters) / pages)
        for page in range(math.ceil(len(result.parameters) / top)):
            yield f"_{page + 1}" * (page > 0), partial(parameters.pulls, top=top, page=page)
    else:
        yield "", _DRAW[type(result)]


def _of_yields(result: FittedYields) -> Iterator[Drawing]:
    channels = result.channels
    fits = ["prefit", "postfit"][: 1 + any(channel.postfit for channel in channels.values())]
    binned = [name for name, channel in channels.items() if len(channel.prefit.total.values) > 1]
    for fit in fits:
        yield f"_{fit}", partial(yields if len(channels) > 1 else distributions, fit=fit)
    for number, name in enumerate(binned[:_MOST_CHANNELS] if len(channels) > 1 else (), start=1):
        safe = re.sub(r"[^A-Za-z0-9]+", "_", name)[:40].strip("_")
        for fit in fits:
            yield f"_{number}_{safe}_{fit}", partial(distributions, channel=name, fit=fit)
