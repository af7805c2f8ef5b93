import pytest

import hepstatlim as hsl

COUNTING = """
[analysis]
luminosity = "1 /pb"
[signal]
masses = [10, 20]
[regions.SR]
background = 2
efficiency = [0, 0.5]
"""


@pytest.mark.parametrize(
    ("key", "short"), [("luminosity", "lumi"), ("efficiency", "eff"), ("background", "bkg")]
)
def test_an_abbreviated_key_is_offered_in_full_first(read, key, short):
    with pytest.raises(hsl.InputError, match=f"Unknown key '{short}'. [\\w ]+ '{key}'"):
        read(COUNTING.replace(key, short))


def test_no_signal_names_the_file_and_the_region(read):
    assert list(read(COUNTING).models) == [10, 20]
    with pytest.raises(hsl.InputError, match=r"analysis\.toml: regions\.SR: .* signal at mass 10"):
        read(COUNTING, [10])


def test_cuts_that_leave_no_signal(read, ntuple):
    ntuple("signal.root", x=[1.0, 2.0])
    text = """
    analysis = { luminosity = "1 /pb" }
    signal = { masses = [10], files = "signal.root", generated = 2 }
    regions.tight = { cuts = "x > 5" }
    """
    with pytest.raises(hsl.InputError, match=r"analysis\.toml: regions\.tight: .* Loosen the cuts"):
        read(text)
