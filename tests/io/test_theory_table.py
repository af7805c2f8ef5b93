import numpy as np
import pytest

from hepstatlim.io.theory_table import read_theory_table
from hepstatlim.model.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read_text(text, **keys):
        path = tmp_path / "theory.txt"
        path.write_bytes(text.encode())
        return np.column_stack(read_theory_table(path, "pb", **keys)[:4])

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "100,12.5\n200,0.25",
        "\ufeffmass,xsec\r\n100,12.5\r\n\r\n200,0.25\r\n",
        "Cross sections at 13 TeV for 2018\n\n  m  sigma\n  100   1.25D+01\n 200\t2.5e-1  # NLO\n",
        "# mass [GeV]  sigma [pb]\n100 12.5\n200 .25",
        "Title;\nMass;Cross section\n100;12,5\n;\n200;0,25",
        '"m","xs",\n"100","12,5",\n"200","0,25",',
        "sigma (pb)\tmass (GeV)\n12.5\t100\n0.25\t200",
        "m,xs for mb=4.75\n100,12.5\n200,0.25",
        "order,m,xs\nNLO,100,12.5\nN3LO,200,0.25",
        ",m,xs\n,100,12.5\n,m,xs\n,200,0.25",
    ],
)
def test_ways_of_saving_two_columns(read, text):
    assert read(text).tolist() == [[100, 12.5, 0, 0], [200, 0.25, 0, 0]]


@pytest.mark.parametrize(
    "text",
    [
        'm,xs\n100,"1,234.5"\n200,"2,000,000"',
        "m;xs\n100;1.234,5\n200;2.000.000,0",
        "m;xs\n100;1\u00a0234,5\n200;2\u202f000\u202f000",
        "m\txs\n100\t1'234.5\n200\t2'000'000",
    ],
)
def test_thousands_separators_that_can_be_nothing_else(read, text):
    assert read(text)[:, :2].tolist() == [[100, 1234.5], [200, 2e6]]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("100 10 9 12", {}),
        ("100 10 12 9", {}),
        ("100 10 9 12", {"band": "edges"}),
        ("100 10 -1 +2", {"band": "errors"}),
        ("100 10 10 20", {"band": "percent"}),
        ("100 10 -10% 20%", {}),
        ("mass,xsec,err_up,err_down\n100,10,2,1", {"band": "errors"}),
        ("mass,low,central,high\n100,9,10,12", {}),
        ("m,a,b,c,d\n100,7,10,12,9", {"columns": ["m", "b", 5, 4]}),
    ],
)
def test_ways_of_giving_a_band(read, text, keys):
    assert read(text, **keys).tolist() == [[100, 10, 1, 2]]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("mass,xsec\n", {}, "no line of numbers"),
        ("100,n/a\n200,1\n300,2", {}, "line 1: 'n/a' is not a number"),
        ("m,xs\n100,#DIV/0!\n200,1", {}, "line 2: '#DIV/0!' is not a number"),
        ("#N/A,3\n200,1", {}, "line 1: '#N/A' is not a number"),
        ("100\n200 1", {}, "line 1: '' is not a number"),
        ("100 3 fb\n200 1 fb", {}, "'fb' is not a number"),
        ("100,1\n200,\n300,2", {}, "line 2: '' is not a number"),
        ("100;1,234\n200;5", {}, "line 1: '1,234' could have a decimal mark or a thousands"),
        ("1.000;1,5\n2.000;0,5", {}, "'1.000' could have"),
        ("100 10 1 2", {}, 'Set band = "errors"'),
        ("100 10 8", {}, 'Set band = "errors"'),
        ("100 10 1 2", {"band": "edges"}, "line 1: the value does not lie between"),
        ("100 10 +2 -1", {"band": "errors"}, "down, then up"),
        ("1 2 3 4 5", {}, r"columns = \[1, 2\]"),
        ("mass,xsec_fb\n100,10", {}, "'xsec_fb', but the unit is given as 'pb'"),
        ("mass,xsec [mb]\n100,10", {}, "but the unit is given as 'pb'"),
        ("mass,xsec (\N{MICRO SIGN}b)\n100,10", {}, "but the unit is given as 'pb'"),
        ("mass,xsec\n100,10", {"columns": ["mass", "xs"]}, "Did you mean 'xsec'"),
    ],
)
def test_refusal(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **keys)
