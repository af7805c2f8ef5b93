"""Options, refusals, blinding, and how results show themselves."""

import dataclasses
import json
import pickle
import subprocess
import sys

import pytest
from made_workspaces import (
    ASYMPTOTIC,
    FEW_EVENTS,
    modifier,
    normsys,
    sample,
    signal,
    simple,
    two_bins,
    workspace,
)

import hepstatlim as hsl
from hepstatlim import Counting, Measured


def with_control(in_sr, in_cr):
    k = modifier("normfactor", "k")
    return workspace(
        sr=([in_sr], signal([10]), sample("b", [50], k)), cr=([in_cr], sample("b", [200], k))
    )


@pytest.mark.filterwarnings(FEW_EVENTS)
class TestBlind:
    def test_the_control_regions_prediction_replaces_the_data(self):
        blind = hsl.upper_limit(with_control(999, 280), blind=True, control=["cr"], **ASYMPTOTIC)
        predicted = hsl.upper_limit(with_control(70, 280), **ASYMPTOTIC)
        assert blind.expected == pytest.approx(predicted.expected, rel=1e-4)
        assert blind.expected[2] == pytest.approx(predicted.value, rel=1e-4)
        assert (blind.status, blind.value, blind.error, blind.components) == (
            "blind",
            None,
            None,
            None,
        )

    def test_without_a_control_region_it_is_prefit(self):
        blind = hsl.upper_limit(two_bins((80, 20)), blind=True, **ASYMPTOTIC)
        prefit = hsl.upper_limit(two_bins(), asimov="prefit", **ASYMPTOTIC)
        assert (blind.expected, blind.asimov) == (pytest.approx(prefit.expected), "prefit")

    @pytest.mark.parametrize("function", [hsl.upper_limit, hsl.hypotest, hsl.significance])
    @pytest.mark.parametrize(
        ("model", "options"),
        [
            (lambda n: Counting(n, Measured(3, 1)), {}),
            (lambda n: Counting([n, 1], [3, 1]), {}),
            (lambda n: with_control(n, 280), {"control": "cr", **ASYMPTOTIC}),
        ],
    )
    def test_no_result_depends_on_the_hidden_data(self, function, model, options):
        first, second = (function(model(n), blind=True, **options) for n in (2, 77))
        assert first.to_dict() == second.to_dict()
        assert repr(first).startswith("Blind")

    def test_a_blind_model_cannot_be_fitted(self):
        with pytest.raises(hsl.InputError, match="blind"):
            hsl.fit(Counting(3, 1).blinded())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cl": 95}, "as 0.95 for 95%"),
        ({"cl": 1}, "between 0 and 1"),
        ({"cl": "0.95"}, "finite number"),
        ({"method": "clasical"}, "Did you mean 'classical'"),
        ({"calculater": "exact"}, "Did you mean 'calculator'"),
        ({"asimov": "pre-fit"}, "Did you mean 'prefit'"),
        ({"error": "quadratic"}, "Unknown error"),
        ({"quantiles": [0.16, 0.5, 0.84]}, "five rising"),
        ({"quantiles": [-2, -1, 0, 1, 2]}, "between 0 and 1"),
        ({"blind": "no"}, "true or false"),
        ({"control": "channel"}, "needs blind=True"),
        ({"blind": True, "control": "chanel"}, "Did you mean 'channel'"),
        ({"systematics": "hybrid", **ASYMPTOTIC}, "no asymptotic form"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.upper_limit(Counting(3, Measured(2, 0.5)), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsl.upper_limit(3), "Expected a model"),
        (lambda: hsl.upper_limit(Counting(3, 2, 0)), "expects no signal"),
        (lambda: hsl.hypotest(Counting(3, 2), -1), "mu must be 0 or more"),
        (lambda: hsl.hypotest(Counting(3, 2), method=max), "limits only"),
        (
            lambda: hsl.upper_limit(with_control(70, 280), calculator="exact"),
            "'k' is a free parameter",
        ),
        (
            lambda: hsl.upper_limit(
                Counting([3, 1], Measured(2, 0.5)), systematics="profile", calculator="exact"
            ),
            "no exact sum",
        ),
        (lambda: hsl.upper_limit(Counting([1.5, 2], 1), calculator="exact"), "not whole"),
        (
            lambda: hsl.upper_limit(simple([50, 5], [1, -3], [50, 5]), **ASYMPTOTIC),
            r"sr\[1\] is negative",
        ),
    ],
)
def test_requests_without_an_answer_are_refused(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call()


@pytest.mark.parametrize("n", [0, 1, 500])
def test_auto_decides_from_expected_yields_and_never_from_data(n):
    def search(b):
        return simple([n], [3], [b], normsys("a", 0.9, 1.1))

    assert hsl.upper_limit(search(500)).calculator == "asymptotic"
    assert hsl.upper_limit(simple([n], [3], [0.5])).calculator == "exact"
    assert hsl.upper_limit(search(0.5), error=None).calculator == "exact"


def test_the_formulae_warn_at_the_callers_line_when_events_are_few():
    with pytest.warns(hsl.StatisticsWarning, match="Too few events") as caught:
        limit = hsl.upper_limit(Counting(0, 0.01), **ASYMPTOTIC)
    assert caught[0].filename == __file__
    assert limit.warnings == (str(caught[0].message),)


RESULTS = {
    "limit": lambda: hsl.upper_limit(two_bins(), **ASYMPTOTIC),
    "exact": lambda: hsl.upper_limit(Counting([3, 1], Measured(2, 0.5))),
    "empty": lambda: hsl.upper_limit(Counting(0, 5), method="classical"),
    "unbounded": lambda: hsl.upper_limit(
        Counting(46, 40, Measured(5, 4, "gaussian")), **ASYMPTOTIC
    ),
    "blind": lambda: hsl.upper_limit(Counting(0, 5), blind=True),
    "test": lambda: hsl.hypotest(two_bins(), **ASYMPTOTIC),
    "infinite z": lambda: hsl.significance(Counting(3, 0)),
    "no events": lambda: hsl.significance(Counting(0, 2)),
    "fit": lambda: hsl.fit(two_bins()),
    "propagated": lambda: hsl.propagate(lambda x: [x[0], x[0] * x[1]], [1, 2], [0.1, 0.2]),
}


@pytest.mark.filterwarnings(FEW_EVENTS)
@pytest.mark.parametrize("kind", RESULTS)
def test_results_are_frozen_and_show_themselves(kind, capsys):
    result = RESULTS[kind]()
    assert capsys.readouterr().out == ""
    assert str(result).splitlines()[0] == repr(result)
    assert "nan" not in str(result)
    assert result._repr_html_().startswith("<table>")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(result, dataclasses.fields(result)[0].name, None)


@pytest.mark.filterwarnings(FEW_EVENTS)
@pytest.mark.parametrize("kind", ["limit", "test", "fit"])
def test_results_can_be_returned_from_a_worker(kind):
    result = RESULTS[kind]()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_limit_is_quoted_to_the_digits_of_its_error():
    a2 = Measured(0.2798, 0.0336, "gaussian", error_on_error=0.5)
    assert repr(hsl.upper_limit(Counting(3, 0, a2), method="classical")) == "< 29 ± 10 at 95% CL"
    assert repr(hsl.upper_limit(Counting(0), 0.9, error=None)) == "< 2.303 at 90% CL"


def test_names_are_escaped_in_html():
    model = Counting(3, Measured(2, 0.5, name="<script>&"))
    for html in (hsl.upper_limit(model)._repr_html_(), hsl.fit(model)._repr_html_()):
        assert "&lt;script&gt;&amp;" in html
        assert "<script>" not in html


def test_import_and_exact_counting_load_nothing_heavy():
    script = """
import sys
import hepstatlim as hsl
heavy = {"numba", "matplotlib", "uproot"}
print(sorted(heavy & sys.modules.keys()))
for model in hsl.Counting(1, hsl.Measured(2, 0.5)), hsl.Counting([1, 2], [0.5, 1.5]):
    hsl.upper_limit(model), hsl.hypotest(model), hsl.significance(model)
print(sorted(heavy & sys.modules.keys()))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (run.stdout, run.stderr) == ("[]\n[]\n", "")
