"""Regions against closed forms, published tables and independent sums."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import differential_evolution, minimize, minimize_scalar
from scipy.special import xlogy
from scipy.stats import chi2, poisson

import hepstatlim as hsl

MIXING = np.array([[1.0, 0.0], [1.0, 1.0], [0.5, -2.0]])
MEASURED, ERRORS = np.array([1.0, 2.0, -1.0]), np.array([1.0, 0.5, 2.0])
CURVATURE = MIXING.T @ (MIXING / ERRORS[:, None] ** 2)
CENTRE = np.linalg.solve(CURVATURE, MIXING.T @ (MEASURED / ERRORS**2))
RADIUS = chi2.ppf(0.9, 2) ** 0.5


def linear(unit=1.0, width=100.0):
    ranges = dict.fromkeys("ab", (-width * unit, width * unit))
    return hsl.YieldModel(
        MEASURED, lambda a, b: (a * MIXING[:, 0] + b * MIXING[:, 1]) / unit, ranges, errors=ERRORS
    )


def radii(lines, unit=1.0):
    offsets = np.vstack(lines) / unit - CENTRE
    return np.sqrt(np.einsum("ni,ij,nj->n", offsets, CURVATURE, offsets))


def deviance(n, mean):
    return 2 * np.sum(mean - n + xlogy(n, n / np.maximum(mean, 1e-300)), axis=-1)


@pytest.mark.parametrize(("unit", "width"), [(1, 100), (1e-20, 1e6), (1e20, 10)])
def test_a_linear_gaussian_model_gives_its_ellipse(unit, width):
    found = hsl.region(linear(unit, width), 0.9, method="likelihood")
    assert np.array(list(found.best_fit.values())) / unit == pytest.approx(CENTRE, abs=2e-3)
    (contour,) = found.contours
    assert contour[0] == pytest.approx(contour[-1], rel=1e-9, abs=0)
    assert radii([contour], unit) == pytest.approx(RADIUS, rel=2e-3)
    assert radii(found.error_band.inner, unit) == pytest.approx(RADIUS - 1, abs=0.01)
    assert radii(found.error_band.outer, unit) == pytest.approx(RADIUS + 1, abs=0.01)
    points = CENTRE + np.random.default_rng(0).normal(0, 2, (300, 2))
    clear = abs(radii([points]) - RADIUS) > 0.01
    inside = found.contains(*(points * unit).T)
    assert (inside == (radii([points]) < RADIUS))[clear].all()


def test_toys_give_the_same_ellipse_within_their_stated_noise():
    regions = [hsl.region(linear(width=8), 0.9, toys=300, seed=seed) for seed in range(10)]
    pulls = np.array([(radii(r.contours).mean() / RADIUS - 1) / r.mc_error for r in regions])
    assert abs(pulls.mean()) < 3 / 10**0.5
    assert chi2.ppf(0.005, 10) < (pulls**2).sum() < chi2.ppf(0.995, 10)
    for found in regions:
        assert ((found.p_values >= 0.1 - 1e-9) == (found.margin >= 0)).all()
        assert abs(found.p_values - np.exp(-found.rise / 2)).max() < 2 / 300**0.5  # Kolmogorov


@pytest.mark.parametrize(
    ("n", "given", "table"),
    [
        (0, {}, (0, 2.44)),  # Feldman and Cousins, table IV
        (0.5, {"errors": 1}, (0, 2.14)),  # table X
    ],
)
def test_an_idle_second_parameter_leaves_the_published_interval(n, given, table):
    model = hsl.YieldModel([n], lambda s, idle: s, {"s": (0, 12), "idle": (0, 1)}, **given)
    found = hsl.region(model, 0.9, toys=10_000)
    assert found.extent["s"] == pytest.approx(table, abs=0.06)
    assert found.extent["idle"] == (0, 1)


def test_p_values_count_ties_as_the_exact_sum_does():
    ranges = {"s": (0, 30), "idle": (0, 1)}
    found = hsl.region(hsl.YieldModel([6], lambda s, idle: s, ranges, background=3), 0.9)
    counts, means = np.arange(60.0)[:, None], found.grid[0] + 3
    rises = deviance(counts, means[:, None, None]) - deviance(counts, np.maximum(counts, 3))
    exact = (poisson.pmf(counts.T, means[:, None]) * (rises >= rises[:, 6:7])).sum(axis=1)
    near = abs(exact - 0.1) < 0.03
    assert found.p_values[near, 0] == pytest.approx(exact[near], abs=3 * 0.0092)
    clear = abs(exact - 0.1) > 3 * 0.0092
    assert (found.contains(found.grid[0], 0.5) == (exact > 0.1))[clear].all()


def test_a_step_of_the_p_value_near_the_level_gets_more_toys():
    # Between 8.1 and the end in Feldman and Cousins' table IV, p is only 0.107.
    model = hsl.YieldModel([6], lambda s, idle: s, {"s": (0, 30), "idle": (0, 1)}, background=3)
    found = hsl.region(model, 0.9, seed=2, workers=1)
    assert found.extent["s"][1] == pytest.approx(8.47, abs=0.03)


def test_coverage_summed_over_counts_holds_where_the_likelihood_contour_fails():
    # One count measures only the sum, so the chi-square of two degrees overcovers.
    ranges, truths = {"a": (0, 10), "b": (0, 10)}, np.array([[0.4, 0.4], [1.0, 1.0]])
    covered = {"feldman-cousins": 0.0, "likelihood": 0.0}
    means = truths.sum(axis=1)
    for n in range(7):
        model = hsl.YieldModel([n], lambda a, b: a + b, ranges)
        for method in covered:
            inside = hsl.region(model, 0.68, method=method).contains(*truths.T)
            covered[method] += poisson.pmf(n, means) * inside
    counts = np.arange(30.0)[:, None]
    for mean, found in zip(means, covered["feldman-cousins"], strict=True):
        ranked = np.cumsum(poisson.pmf(np.argsort(deviance(counts, mean)), mean))
        assert found == pytest.approx(ranked[ranked >= 0.68][0])
    assert (covered["likelihood"] > 0.8).all()


PHASES = np.linspace(1, 3, 10)


def waves(depth, rate):
    return 200 * (1 - depth * np.sin(rate * PHASES) ** 2)


def oscillating(n):
    ranges = {"depth": (0, 0.5), "rate": (0.5, 12, "log")}
    return hsl.YieldModel(n, waves, ranges, normalisation=hsl.Measured(1, 0.05))


def wave_deviance(x, n):
    return (
        deviance(n, 1.05 ** x[2][..., None] * waves(x[0][..., None], x[1][..., None])) + x[2] ** 2
    )


@pytest.mark.parametrize("seed", range(2))
def test_the_lowest_of_many_minima_is_found(seed):
    n = np.random.default_rng(seed).poisson(waves(0.1, 9.0))
    found = hsl.region(oscillating(n), method="likelihood")
    bounds = [(0, 0.5), (0.5, 12), (-4, 4)]
    peer = differential_evolution(
        wave_deviance,
        bounds,
        (n,),
        "rand1bin",
        popsize=60,
        rng=1,
        vectorized=True,
        updating="deferred",
    )
    lowest = wave_deviance(np.array(list(found.best_fit.values())), n)
    assert lowest < peer.fun + 1e-4
    a, b = found.grid[0][30], found.grid[1][40]
    held = minimize_scalar(lambda t: wave_deviance(np.array([a, b, t]), n))
    assert found.rise[30, 40] == pytest.approx(held.fun - lowest, abs=1e-4)


def test_toys_cover_an_oscillation_that_the_chi_square_does_not():
    def ripple(depth, rate):
        return depth * np.sin(rate * PHASES * 3)

    ranges = {"depth": (0, 1.5), "rate": (1, 5)}
    found = hsl.region(hsl.YieldModel(ripple(0.9, 3), ripple, ranges, errors=1), 0.9, toys=500)
    table = ripple(np.linspace(0, 1.5, 31)[:, None, None], np.linspace(1, 5, 200)[:, None])
    table, critical = table.reshape(-1, 10), found.margin + np.sqrt(found.rise)
    noise = np.random.default_rng(5).normal(size=(2000, 10))
    nominal = []
    for i, j in np.argwhere(abs(found.margin) < 0.02)[::40]:
        data = ripple(found.grid[0][i], found.grid[1][j]) + noise
        lowest = ((table**2).sum(1) - 2 * data @ table.T).min(1) + (data**2).sum(1)
        rise = (noise**2).sum(1) - lowest
        assert np.mean(rise <= critical[i, j] ** 2) == pytest.approx(0.9, abs=3 * 0.015)
        nominal.append(np.mean(rise <= RADIUS**2))
    assert min(nominal) < 0.87


def test_a_function_of_plain_numbers_and_any_executor_give_the_same_region():
    ranges, seen = {"a": (0, 6), "b": (0, 6)}, []
    for function in (lambda a, b: [a, b], lambda a, b: [float(a), float(b)]):
        model = hsl.YieldModel([2.5, 3], function, ranges, errors=1)
        seen.append(model.vectorised)
        with ThreadPoolExecutor(3) as executor:
            how = {"executor": executor} if model.vectorised else {"workers": 1}
            seen.append(hsl.region(model, 0.68, toys=100, **how).margin)
    assert (seen[0], seen[2]) == (True, False)
    assert (seen[1] == seen[3]).all()


@pytest.mark.parametrize(
    ("background", "constraint"),
    [
        (hsl.Measured(4, 2, "gaussian"), lambda b: (b - 4) ** 2 / 4),
        (hsl.Measured(4, 2), lambda b: (np.log(b / 4) / np.log(1.5)) ** 2),
        (hsl.Measured(4, 2, "gamma"), lambda b: 2 * (b - 4 * np.log(b))),
        (hsl.Measured.sideband(0, 2), lambda b: 4 * b),
        (hsl.Measured.efficiency(8, 10, 5), lambda b: -16 * np.log(b) - 4 * np.log(5 - b)),
    ],
)
def test_each_kind_of_nuisance_is_profiled(background, constraint):
    ranges = {"a": (0, 30), "b": (0, 30)}
    model = hsl.YieldModel([9, 0], lambda a, b: [a, b], ranges, background=[background, 0])
    found = hsl.region(model, method="likelihood")
    top = 5 if background.distribution == "binomial" else 30

    def profiled(a):
        def total(b):
            return deviance(np.array([9.0]), a + b) + constraint(b)

        return minimize_scalar(total, bounds=(0, top), options={"xatol": 1e-9}).fun

    expected = np.array([profiled(a) for a in found.grid[0][::9]])
    expected -= profiled(9 - background.value)
    assert found.rise[::9, 0] == pytest.approx(expected, abs=1e-4)


def test_no_events_still_leave_the_error_of_one_more():
    model = hsl.YieldModel([0], lambda s, idle: s, {"s": (0, 20), "idle": (0, 1)})
    found = hsl.region(model, 0.9, method="likelihood")
    s = found.grid[0][i := np.searchsorted(found.grid[0], 2.3)]
    change = 2 * s - deviance(np.ones(1), s)
    width = found.error_band.outer_margin[i, 0] - found.margin[i, 0]
    assert width == pytest.approx(change / (2 * np.sqrt(2 * s)), rel=1e-3)


SIGNAL, BACKGROUND, COUNTS = np.array([[5, 2, 0.5], [4, 8, 20], [12, 9, 20.0]])


@pytest.fixture(scope="module")
def workspace():
    def sample(name, data, *modifiers):
        free = {"name": name, "type": "normfactor", "data": None}
        return {"name": name, "data": data.tolist(), "modifiers": [free, *modifiers]}

    lumi = {"name": "eff", "type": "normsys", "data": {"hi": 1.2, "lo": 1 / 1.2}}
    return {
        "channels": [
            {"name": "c", "samples": [sample("mu", SIGNAL, lumi), sample("k", BACKGROUND)]}
        ],
        "observations": [{"name": "c", "data": COUNTS.tolist()}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def test_a_workspace_gives_the_profiled_contour(workspace):
    def total(x):
        return deviance(COUNTS, x[0] * 1.2 ** x[2] * SIGNAL + x[1] * BACKGROUND) + x[2] ** 2

    found = hsl.region(workspace, 0.9, method="likelihood", parameters=("mu", "k"))
    lowest = minimize(total, [1.5, 1, 0]).fun
    (contour,) = found.contours
    rises = [minimize_scalar(lambda t, p=p: total([*p, t])).fun - lowest for p in contour[::10]]
    assert np.sqrt(rises) == pytest.approx(RADIUS, rel=3e-3)


def test_the_compiled_toys_agree_with_those_of_a_function(workspace):
    ranges = {"mu": (0, 8), "k": (0, 3)}
    compiled = hsl.region(workspace, 0.9, parameters=ranges, toys=400)
    alone = hsl.region(workspace, 0.9, parameters=ranges, toys=400, workers=1)
    assert (compiled.margin == alone.margin).all()
    # A YieldModel cannot scale one term of its function, so the efficiency is left out.
    plain = dict(workspace)
    signal, background = workspace["channels"][0]["samples"]
    bare = {**signal, "modifiers": signal["modifiers"][:1]}
    plain["channels"] = [{"name": "c", "samples": [bare, background]}]
    function = hsl.YieldModel(COUNTS, lambda mu, k: mu * SIGNAL + k * BACKGROUND, ranges)
    first, second = hsl.region(plain, 0.9, parameters=ranges), hsl.region(function, 0.9)
    for name in ranges:
        allowed = 3 * np.hypot(first.mc_error, second.mc_error) * np.ptp(first.extent[name]) / 2
        assert first.extent[name] == pytest.approx(second.extent[name], abs=allowed)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [(None, "two different"), (("mu", "mu"), "two different"), (("mu", "ef"), "mean 'eff'")],
)
def test_a_workspace_needs_two_of_its_names(workspace, parameters, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.region(workspace, parameters=parameters)


def test_a_nuisance_that_leaps_between_minima_does_not_exhaust_the_grid(workspace):
    signal, background = workspace["channels"][0]["samples"]
    sides = {"hi_data": [9.0, 10.0, 18.0], "lo_data": [9.0, 6.0, 22.0]}
    one_sided = {"name": "shape", "type": "histosys", "data": sides}
    moved = {**background, "modifiers": [*background["modifiers"], one_sided]}
    leaping = {**workspace, "channels": [{"name": "c", "samples": [signal, moved]}]}
    found = hsl.region(leaping, method="likelihood", parameters=("mu", "k"))
    assert found.rise.size < 40_000
    assert found.best_fit["mu"] == pytest.approx(hsl.fit(leaping).poi, abs=1e-2)
