"""The two parsers: what they accept, what they refuse and why, and that they never crash."""

import math

import pytest

import hepstatlim as hsl
from hepstatlim.io.formula_grammar import Program, parse_formula

TOP = """A title
imax 1 channel
jmax 1
kmax *
bin sr
observation 7
bin sr sr
process sig bkg
process 0 1
rate 2 5
"""
BODY = """a lnN 1.1 0.9/1.2
b gmN 10 - 0.5
c trG 0.1 -
k rateParam * bkg 1 [0,5]
f rateParam sr sig sqrt(@0)*@1 k,e
e extArg 1 [const]
k param 1 -0.1/+0.2
g group = a b
sr autoMCStats 0 1 1
nuisance edit add sig * a lnN 1.2 addq
nuisance edit split s.* sr c d h 0.1 0.2
nuisance edit changepdf d lnN
nuisance edit merge * * a d ifexists
nuisance edit flip * * a p2n
nuisance edit rename h i
nuisance edit freeze i
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("syntax") / "card.txt"

    def loaded(text):
        path.write_bytes(text.encode(errors="replace"))
        return hsl.load(path)

    return loaded


def value(text, a=2.0, b=3.0):
    program = Program()
    nodes = [program.node("a"), program.node("b")]
    return program.formula(parse_formula(text, "ab", nodes, program)).at({"a": a, "b": b})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@0+@1*2", 8),
        ("@1", 3),
        ("@0-@1-1", -2),
        ("12./@0/@1", 2),
        ("1/@0", 0.5),
        ("-@0^2", -4),
        ("@0**-1", 0.5),
        ("(-@0)^3", -8),
        ("x[0] * b + 1.5e1", 21),
        ("TMath::Power(@0,@1)+TMath::Max(@0,@1)+min(@0,@1)", 13),
        ("abs(@0-@1)*TMath::Sq(@1)", 9),
        ("exp(@0)+log(@1)+log10(50*@0)+sqrt(@0)", math.exp(2) + math.log(3) + 2 + 2**0.5),
        ("sin(@0)+cos(@0)+tan(@1)", math.sin(2) + math.cos(2) + math.tan(3)),
        ("atan(@0)+tanh(@0)+erf(.5)", math.atan(2) + math.tanh(2) + math.erf(0.5)),
        ("TMath::Pi()+pi", 2 * math.pi),
    ],
)
def test_formulas(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@2", "none of its arguments"),
        ("(@0", "the end stands where '\\)'"),
        ("@0 @1", "'@1' stands where"),
        ("@0>1?1:0", "comparison"),
        ("1/2*@0", "whole numbers"),
        ("@0*(1/2)", "whole numbers"),
        ("@0^2^3", "ambiguous"),
        ("sqr(@0)", "Did you mean 'sqrt'"),
        ("open(@0)", "no function"),
        ("(" * 50 + "1", "levels of nesting"),
        ("+".join(map(str, range(600))), "over 1,000"),
    ],
    ids=lambda text: text[:20],
)
def test_refused_formulas(text, message):
    with pytest.raises(hsl.InputError, match=message):
        value(text)


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: "\N{ZERO WIDTH NO-BREAK SPACE}" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").replace("\n", "  # remark\n\n-----\n"),
        lambda text: text.replace("process sig bkg\nprocess 0 1", "process 0 1\nprocess sig bkg"),
        lambda text: text.replace("bin sr\nobservation", "Observation"),
        lambda text: text.replace(" - ", " \N{EN DASH} ").replace("[0,5]", "[0, 5]"),
    ],
)
def test_ways_of_writing_one_card(load, variant):
    assert load(variant(TOP + BODY)) == load(TOP + BODY)


def test_a_name_that_starts_with_a_digit_and_a_card_without_data(load):
    model = load(TOP.replace("bin sr\nobservation 7\n", "") + "1 lnN - 1.1")
    assert (model.blind, model.nuisances[0].name) == (True, "theta1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("imax 1", "imax 2", "imax is 2"),
        ("jmax 1", "jmax 2", "jmax is 2"),
        ("kmax *", "kmax 2", "kmax is 2"),
        ("rate 2 5", "", "no Combine datacard"),
        ("rate 2 5", "rate 2", "line 10: .* 2, 2, 2 and 1 columns"),
        ("rate 2 5", "rate 2 5,5", "'5,5'"),
        ("rate 2 5", "rate 2 nan", "finite"),
        ("rate 2 5", "rate 2 0", "no background"),
        ("rate 2 5", "rate 2 -1", "there is none"),
        ("observation 7", "observation -1", "no histogram"),
        ("observation 7", "observation 7 8", "2 observations for 1"),
        ("bin sr sr", "bin sr cr", "'cr' has no observation"),
        ("A title", "shapes * * w.root w:$PROCESS", "RooWorkspace"),
        ("A title", "shapes * * none.root $PROCESS", "Cannot open"),
    ],
)
def test_refused_headers(load, old, new, message):
    with pytest.raises(hsl.InputError, match=message):
        load(TOP.replace(old, new))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a lnn - 1.1", "line 11: .*Did you mean 'lnN'"),
        ("a lnN 1.1", "1 entries for 2"),
        ("a lnN - -1.1", "positive"),
        ("a trG - 0.1/0.2", "pair"),
        ("a lnN 1.1 -\na shape - 1", "both lnN and shape"),
        ("a lnN 1.1 -\na lnN 1.2 -", "clash"),
        ("a shape - 1", "needs histograms"),
        ("a gmN 10 - 0.7", "predicts 10 x 0.7"),
        ("a gmN 10 - 0.5\nb gmN 5 - 1", "Keep one"),
        ("a gmM 0.1 0.2", "must be equal"),
        ("a discrete", "not supported"),
        ("r lnN - 1.1", "signal strength"),
        ("k rateParam sr b* 7 [0,5]", "outside its range"),
        ("k rateParam sr b* 1 [0,5", "as in"),
        ("k rateParam sr b* 1 0 5", "in brackets"),
        ("k rateParam sr x* 1", "No process matches"),
        ("k rateParam sr bkg w.root:w", "RooWorkspace"),
        ("k rateParam sr bkg @0 k", "refers to itself"),
        ("k rateParam sr bkg @0 j", "no parameter 'j'"),
        ("k rateParam sr bkg sqrt(@0) r", "not of the form a \\+ b"),
        ("k rateParam sr bkg 1/@0 e\ne extArg 0", "no finite value"),
        ("k param 1 0.1/0.2", "-0.1/\\+0.2"),
        ("g group = a", "no parameter 'a'"),
        ("g group += a", "defined once"),
        ("cr autoMCStats 0", "No channel"),
        ("a lnN - 1.1\nnuisance edit add * * a lnN 1.2", "overwrite or addq"),
        ("a lnN - 1.1\nnuisance edit add * * a lnN 0.9 addq", "opposite"),
        ("a lnN - 1.1\nnuisance edit drop * * b", "ifexists"),
        ("a lnN - 1.1\nnuisance edit changepdf a gmN", "cannot change"),
        ("nuisance edit freeze (a+)+b", "too long"),
        ("nuisance edit freeze a[", "no regular expression"),
    ],
)
def test_refused_lines(load, lines, message):
    with pytest.raises(hsl.InputError, match=message):
        load(TOP + lines)
