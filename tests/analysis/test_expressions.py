import csv
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.io.ntuples import read_chunks
from hepstatlim.model.errors import InputError

NAN = np.nan
COLUMNS = {
    "n": np.array([0.0, 2.0, 3.0]),
    "x": np.array([NAN, -4.0, 9.0]),
    "flag": np.array([True, True, False]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * n - n / 2", [1, 4, 5.5]),
        ("-n^2 + n**2 * 2^-1", [0, -2, -4.5]),
        ("n % 2", [0, 0, 1]),
        ("flag + flag", [2, 2, 0]),
        ("-flag", [-1, -1, 0]),
        ("n && 1", [0, 1, 1]),
        ("n == 0 || n > 2 && flag", [1, 0, 0]),
        ("not n > 2 and flag or false", [1, 1, 0]),
        ("!n != 1", [0, 1, 1]),
        ("(n > 0) & ~(n >= 3) | (n == 0)", [1, 1, 0]),
        ("n < 1 ? 10 : n < 3 ? 20 : 30", [10, 20, 30]),
        ("TMath::Max(n, 2.5) + np.abs(-1) + std::min(1e0, .5)", [4, 4, 4.5]),
        ("cos(TMath::Pi() * n)", [1, 1, -1]),
        ("x > 0", [NAN, 0, 1]),
        ("!(x > 0)", [NAN, 1, 0]),
        ("n > 0 && x > 0", [0, 0, 1]),
        ("x > 0 || n == 0", [1, 0, 1]),
        ("!isnan(x) && x < 0", [0, 1, 0]),
        ("x > 0 ? sqrt(x) : 0", [NAN, 0, 3]),
        ("6 / n", [NAN, 3, 2]),
        ("log(n) > -1", [NAN, 1, 1]),
        ("x % 2", [NAN, NAN, 1]),
    ],
)
def test_value(text, expected):
    np.testing.assert_allclose(Expression(text)(COLUMNS).astype(float), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 < n < 4", "a < b && b < c"),
        ("2^n^2", "Add brackets"),
        ("2**-n**2", "Add brackets"),
        ("n > 2 & n < 5", "Write &&"),
        ("(n > 2) & n < 5", "Write &&"),
        ("n | 2", r"Write \|\|"),
        ("~n", "Write !"),
        ("n = 2", "from '= 2' on"),
        ("(n > 2", "ends too early"),
        ("", "ends too early"),
        ("sqr(n)", "Did you mean 'sqrt'"),
        ("max(n)", "takes 2 values"),
        ("x.tofile(n)", "Unknown function"),
        ("Sum$(Jet_pt)", "one number per event"),
        ("Jet_pt[0]", "one number per event"),
        ("x > {mass}", "only in the files, cuts and weights of"),
        pytest.param("-" * 5000 + "n", "operations deep", id="deep"),
        pytest.param("n" * 10_001, "characters", id="long"),
    ],
)
def test_refusal(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)


def test_deep_brackets_and_long_sums_work():
    assert Expression("(" * 4000 + "n" + ")" * 4000)(COLUMNS).tolist() == [0, 2, 3]
    assert Expression("+".join("n" * 200))(COLUMNS).tolist() == [0, 400, 600]


PIECES = "n x flag 2 .5 ( ) + - * / % ^ ! ~ & | && or not < == ? : , max( sqrt( pi()"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_text_gives_numbers_or_an_input_error(pieces):
    with suppress(InputError):
        assert Expression(" ".join(pieces))(COLUMNS).dtype in (bool, float)


def test_definitions_need_only_the_branches_in_use():
    definitions = Definitions({"c": "b * b", "b": "n + 1", "unused": "y"})
    branches, ordered = definitions.resolve([Expression("c > x")])
    assert (set(branches), list(ordered)) == ({"n", "x"}, ["b", "c"])


def test_circular_definitions_are_refused():
    with pytest.raises(InputError, match="cannot use itself"):
        Definitions({"a": "b", "b": "a + 1"})


def test_agrees_with_ttreeformula_or_differs_on_purpose(shared):
    folder = shared / "data/ntuples/nanoaod"
    with (folder / "ttreeformula_expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    agreed, undefined = 0, []
    for row in rows:
        with suppress(InputError):
            formula = Expression(row["expression"])
            branches = dict.fromkeys(formula.names, "the test")
            (chunk,) = read_chunks(
                folder / "nanoAOD_2015_CMS_Open_Data_ttbar.root", "Events", branches
            )
            values = formula(chunk.columns)
            if np.isnan(values).any():
                undefined.append(row["expression"])
                continue
            assert values.sum() == pytest.approx(float(row["sum_of_values"]), rel=1e-10)
            assert np.count_nonzero(values) == int(row["events_passing_as_cut"])
            agreed += 1
    assert undefined == ["sqrt(MET_phi)", "log(MET_phi)", "MET_pt / nMuon"]
    assert agreed == 25  # of 50: 6 are ambiguous, and 16 need lists per event or Entry$
