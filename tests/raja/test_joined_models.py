import numpy as np
import pyhf
import pytest

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.analysis.examples import write_example


def workspace(name, counts, lumi=0.02, poi="mu", free=False):
    def modifier(name, kind, data=None):
        return {"name": name, "type": kind, "data": data}

    on_signal = [modifier(poi, "normfactor"), modifier("lumi", "lumi")]
    on_background = [
        modifier("xs", "normfactor")
        if free
        else modifier("xs", "normsys", {"lo": 0.9, "hi": 1.12}),
        modifier("jes", "histosys", {"lo_data": [96.0, 83.0], "hi_data": [105.0, 78.0]}),
        modifier(f"stat_{name}", "staterror", [4.0, 5.0]),
        modifier("lumi", "lumi"),
    ]
    samples = [
        {"name": "signal", "data": [6.0, 14.0], "modifiers": on_signal},
        {"name": "background", "data": [100.0, 80.0], "modifiers": on_background},
    ]
    settings = {"name": "lumi", "auxdata": [1], "sigmas": [lumi], "inits": [1], "bounds": [[0, 2]]}
    return {
        "channels": [{"name": name, "samples": samples}],
        "observations": [{"name": name, "data": counts}],
        "measurements": [{"name": "m", "config": {"poi": poi, "parameters": [settings]}}],
        "version": "1.0.0",
    }


def names(model):
    return {p.name for p in model.nuisances}


@pytest.mark.filterwarnings("ignore:.*RefResolver:DeprecationWarning")  # within pyhf
def test_against_pyhf():
    a, b = workspace("a", [108, 95]), workspace("b", [97, 88])
    peer = pyhf.Workspace.combine(pyhf.Workspace(a), pyhf.Workspace(b), join="outer")
    model = peer.model()
    cls = pyhf.infer.hypotest(1.0, peer.data(model), model)
    assert hsl.hypotest(hsl.combine([a, b]), 1.0).cls == pytest.approx(float(cls), rel=1e-3)
    assert hsl.upper_limit(hsl.combine(a, b)).error == pytest.approx(
        hsl.upper_limit(dict(peer)).error
    )


def test_private_names_stay_apart_and_strengths_become_one():
    both = hsl.combine([workspace("SR", [108, 95]), workspace("SR", [97, 88], poi="r")])
    assert [channel.name for channel in both.channels] == ["0.SR", "1.SR"]
    assert names(both) == {"lumi", "xs", "jes"} | {f"{i}.stat_SR[{j}]" for i in "01" for j in "01"}
    by_hand = hsl.combine([workspace("a", [108, 95]), workspace("b", [97, 88])])
    assert hsl.upper_limit(both).value == pytest.approx(hsl.upper_limit(by_hand).value)


def test_choosing_what_is_shared():
    pair = {"a": workspace("a", [108, 95]), "b": workspace("b", [97, 88])}
    assert {"lumi", "a.xs", "b.xs", "a.jes"} <= names(hsl.combine(pair, share="lumi"))
    assert {"lumi", "xs", "a.jes", "b.jes"} <= names(hsl.combine(pair, separate="j*"))
    assert "lumi" not in names(hsl.combine(pair, share=False))


def test_luminosities_of_different_widths_move_together():
    counted = Counting(90, 80, Measured(10, 1, "gaussian", name="L"))
    parts = [workspace("a", [108, 95]), workspace("b", [97, 88], lumi=0.05), counted]
    joint = hsl.combine(parts, rename={"L": "lumi"})
    signals = [channel.samples[0].yields({"lumi": 1.0}).sum() for channel in joint.channels]
    assert signals == pytest.approx([20 * 1.02, 20 * 1.05, 11])


def test_unnamed_values_stay_private_when_joined_twice():
    counted = Counting(90, Measured(80, 4))
    once = hsl.combine([counted, workspace("a", [108, 95])])
    assert sum("background" in name for name in names(hsl.combine([once, once]))) == 2


def test_counting_by_hand():
    b, lumi = Measured(1.2, 0.3), Measured(2, 0.2, name="lumi")
    joint = hsl.combine({"ee": Counting(3, b, lumi), "mumu": Counting(1, b, lumi)})
    by_hand = Counting([3, 1], b, lumi)
    assert isinstance(joint, Counting)
    assert joint.parameters == by_hand.parameters
    assert hsl.upper_limit(joint).value == pytest.approx(hsl.upper_limit(by_hand).value)
    assert joint.merged().sensitivity.error == pytest.approx(0.4)
    apart = hsl.combine([Counting(3, b, lumi)] * 2, separate="lumi", merge=True)
    assert apart.sensitivity.error == pytest.approx(0.2 * 2**0.5)


def test_models_by_mass_give_a_mapping():
    a, b = ({m: Counting(0, 0, s * m) for m in ms} for s, ms in ((1, (1, 2)), (2, (1, 2, 3))))
    with pytest.raises(hsl.InputError, match=r"masses=\[1.0, 2.0\]"):
        hsl.combine([a, b])
    limits = hsl.scan(hsl.combine([a, b], masses=[1, 2])).limits
    assert [limit.value for limit in limits] == pytest.approx(np.log(20) / np.array([3, 6]))
    with pytest.raises(hsl.InputError, match="one per mass"):
        hsl.combine([a, Counting(1)])


def test_units_are_converted_or_refused(tmp_path):
    in_pb = write_example("d0-top", tmp_path)
    in_fb = tmp_path / "fb.toml"
    in_fb.write_bytes(in_pb.read_bytes().replace(b"[limit]", b'[limit]\nunit = "fb"'))
    joint = hsl.combine([in_pb, in_fb])[120]
    assert (joint.unit, names(joint), joint.defaults["method"]) == ("pb", {"lumi"}, "classical")
    assert joint.signal_yields == pytest.approx([0.27981] * 2)
    with pytest.raises(hsl.InputError, match="without a unit"):
        hsl.combine([joint, Counting(1)])
    assert hsl.combine(joint, Counting(1), unit="fb").signal_yields[1:] == pytest.approx(
        [0.27981e-3, 1]
    )


def test_one_blind_model_blinds_the_others():
    for other in (Counting(3, 1), workspace("a", [108, 95])):
        joint = hsl.combine([Counting(3, 1).blinded(), other])
        assert all(channel.observed is None for channel in joint.channels)


def test_merging_a_workspace():
    one = hsl.combine(workspace("a", [108, 95]), merge=True)
    found = hsl.cross_section(one)
    assert (one.counts.tolist(), found.value) == ([203], pytest.approx(23 / 20))
    by_hand = {"counts": 203**0.5, "xs": 0.11 * 180, "jes": 2, "stat_a": 41**0.5, "lumi": 4.06}
    assert found.components == pytest.approx({name: x / 20 for name, x in by_hand.items()})


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ([], {}, "nothing to combine"),
        ([workspace("a", [9, 9]), workspace("b", [9, 9], free=True)], {}, "'xs': it is free"),
        ([workspace("a", [9, 9])], {"share": "lumo"}, "Did you mean 'lumi'"),
        ([workspace("a", [9, 9])], {"rename": {"jez": "x"}}, "Did you mean 'jes'"),
        ([workspace("a", [9, 9], free=True)], {"merge": True}, "free parameter 'xs'"),
        (
            [workspace("a", [9, 9]), Counting(1, Measured(2, 1, "gamma", name="xs"))],
            {},
            "constraints differ",
        ),
    ],
)
def test_refusals(parts, options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.combine(parts, **options)


def test_counted_quantities_keep_their_counts_in_another_unit():
    counted = Counting(3, Measured.sideband(0, tau=4), Measured.efficiency(8, 10))
    in_pb = hsl.combine(counted, unit="pb")
    joint = hsl.combine([in_pb, in_pb], unit="fb")
    assert joint.signal_yields == pytest.approx([0.8e-3] * 2)
    assert [p.constraint for p in joint.nuisances] == [p.constraint for p in counted.nuisances] * 2
