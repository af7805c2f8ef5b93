import json

import pytest

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.cli.app import main

MODEL = Counting([3, 9], [Measured(2, 0.5, name="low"), Measured(6, 1, name="high")], [1, 2])


def test_a_masked_channel_is_as_if_absent():
    masked = hsl.upper_limit(MODEL, mask="channel 1")
    alone = hsl.upper_limit(Counting(3, Measured(2, 0.5)))
    assert (masked.value, masked.error) == pytest.approx((alone.value, alone.error))
    assert masked.conventions["masked"] == "channel 1"


def test_fixed_parameters_are_as_if_known():
    fixed = hsl.upper_limit(MODEL, fix=["low", "high"])
    assert fixed.value == pytest.approx(hsl.upper_limit(Counting([3, 9], [2, 6], [1, 2])).value)
    raised = hsl.fit(MODEL, fix={"low": 1, "high": 0})
    assert raised.poi == pytest.approx(hsl.fit(Counting([3, 9], [2.5, 6], [1, 2])).poi)


def test_an_injected_signal_is_found_again():
    assert hsl.fit(MODEL, inject=2.5).poi == pytest.approx(2.5, rel=1e-5)


def test_studies_edit_a_model_once():
    compared = hsl.compare_methods(MODEL, methods=["cls", "bayes"], mask="channel 1")
    assert not compared.refused


def test_commands_take_the_edits(capsys):
    numbers = ["--n", "5", "--background", "2+-25%@b"]
    main(["fit", *numbers, "--fix", "b=1", "--json"])
    assert json.loads(capsys.readouterr().out)["poi"] == pytest.approx(5 - 2.5)
    main(["fit", *numbers, "--inject", "4", "--json"])
    assert json.loads(capsys.readouterr().out)["poi"] == pytest.approx(4, rel=1e-5)
