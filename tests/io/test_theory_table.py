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
        ",Mass,xsec [pb]\n0,100,12.5\n1,200,0.25",
        ",Unnamed: 0,Mass,xsec\n0,3,100,12.5\n1,7,200,0.25",
        ",x,y\n0,100,12.5\n1,200,0.25",
        "x,MadGraph at 13 TeV\n100,12.5\n200,0.25",
        "xsec,Mass,\n12.5,100,0\n0.25,200,1",
        ",mass,width,y\n-,GeV,GeV,pb\n0,100,1,12.5\n1,200,2,0.25",
        ",xsec\n100,12.5\n200,0.25",
        '"","Mass","xsec"\n"1",100,12.5\n"2",200,0.25',
        '"";"V1";"V2"\n"1";100;12,5\n"2";200;0,25',
        '"Mass" "xsec"\n"3" 100 12.5\n"7" 200 0.25',
        "   Mass  xsec\n0   100  12.5\n1   200  0.25",
        "Mass [GeV],Width [GeV],Cross section [pb]\n100,1,12.5\n200,2,0.25",
        "Mass [GeV] Width [GeV] Cross section [pb]\n100 1 12.5\n200 2 0.25",
        "No.,sqrt(s) [TeV],mZp,g,nominal xsec,BR,k-factor\n1,13,100,1,12.5,1,2\n2,13,200,1,.25,1,2",
        "m_chi,m_med,sigma(pp->ab) for 139 fb-1\n1,100,12.5\n1,200,0.25",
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
        (",mass,width,xsec,down [%],up [%]\n0,100,3,10,10,20", {}),
        ("mass,xsec [pb],down [fb],up [fb]\n100,10,9000,12000", {}),
        ("mass,xsec,low 68%,high 68%\n100,10,9,12", {}),
        ("mass,min,mid,max\n100,9,10,12", {}),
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
        ("100 10 1 2", {}, 'set band = "errors"'),
        ("100 10 8", {}, 'set band = "errors"'),
        ("100 10 1 2", {"band": "edges"}, "line 1: the value does not lie between"),
        ("100 10 +2 -1", {"band": "errors"}, "down, then up"),
        (",Mass,xsec\n0,100,10\n1,200,5", {"band": "percent"}, "no columns for a band"),
        ("0,100,10\n1,200,5", {"band": "percent"}, "masses or row numbers"),
        (",m,xs,foo\n0,100,10,1", {}, r"what is in 'foo'.*columns = \[2, 3\]"),
        ("m1,m2,xs\n100,1,10\n200,2,5", {}, "several masses: 'm1', 'm2'"),
        ("m,xs,scale unc,pdf unc\n100,10,1,2", {"band": "errors"}, "more than one band"),
        ("m,unit,xs\n100,fb,10", {}, "'fb' is not a number"),
        ("# mass [GeV] sigma [fb]\n100 10", {}, "but the unit is given as 'pb'"),
        (",Mass,xsec\n1,90,\n2,100,", {}, "no column of cross sections"),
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
