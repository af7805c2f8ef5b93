"""Measure how far the asymptotic formulae are off where `auto` chooses them, on random models."""

import argparse
import math
import warnings

import numpy as np
from timing import print_table

import hepstatlim as hsl
from hepstatlim.methods.selection import against_formulae
from hepstatlim.methods.toys.ensembles import Source
from hepstatlim.methods.toys.study import Study
from hepstatlim.model.modifiers import Linear, Norm, PerBin, Shape
from hepstatlim.model.options import Options
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.parallel import spread

UNIT = Constraint.gaussian(0, 1)


def random_model(seed: int) -> hsl.Model:
    """Return a peak on a falling background, in 1 to 10 bins, with uncertainties of 2 to 50%."""
    rng = np.random.default_rng(seed)
    bins = np.arange(rng.choice([1, 2, 3, 5, 10]))
    background = np.exp(-bins * rng.uniform())
    background *= 10 ** rng.uniform(1.3, 3.7) / background.sum()
    signal = np.exp(-(((bins - rng.uniform(0, bins.size)) / rng.uniform(0.7, 4)) ** 2) / 2)
    parameters = [Parameter("mu", lower=0.0)]
    modifiers = {"signal": [Linear("mu")], "background": []}
    for name, own in modifiers.items():
        if rng.random() < 0.7:
            kappa = 1 + rng.choice([0.02, 0.05, 0.1, 0.15, 0.2, 0.4])
            parameters.append(Parameter(name, 0.0, constraint=UNIT))
            own.append(Norm(name, 1 / kappa, kappa))
        if rng.random() < 0.4:
            error = rng.choice([0.02, 0.05, 0.1, 0.25, 0.5])
            kinds = Constraint.poisson(error**-2, error**-2), Constraint.gaussian(1, error)
            constraint, names = kinds[rng.integers(2)], [f"{name} {i}" for i in bins]
            parameters += [Parameter(each, lower=0.0, constraint=constraint) for each in names]
            own.append(PerBin(tuple(names)))
    if rng.random() < 0.5:
        up = rng.choice([0.03, 0.1, 0.2]) * rng.normal(size=bins.size)
        down = up if rng.random() < 0.3 else -up
        parameters.append(Parameter("shape", 0.0, constraint=UNIT))
        varied = (tuple(background * np.maximum(1 + move, 0.3)) for move in (down, up))
        modifiers["background"].append(Shape("shape", *varied))
    yields = {"signal": signal, "background": background}
    samples = tuple(Sample(name, tuple(yields[name]), tuple(modifiers[name])) for name in yields)
    return hsl.Model((Channel("region", samples, tuple(background)),), tuple(parameters))


def deviations(seed: int) -> tuple[float, float, float]:
    """Return the formulae's miss in the median limit and in Z, and their coverage.

    Each is NaN where `auto` would use toys. The coverage is that of a signal at twice the median
    limit, where CLs no longer hides a miss.
    """
    warnings.simplefilter("ignore", hsl.StatisticsWarning)
    model, options = random_model(seed), Options(workers=1)
    median = hsl.upper_limit(model, calculator="asymptotic", error=None).expected[2]
    in_limit = in_z = coverage = math.nan
    if not against_formulae(model, options):
        toys = hsl.upper_limit(model, calculator="toys", toys=3000, error=None, workers=1)
        in_limit = median / toys.expected[2] - 1
        pool = Study(model, options, "q-tilde").pool(
            np.array([2 * median]), {Source(2 * median): 1}
        )
        pool.grow(10_000)
        coverage = float(np.mean(pool.values(2 * median) < 1.645**2))
    if not against_formulae(model, options, discovery=True):
        excess = model.with_counts(np.rint(model.counts + 1.5 * median * model.signal_yields))
        toys = hsl.significance(excess, calculator="toys", workers=1)
        in_z = toys.asymptotic - toys.z
    return in_limit, in_z, coverage


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=int, nargs="?", default=400)
    found = np.array(spread(deviations, range(parser.parse_args().models), label="Models")).T
    names = "Median limit, relative", "Z, near 3 sigma", "Coverage at 95% CL"
    rows = (
        [name, str(used.size), *(f"{value:.3f}" for value in np.quantile(used, [0, 0.5, 1]))]
        for name, row in zip(names, found, strict=True)
        if (used := row[~np.isnan(row)]).size
    )
    print_table(["Formula against toys", "Models", "Lowest", "Median", "Highest"], rows)
