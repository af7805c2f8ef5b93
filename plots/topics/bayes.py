"""Posteriors and credible intervals, after Prosper's lecture and Lyons' improper case."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl
from hepstatlim.plot.colours import BLUE, ORANGE, PURPLE, RED
from hepstatlim.plot.style import styled


def credible_intervals() -> Axes:
    """Draw the 68% intervals on a Poisson mean against the count, beside N ± sqrt(N)."""
    counts = np.arange(11)
    beliefs = [hsl.posterior(hsl.Counting(n)) for n in counts]
    sets = {
        "Central, flat prior": [belief.interval().pieces[0] for belief in beliefs],
        "Shortest, flat prior": [belief.interval(shortest=True).pieces[0] for belief in beliefs],
        r"$N \pm \sqrt{N}$": [(n - n**0.5, n + n**0.5) for n in counts],
    }
    with styled(None) as ax:
        looks = zip(sets.items(), (-0.22, 0, 0.22), (BLUE, ORANGE, RED), strict=True)
        for (label, ends), shift, colour in looks:
            ax.vlines(counts + shift, *np.transpose(ends), colors=colour, lw=7, label=label)
        ax.set(xlabel="Observed count $N$", ylabel="Poisson mean", xticks=counts, ylim=(0, 15.5))
        ax.tick_params(axis="x", which="minor", bottom=False, top=False)
        ax.legend(title="68.27% intervals", alignment="left", loc="upper left")
    return ax


def improper_posterior() -> Axes:
    """Draw the limit against the prior's range. For a wide Gaussian it never settles."""
    ranges = np.geomspace(10, 1e6, 41)
    cases = [(0.35, "gaussian"), (0.3, "gaussian"), (0.12, "gaussian"), (0.35, "lognormal")]
    looks = (RED, "-"), (ORANGE, "-."), (BLUE, "-"), (PURPLE, "--")
    with styled(None) as ax:
        for (error, kind), (colour, dashes) in zip(cases, looks, strict=True):
            model = hsl.Counting(3, 1.5, hsl.Measured(1, error, kind))
            limits = [hsl.posterior(model, mu_max=top).quantile(0.95) for top in ranges]
            name = "Gaussian cut at 0" if kind == "gaussian" else "log-normal"
            ax.loglog(ranges, limits, dashes, color=colour, label=f"{error:.0%}, {name}")
        ax.set(xlabel="End of the flat prior", ylabel="95% upper limit", xlim=(10, 1e6))
        ax.legend(title="$N = 3$, $b = 1.5$. Error of the sensitivity:", alignment="left")
    return ax


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the Bayesian figures, each with its name."""
    counted = {f"N = {n}": hsl.posterior(hsl.Counting(n)) for n in (0, 2, 5, 10)}
    ax = hsl.plot.posterior(counted, interval="central")
    ax.set_xlabel("Poisson mean")
    yield "bayes_posteriors", ax
    yield "bayes_credible_intervals", credible_intervals()

    # DØ's observation of the top quark, with its channels merged and a mass of 200 GeV.
    top = hsl.Counting(17, hsl.Measured(3.79, 0.55), hsl.Measured(2.102, 0.12 * 2.102))
    ax = hsl.plot.posterior(hsl.posterior(top), interval="shortest")
    ax.set(xlabel="Cross section [pb]", ylabel="Posterior density [1/pb]")
    yield "bayes_cross_section", ax

    search = hsl.Counting(3, hsl.Measured(1.5, 0.4), hsl.Measured(1, 0.1))
    priors = {"1/√μ": -0.5, "Jeffreys": "jeffreys", "Flat in μ": "flat", "Flat in μ²": 1}
    yield "bayes_prior_sensitivity", hsl.plot.posterior(hsl.prior_sensitivity(search, priors))
    yield "bayes_improper", improper_posterior()
