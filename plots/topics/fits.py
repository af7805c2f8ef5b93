"""Fits of a distribution, their bias and pulls, and an unbinned bump hunt."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from iminuit.cost import ExtendedUnbinnedNLL
from matplotlib.axes import Axes
from scipy.stats import truncexpon

import hepstatlim as hsl

METHODS = {
    "full": "Full ML",
    "binned": "Binned ML",
    "pearson": r"Pearson $\chi^2$",
    "neyman": r"Neyman $\chi^2$",
}


def decay(t, tau):
    """Return the density of decay times."""
    return np.exp(-t / tau) / tau


def decays(tau):
    """Return the law of the decay times up to 5."""
    return truncexpon(5 / tau, scale=tau)


def lifetime(times, method):
    """Fit decay times in one of the four ways, without the warning about empty bins."""
    with warnings.catch_warnings(action="ignore", category=hsl.StatisticsWarning):
        return hsl.fit_distribution(times, decay, {"tau": 1}, method, range=(0, 5), bins=20)


def bump_hunt():
    """Scan made-up events, a falling spectrum with a small peak at 140, for a narrow resonance."""
    rng = np.random.default_rng(3)
    events = np.append(100 + truncexpon(2, scale=40).rvs(6000, rng), rng.normal(140, 2.1, 60))
    luminosity = 10  # per fb, times the efficiency

    def model_at(mass):
        def density(m, sigma, b, slope):
            width, s = 0.015 * mass, sigma * luminosity
            peak = np.exp(-(((m - mass) / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
            return s + b, s * peak + b * decay(m - 100, slope) / -np.expm1(-80 / slope)

        cost = ExtendedUnbinnedNLL(events, density)
        return hsl.CostModel(cost, poi="sigma", start={"b": 6000, "slope": 40}, unit="fb")

    models = {mass: model_at(mass) for mass in np.arange(110, 168.1, 1.0)}
    labels = {"status": "Invented data", "mass_label": "$m_X$"}
    return hsl.scan(models, labels=labels)


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the figures of fits, each with its name."""
    times = decays(1.0).rvs(100, np.random.default_rng(4))
    axes = hsl.plot.fitted({label: lifetime(times, method) for method, label in METHODS.items()})
    axes.set_xlabel("Decay time")
    yield "fit_four_ways", axes

    studies = {
        label: hsl.estimator_study(partial(lifetime, method=method), decays, 1.0, size=100)
        for method, label in METHODS.items()
    }
    axes = hsl.plot.estimator(studies)
    axes.set_xlabel("Lifetime fitted to 100 decays")
    yield "fit_bias", axes
    yield "fit_pulls", hsl.plot.estimator(studies, "pulls")

    axes = hsl.plot.fitted(hsl.fit_distribution(times[:10], decay, {"tau": 1}), "likelihood")
    axes.set_xlabel("Lifetime fitted to 10 decays")
    yield "fit_likelihood_fall", axes
    yield "bump_hunt_limit_curve", hsl.plot.limit_curve(bump_hunt())
