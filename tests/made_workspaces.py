"""Small pyhf workspaces, and calculations on them that owe nothing to the package."""

import warnings

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import xlogy
from scipy.stats import norm

ASYMPTOTIC = {"calculator": "asymptotic"}
# Many tests ask for the formulae on small models on purpose.
FEW_EVENTS = "ignore:.*for the asymptotic formulae:hepstatlim.model.errors.StatisticsWarning"


def modifier(kind, name, data=None):
    return {"name": name, "type": kind, "data": data}


def normsys(name, lo, hi):
    return modifier("normsys", name, {"lo": lo, "hi": hi})


def histosys(name, lo, hi):
    return modifier("histosys", name, {"lo_data": list(lo), "hi_data": list(hi)})


def sample(name, data, *modifiers):
    return {"name": name, "data": list(data), "modifiers": list(modifiers)}


def signal(data, *modifiers):
    return sample("signal", data, modifier("normfactor", "mu"), *modifiers)


def workspace(parameters=(), **channels):
    """Return a workspace. Each channel is its counts, followed by its samples."""
    return {
        "channels": [{"name": k, "samples": list(v[1:])} for k, v in channels.items()],
        "observations": [{"name": k, "data": list(v[0])} for k, v in channels.items()],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": list(parameters)}}],
        "version": "1.0.0",
    }


def simple(n, s, b, *modifiers, parameters=()):
    """Return one channel with a signal, and a background that has the modifiers."""
    return workspace(parameters, sr=(n, signal(s), sample("background", b, *modifiers)))


def two_bins(n=(51, 48), scale=1.0):
    """Return the example of pyhf's front page."""
    return simple(n, [12 * scale, 11 * scale], [50, 52], modifier("shapesys", "stat", [3, 7]))


def random_workspace(seed):
    """Return a search with all seven modifiers, some of them shared between its channels."""
    rng = np.random.default_rng(seed)

    def template(size):
        return (size * rng.uniform(0.5, 1.5, 3)).tolist()

    def shape(name, nominal):
        change, lean = rng.uniform(-0.12, 0.12, 3), rng.uniform(0.7, 1.3, 3)
        return histosys(
            name, (nominal * (1 - change)).tolist(), (nominal * (1 + lean * change)).tolist()
        )

    def rate(name):
        return normsys(name, rng.uniform(0.8, 0.97), rng.uniform(1.03, 1.25))

    def errors(kind, name, nominal):
        return modifier(kind, name, (nominal * rng.uniform(0.03, 0.2, 3)).tolist())

    lumi, channels = modifier("lumi", "lumi"), {}
    for name, sizes in {
        "sr": (12, 40, 25, 6),
        "cr": (0.5, 200, 15, 60),
        "side": (0.1, 5, 5, 300),
    }.items():
        s, top, z, fakes = map(template, sizes)
        channels[name] = (
            rng.poisson(np.sum([top, z, fakes], axis=0) + 0.5 * np.array(s)).tolist(),
            signal(s, lumi, rate("jes"), shape("pdf", s)),
            sample(
                "top",
                top,
                modifier("normfactor", "k_top"),
                rate("jes"),
                shape("jes", top),
                shape("isr", top),
                errors("staterror", f"mc_{name}", top),
            ),
            sample(
                "z",
                z,
                lumi,
                rate("xsec"),
                errors("staterror", f"mc_{name}", z),
                errors("shapesys", f"z_{name}", z),
            ),
            sample("fakes", fakes, modifier("shapefactor", "fake_rate")),
        )
    setting = {
        "name": "lumi",
        "auxdata": [1.0],
        "sigmas": [0.03],
        "inits": [1.0],
        "bounds": [[0.5, 1.5]],
    }
    return workspace([setting], **channels)


class Peer:
    """pyhf's likelihood of a workspace, with parameters named as the package names them."""

    def __init__(self, spec, normsys="code4", histosys="code4p"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # pyhf's use of jsonschema
            import pyhf

            parsed = pyhf.Workspace(spec, validate=False)
            codes = {"normsys": {"interpcode": normsys}, "histosys": {"interpcode": histosys}}
            self.model = parsed.model(modifier_settings=codes, validate=False)
        self.data, config = np.array(parsed.data(self.model), float), self.model.config
        self.names = [
            name if config.param_set(name).is_scalar else f"{name}[{i}]"
            for name in config.par_order
            for i in range(config.param_set(name).n_parameters)
        ]

    def vector(self, values):
        return np.array([values[name] for name in self.names], float)

    def twice_nll(self, values, data=None):
        return -2 * float(
            self.model.logpdf(self.vector(values), self.data if data is None else data)[0]
        )

    def asimov(self, values):
        return np.array(self.model.expected_data(self.vector(values)))


def poisson_deviance(n, mean):
    n, mean = np.asarray(n, float), np.asarray(mean, float)
    return 2 * np.sum(mean - n + xlogy(n, n) - xlogy(n, mean), axis=-1)


def lowest(function, low, high, points=81):
    """Return the position and value of a function's global minimum, by a scan that is polished."""
    grid = np.linspace(low, high, points)
    heights = np.array([np.inf, *map(function, grid), np.inf])
    found = []
    for i in np.flatnonzero((heights[1:-1] <= heights[:-2]) & (heights[1:-1] <= heights[2:])):
        bounds = grid[max(i - 1, 0)], grid[min(i + 1, points - 1)]
        fit = minimize_scalar(function, bounds=bounds, method="bounded", options={"xatol": 1e-11})
        found += [(fit.fun, fit.x), (heights[i + 1], grid[i])]
    return min(found)[::-1]


def asymptotic_tails(q, q_asimov):
    """Return CLs+b and CLb of q-tilde (arXiv:1007.1727, eq. 65)."""
    separation = np.sqrt(q_asimov)
    pull = np.sqrt(q) if q <= q_asimov else (q + q_asimov) / (2 * separation)
    return norm.sf(pull), norm.sf(pull - separation)


class OneNuisance:
    """Asymptotic CLs by global scans, for yields(mu, a) and a unit Gaussian constraint on a."""

    def __init__(self, n, yields, most_mu):
        self.n, self.yields, self.most_mu = n, yields, most_mu
        self.mu_hat, self.minimum = lowest(lambda mu: self.profile(mu)[1], 0, most_mu, 25)
        self.null, self.at_zero = self.profile(0.0)

    def profile(self, mu, asimov=False):
        n, centre = (self.yields(0.0, self.null), self.null) if asimov else (self.n, 0.0)

        def deviance(a):
            mean = self.yields(mu, a)
            return poisson_deviance(n, mean) + (a - centre) ** 2 if min(mean) > 0 else 1e9 + abs(a)

        return lowest(deviance, -5, 5, 61)

    def tails(self, mu):
        q = self.profile(mu)[1] - self.minimum if mu > self.mu_hat else 0.0
        return asymptotic_tails(max(q, 0.0), self.profile(mu, asimov=True)[1])

    def cls(self, mu):
        return np.divide(*self.tails(mu))

    def limit(self):
        return brentq(lambda mu: self.cls(mu) - 0.05, self.mu_hat + 1e-2, self.most_mu, rtol=1e-7)

    def median_limit(self):
        target = norm.isf(0.025) ** 2
        return brentq(lambda mu: self.profile(mu, True)[1] - target, 1e-2, self.most_mu, rtol=1e-7)


def shifted(nominal, lo, hi, a, convention="smooth"):
    """Return a template at a histosys parameter, by codes 4p, 0 and 2 as HistFactory has them."""
    nominal = np.array(nominal, float)
    u, w = np.array(hi) - nominal, nominal - np.array(lo)
    if convention == "quadratic":
        even, odd = (u - w) / 2, (u + w) / 2
        if abs(a) <= 1:
            return nominal + even * a**2 + odd * a
        return nominal + (
            u + (odd + 2 * even) * (a - 1) if a > 0 else -w + (odd - 2 * even) * (a + 1)
        )
    smooth = convention == "smooth" and abs(a) < 1
    step = (15 * a - 10 * a**3 + 3 * a**5) / 8 if smooth else np.sign(a)
    return nominal + a / 2 * ((u + w) + (u - w) * step)
