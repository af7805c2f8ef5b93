"""What each directive means, against formulas written out from Combine's definitions."""

import math
from hashlib import sha256
from pathlib import Path

import boost_histogram as bh
import numpy as np
import pytest
import uproot
from scipy import optimize, stats

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.io.checksums import checksums_of_reading
from hepstatlim.io.combine import histogram_files
from hepstatlim.io.combine.reading import read_datacards
from hepstatlim.methods.priors import prior_values

pytestmark = pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")

COUNTING = """imax 2
jmax *
kmax *
-----
bin         sr  cr
observation 12  41
-----
bin      sr  sr  sr  cr  cr
process  sig tt  qcd tt  qcd
process  0   1   2   1   2
rate     3   6   2   30  10
-----
"""
TEMPLATE = """shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC
bin sr
observation -1
bin     sr  sr  sr
process sig tt  qcd
process 0   1   2
rate    -1  -1  -1
"""
HISTOGRAMS = {
    "data_obs": ([55, 19, 2], None),
    "sig": ([1.0, 3.0, 2.0], [0.1, 0.2, 0.3]),
    "tt": ([40.0, 12.0, 1.0], [2.0, 3.0, 0.5]),
    "tt_jesUp": ([47.0, 12.5, 0.2], None),
    "tt_jesDown": ([36.0, 13.0, 1.5], None),
    "tt_pdfUp": ([38.0, 14.0, 1.0], None),
    "tt_pdfDown": ([43.0, 9.5, 0.5], None),
    "qcd": ([10.0, 5.0, 0.2], [1.0, 0.5, 0.4]),
}
TT, SIG, QCD = (np.array(HISTOGRAMS[name][0]) for name in ("tt", "sig", "qcd"))


def write_histograms(path, histograms):
    with uproot.recreate(path) as file:
        for name, (values, errors) in histograms.items():
            histogram = bh.Histogram(
                bh.axis.Regular(len(values), 0, 1), storage=bh.storage.Weight()
            )
            histogram[...] = np.column_stack([values, np.square(errors or values)])
            file[f"sr/{name}"] = histogram


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    write_histograms(folder / "shapes.root", HISTOGRAMS)

    def load(lines, top=COUNTING, **options):
        (folder / "card.txt").write_text(top + lines)
        return hsl.load(folder / "card.txt", **options)

    return load


def counts(model, **values):
    likelihood = BinnedLikelihood(model)
    x = np.array([values.get(p.name, p.start) for p in likelihood.parameters], float)
    return likelihood.asimov(x)[: len(model.bin_names)]


def parameter(model, name):
    return next(p for p in model.parameters if p.name == name)


def step(x):
    return (15 * x - 10 * x**3 + 3 * x**5) / 8 if abs(x) < 1 else math.copysign(1, x)


def asymmetric(down, up, x):
    return math.exp(x * (math.log(up / down) + step(2 * x) * math.log(up * down)) / 2)


@pytest.mark.parametrize("x", [-1.3, -0.3, 0.2, 0.7])
@pytest.mark.parametrize(
    ("line", "factor", "bounds"),
    [
        ("n lnN - 1.2 0 1 -- comment", lambda x: 1.2**x, (-7, 7)),
        ("n lnN - 0.7/1.1 - - -", lambda x: asymmetric(0.7, 1.1, x), (-7, 7)),
        ("n lnU - 3 - - -", lambda x: 3**x, (-1, 1)),
        ("n trG - 0.25 - - -", lambda x: 1 + 0.25 * x, (-4, 7)),
        ("n trG - -0.5 - - -", lambda x: 1 - 0.5 * x, (-7, 2)),
        ("n shape? - 0.7/1.1 - - -", lambda x: asymmetric(0.7, 1.1, x), (-7, 7)),
        ("n rateParam sr tt 1", lambda x: x, (-math.inf, math.inf)),
        ("n rateParam s* t? 1 [-2, 3]", lambda x: x, (-2, 3)),
        ("n rateParam sr tt 9 [8,10]\nn param 1 0.5", lambda x: x, (-1, 3)),
        ("n param 1 -0.5/+0.25\nn rateParam sr tt 1", lambda x: x, (-1, 2)),
        ("f rateParam sr tt 2*@0^2 g\ng rateParam cr sig (1+@0) n\nn extArg 1 [-5,5]",
         lambda x: 2 * (1 + x) ** 2, (-5, 5)),
    ],
)  # fmt: skip
def test_factors_and_bounds(card, line, factor, bounds, x):
    model = card(line)
    np.testing.assert_allclose(counts(model, n=x, r=2), [8 + 6 * factor(x), 40])
    assert (parameter(model, "n").lower, parameter(model, "n").upper) == bounds


@pytest.mark.parametrize(
    ("line", "start", "events", "log_density"),
    [
        ("n gmN 12 - 0.5 - - -", 13, 6.5, lambda n: stats.poisson.logpmf(12, n)),
        ("n gmM - 0.2 - - -", 1, 6, lambda g: stats.gamma.logpdf(g, 25, scale=0.04)),
        ("n rateParam sr tt 1\nn param 1 -0.1/+0.3", 1, 6,
         lambda p: -0.5 * ((p - 1) / (0.1 if p < 1 else 0.3)) ** 2),
    ],
)  # fmt: skip
def test_constraints(card, line, start, events, log_density):
    model = card(line)
    assert parameter(model, "n").nominal == pytest.approx(start)
    assert model.background_yields[0] == pytest.approx(2 + events)
    values = start * np.array([0.8, 0.95, 1.3])
    ours = [hsl.fit(model.fixed({"n": n}), poi_bounds=(0, 0)).twice_nll for n in values]
    expected = [stats.poisson.logpmf(12, 2 + events * n / start) + log_density(n) for n in values]
    np.testing.assert_allclose(np.diff(ours), -2 * np.diff(expected))


def test_the_prior_of_an_asymmetric_param(card):
    n = parameter(card("n rateParam sr tt 1\nn param 1 -0.1/+0.3 [0.85,1.5]"), "n")
    grid = np.linspace(0.85, 1.5, 200_001)
    cumulative = np.cumsum(np.exp(-0.5 * ((grid - 1) / np.where(grid < 1, 0.1, 0.3)) ** 2))
    scores = np.array([-2.0, -1.0, 0.0, 1.5])
    expected = np.interp(stats.norm.cdf(scores), cumulative / cumulative[-1], grid)
    np.testing.assert_allclose(prior_values(n, scores), expected, atol=1e-5)


def test_a_rate_of_zero_drops_a_process_unless_it_has_a_sideband(card):
    top = COUNTING.replace("3   6   2", "3   6   0")
    assert [p.name for p in card("n lnN - - 1.5 - -", top).parameters] == ["r"]
    np.testing.assert_allclose(counts(card("n gmN 0 - - 0.4 - -", top), r=0, n=2), [6.8, 40])


def test_abcd_formula_gives_the_ratio_and_its_error(card):
    top = "bin A B C D\nobservation 90 400 200 1000\nbin A A B C D\nprocess s b b b b\n"
    model = card(
        "a rateParam A b (@0*@1/@2) b,c,d\nb rateParam B b 1\nc rateParam C b 1\nd rateParam D b 1",
        top + "process 0 1 1 1 1\nrate 1 1 1 1 1\n",
    )
    fit = hsl.fit(model)
    assert fit.poi == pytest.approx(90 - 400 * 200 / 1000, abs=1e-4)
    variance = 90 + 80**2 * (1 / 400 + 1 / 200 + 1 / 1000)
    assert fit.errors["r"] == pytest.approx(variance**0.5, rel=1e-4)


def morphed(sizes, values, *, logarithmic=False, rescaled=True):
    nominal, norm = TT / TT.sum(), 1.0
    total = np.log(nominal) if logarithmic else nominal.copy()
    for name, c in sizes.items():
        down, up = (np.array(HISTOGRAMS[f"tt_{name}{side}"][0]) for side in ("Down", "Up"))
        norm *= asymmetric((down.sum() / TT.sum()) ** c, (up.sum() / TT.sum()) ** c, values[name])
        sides = [down / down.sum(), nominal, up / up.sum()]
        w, u = np.diff(np.log(sides) if logarithmic else sides, axis=0)
        y = c * values[name]
        total += y / 2 * (u + w + (u - w) * step(y / min(1, *sizes.values())))
    form = np.exp(total) if logarithmic else np.maximum(total, 1e-9)
    return TT.sum() * norm * form / (form.sum() if rescaled else 1)


@pytest.mark.parametrize("values", [{"jes": 0.3, "pdf": -0.6}, {"jes": 2.5, "pdf": 0.9}])
@pytest.mark.parametrize(
    ("kind", "more", "options", "reach"),
    [
        ("shape", "", {}, 4),
        ("shape?", "", {}, 7),
        ("shapeU", "", {}, 1),
        ("shapeN", "", {"logarithmic": True}, 7),
        ("shape", "sr autoMCStats -1", {"rescaled": False}, 4),
    ],
)
def test_morphing(card, kind, more, options, reach, values):
    model = card(f"jes {kind} - 1 -\npdf {kind} - 0.5 -\n{more}", TEMPLATE)
    expected = SIG + QCD + morphed({"jes": 1, "pdf": 0.5}, values, **options)
    np.testing.assert_allclose(counts(model, **values), expected, 1e-7)
    assert parameter(model, "jes").upper == reach


def test_hist_mode_two_morphs_the_raw_templates(card):
    model = card("jes shape - 1 -\n* autoMCStats -1 0 2", TEMPLATE)
    expected = SIG + QCD + TT + 2 * (np.array(HISTOGRAMS["tt_jesDown"][0]) - TT)
    np.testing.assert_allclose(counts(model, jes=-2), expected)


def test_the_rate_normalises_a_template_unless_there_is_auto_mc_stats(card):
    top = TEMPLATE.replace("-1  -1  -1", "-1 53.4 -1")
    assert card("", top).background_yields.sum() == pytest.approx(53.4 + 15.2)
    assert card("sr autoMCStats 0", top).background_yields.sum() == pytest.approx(53 + 15.2)


def test_auto_mc_stats_classifies_each_bin(card):
    model = card("k rateParam sr tt 1\nsr autoMCStats 50", TEMPLATE)
    values = {"": 0.5, "1_sig": -1.0, "1_tt": 1.2, "1_qcd": 0.4}
    values |= {"2_sig": 0.9, "2_tt": 1.5, "2_qcd": 2.0}
    values = {f"prop_binsr_bin{name or 0}": value for name, value in values.items()}
    assert {p.name for p in model.nuisances} == {"k", *values}
    assert parameter(model, "prop_binsr_bin1_tt").constraint.weight == 16
    expected = [
        2 * 1 + 3 * 40 + 10 + 0.5 * math.hypot(2 * 0.1, 3 * 2, 1),
        2 * (3 - 0.2) + 3 * 12 * 1.2 + 5 + 0.4 * 0.5,
        2 * 2 * 0.9 + 3 * 1.5 + 0.2 + 2 * 0.4,
    ]
    np.testing.assert_allclose(counts(model, r=2, k=3, **values), expected)
    pooled = card("sr autoMCStats 35 1", TEMPLATE)  # the signal lifts bin 1 from 31 events to 43
    assert "prop_binsr_bin1" in [p.name for p in pooled.nuisances]


def test_a_fit_finds_the_barlow_beeston_root(card):
    fit = hsl.fit(card("sr autoMCStats 0", TEMPLATE), poi_bounds=(2, 2))
    v, e, n = 52.0, math.hypot(0.2, 2, 1), 55
    assert fit.values["prop_binsr_bin0"] == pytest.approx(
        max(np.roots([1, e + v / e, v - n])), 1e-5
    )


def test_an_empty_bin_with_auto_mc_stats_is_floored(tmp_path):
    histograms = {name: HISTOGRAMS[name] for name in ("tt", "qcd", "sig")}
    write_histograms(tmp_path / "shapes.root", histograms | {"data_obs": ([45, 9, 0], None)})
    (tmp_path / "card.txt").write_text(TEMPLATE + "sr autoMCStats 0")
    fit = hsl.fit(tmp_path / "card.txt", poi_bounds=(-10, 10))
    assert fit.poi < -2  # far past -0.6, where the last bin runs empty
    assert fit.values["prop_binsr_bin2"] == pytest.approx(0, abs=1e-6)


LINES = "a lnN 1.1 1.2 - 1.3 -\nb lnN - 1.5 0.9 - -\n"


@pytest.mark.parametrize(
    ("edits", "same"),
    [
        ("add q.* * a lnN 2", "a lnN 1.1 1.2 2 1.3 2\nb lnN - 1.5 0.9 - -"),
        ("add tt sr a lnN 0.8/2 overwrite", "a lnN 1.1 0.8/2 - 1.3 -\nb lnN - 1.5 0.9 - -"),
        ("drop (tt|sig) sr [ab]", "a lnN - - - 1.3 -\nb lnN - - 0.9 - -"),
        ("drop x * a ifexists", LINES),
        ("rename b c", LINES.replace("b lnN", "c lnN")),
        ("rename tt cr a b", "a lnN 1.1 1.2 - - -\nb lnN - 1.5 0.9 1.3 -"),
        ("changepdf b lnU", LINES.replace("b lnN", "b lnU")),
        ("changepdf b trG", f"a lnN 1.1 1.2 - 1.3 -\nb trG - {math.log(1.5)} {math.log(0.9)} - -"),
        ("merge * * a b", f"a lnN 1.1 {math.exp(math.hypot(*np.log([1.2, 1.5])))} 0.9 1.3 -"),
        ("split * * b c d 1.4 2", "a lnN 1.1 1.2 - 1.3 -\nc lnN - 1.4 1.4 - -\nd lnN - 2 2 - -"),
        ("flip * * b p2n", f"a lnN 1.1 1.2 - 1.3 -\nb lnN - {1 / 1.5} 0.9 - -"),
        ("flip * * b n2p", f"a lnN 1.1 1.2 - 1.3 -\nb lnN - 1.5 {1 / 0.9} - -"),
        ("freeze b.*", LINES.replace("b lnN", "b[nofloat] lnN")),
    ],
)
def test_an_edit_equals_the_edited_lines(card, edits, same):
    edited, written = card(f"{LINES}nuisance edit {edits}"), card(same)
    assert edited.parameters == written.parameters
    values = {"a": 0.4, "b": -1.2, "c": 0.8, "d": 1.7}
    np.testing.assert_allclose(counts(edited, **values), counts(written, **values))


def test_a_renamed_shape_keeps_its_histograms(card):
    renamed = card("jes shape - 1 -\nnuisance edit rename tt sr jes scale", TEMPLATE)
    np.testing.assert_allclose(counts(renamed, scale=1), SIG + QCD + HISTOGRAMS["tt_jesUp"][0])


def test_masses_and_keywords(tmp_path, monkeypatch):
    signals = {f"sig{mass}": ([1.0, 2.0, float(mass)], None) for mass in ("90", "125.5", "1000")}
    write_histograms(tmp_path / "run2.root", HISTOGRAMS | signals)
    path = tmp_path / "card.txt"
    text = f"shapes sig * shapes.root sr/sig$MASS\n{TEMPLATE}m rateParam sr sig 1/@0 MH"
    path.write_text(text.replace("shapes.root", "run$RUN.root"))
    decoded, read = [], histogram_files._read_root
    monkeypatch.setattr(histogram_files, "_read_root", lambda *a: decoded.append(a[1]) or read(*a))
    models = read_datacards(path, keywords={"RUN": 2})
    assert list(models) == [90, 125.5, 1000]
    assert models[90].channels[0].samples[1] is models[1000].channels[0].samples[1]
    assert models[1000] == hsl.load(path, mass=1000, keywords={"RUN": 2})
    signal = hsl.load(path, mass=125.5, keywords={"RUN": 2}).signal_yields
    np.testing.assert_allclose(signal, np.array([1, 2, 125.5]) / 125.5)
    assert len(decoded) == 6
    with pytest.raises(hsl.InputError, match=r"masses 90, 125\.5, 1000"):
        hsl.load(path, keywords={"RUN": 2})
    with pytest.raises(hsl.InputError, match=r"\$RUN, which has no value"):
        hsl.load(path, mass=90)
    write_histograms(tmp_path / "run2.root", HISTOGRAMS | {"sig90": ([90.0, 0.0, 0.0], None)})
    assert hsl.load(path, mass=90, keywords={"RUN": 2}).signal_yields[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("title", "separator", "order", "end"),
    [("", ",", 1, ""), ("Yields\n\n", ";", 1, ";"), ("\ufeff", "\t", -1, "\tchecked")],
)
def test_csv_templates(card, tmp_path, title, separator, order, end):
    rows = ["channel,process,systematic,bin,sum_w,sum_ww"]
    for name, (values, errors) in HISTOGRAMS.items():
        process, _, variation = name.replace("tt_", "tt:").partition(":")
        for i, (value, error) in enumerate(zip(values, errors or values, strict=True)):
            rows.append(f"sr,{process},{variation or 'nominal'},{i},{value},{error**2}")
    rows = [separator.join(row.split(",")[::order]) + end for row in rows]
    (tmp_path / "shapes.csv").write_text(title + "\n".join(rows), encoding="utf-8")
    shapes = f"shapes * * {tmp_path}/shapes.csv $CHANNEL:$PROCESS $CHANNEL:$PROCESS:$SYSTEMATIC\n"
    lines = "jes shape - 1 -\nsr autoMCStats 50"
    from_root = card(lines, TEMPLATE)
    without_axes = tuple(c._replace(edges=None, variable="") for c in from_root.channels)
    from_csv = card(lines, shapes + TEMPLATE.partition("\n")[2])
    assert from_csv == from_root._changed(channels=without_axes)


@pytest.mark.parametrize(
    ("process", "formula", "factor"),
    [
        ("tt", "1-@1*@0/4", lambda r, k: 1 - k * r / 4),
        ("tt", "@0", lambda r, k: r),
        ("tt", "(2+@0)*(1+@1)/(@1+3)", lambda r, k: (2 + r) * (1 + k) / (k + 3)),
        ("sig", "(@0+@1)/@0", lambda r, k: (r + k) / r),
        ("tt", "sqrt(@0*@1)*pow(4*@0,0.5)", lambda r, k: 2 * r * k**0.5),
    ],
)
def test_a_formula_may_read_the_signal_strength(card, process, formula, factor):
    model = card(f"f rateParam sr {process} {formula} r,k\nk param 1 0.2\nk2 rateParam cr qcd @0 k")

    def expected(r, k):
        signal, top = (3 * r * factor(r, k), 6) if process == "sig" else (3 * r, 6 * factor(r, k))
        return np.array([signal + top + 2, 30 + 10 * k])

    def deviance(x):
        return -2 * stats.poisson.logpmf([12, 41], expected(*x)).sum() + ((x[1] - 1) / 0.2) ** 2

    assert counts(model, r=1.7, k=0.6) == pytest.approx(expected(1.7, 0.6))
    best = optimize.minimize(deviance, [1, 1], bounds=[(1e-9, 20), (0.2, 1.8)], tol=1e-12).x
    assert hsl.fit(model, minos=False).poi == pytest.approx(best[0], abs=1e-4)


@pytest.mark.parametrize("formula", ["@0*@0", "exp(@0)", "1/(1+@0)", "pow(2,@0)", "max(@0,1)"])
def test_a_yield_that_is_not_linear_in_the_signal_strength_is_refused(card, formula):
    with pytest.raises(hsl.InputError, match=r"'tt' in channel 'sr'.*not of the form a \+ b \* r"):
        card(f"f rateParam sr tt {formula} r")


def test_mc_statistics_follow_one_term_in_the_signal_strength_but_not_two(card):
    plain = card("sr autoMCStats 10", TEMPLATE)
    scaled = card("f rateParam sr tt @0 r\nsr autoMCStats 10", TEMPLATE)
    moved = {p.name: 0.5 for p in plain.nuisances}
    assert counts(scaled, **moved) == pytest.approx(counts(plain, **moved))
    with pytest.raises(hsl.InputError, match="autoMCStats cannot follow"):
        card("f rateParam sr tt 1+@0 r\nsr autoMCStats 10", TEMPLATE)


def test_checksums_cover_the_templates_even_when_they_are_remembered(card):
    for _ in range(2):
        with checksums_of_reading() as checksums:
            card("", TEMPLATE)
        paths = sorted(map(Path, checksums))
        assert [path.name for path in paths] == ["card.txt", "shapes.root"]
        assert checksums[str(paths[1])] == f"sha256:{sha256(paths[1].read_bytes()).hexdigest()}"


def test_fixed_takes_names_groups_patterns_and_values(card):
    model = card(f"{LINES}k rateParam * qcd 1\ng group = a\ng group += k")

    def held(*arguments):
        return {p.name: p.start for p in model.fixed(*arguments).parameters if p.fixed}

    assert held("g") == {"a": 0, "k": 1}
    assert held("constrained") == held(["a", "b"]) == held("[ab]") == {"a": 0, "b": 0}
    assert held({"b": 1.5}) == held("b", {"a": 1, "b": 1.5}) == {"b": 1.5}
    plain = hsl.Counting([12, 41], [8, 40], [3, 0])
    assert hsl.upper_limit(model.fixed("*")).value == pytest.approx(hsl.upper_limit(plain).value)


def test_injected_and_masked(card):
    model = card(f"{LINES}k rateParam cr qcd 1")
    np.testing.assert_allclose(model.injected(2).counts, [14, 40])
    fit = hsl.fit(model.injected(2, {"a": 0.7}))
    assert (fit.poi, fit.values["a"]) == pytest.approx((2, 0.7), abs=1e-4)
    masked = model.masked("cr")
    assert (masked.bin_names, [p.name for p in masked.parameters]) == (["sr"], ["r", "a", "b"])
    assert hsl.fit(masked).poi == pytest.approx(4 / 3, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.fixed("aa"), "no parameter 'aa'. Did you mean 'a'"),
        (lambda m: m.fixed("r"), "signal strength"),
        (lambda m: m.fixed({"a": 9}), r"\[-7, 7\]"),
        (lambda m: m.fixed(3), "Give a name"),
        (lambda m: m.masked("srr"), "Did you mean 'sr'"),
        (lambda m: m.masked("*"), "every channel"),
        (lambda m: m.injected(-5), "leaves bin sr with -7 events"),
        (lambda m: m.injected("1"), "finite number"),
        (lambda m: m.injected(1, {"c": 0}), "no parameter 'c'"),
    ],
)
def test_wrong_changes_are_refused(card, change, message):
    with pytest.raises(hsl.InputError, match=message):
        change(card(LINES))


@pytest.mark.parametrize(
    ("lines", "top", "reason"),
    [
        ("n lnN - 0.7/1.1 - - -", COUNTING, "asymmetric log-normal"),
        ("n param 1 -0.1/+0.2\nn rateParam sr tt 1", COUNTING, "asymmetric constraint"),
        ("n param 1 0.1\nf rateParam sr tt @0^2 n", COUNTING, "formula"),
        ("sr autoMCStats 0", TEMPLATE, "follows the signal strength"),
    ],
)
def test_the_exact_sums_refuse_what_they_cannot_take(card, lines, top, reason):
    model = card(lines, top).masked(["cr"] * (top == COUNTING))
    with pytest.raises(hsl.InputError, match=f"no exact sum.*{reason}"):
        hsl.upper_limit(model, calculator="exact")


def test_a_best_fit_is_not_cut_at_combines_default_range(card):
    fitted = hsl.fit(card("", COUNTING.replace("observation 12", "observation 98")))
    assert fitted.poi == pytest.approx((98 - 8) / 3, rel=1e-5)
