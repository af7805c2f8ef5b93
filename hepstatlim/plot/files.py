"""The figures of a scan as the contents of files."""

from io import BytesIO

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hepstatlim.limit.result import Scan
from hepstatlim.plot.limits import error_components, expected_band, limit_curve
from hepstatlim.plot.style import STYLE

SIGNATURE = "hepstatlim scan figure"
"""Stored in every figure as its creator."""

_METADATA = {"pdf": {"Creator": SIGNATURE, "CreationDate": None}, "png": {"Software": SIGNATURE}}


def figure_files(scan: Scan) -> dict[str, bytes | None]:
    """Return each figure by file name, or None for one that this scan has nothing to draw in."""
    wanted = {
        limit_curve: True,
        error_components: scan.has_errors,
        expected_band: any(limit.expected for limit in scan.limits),
    }
    files: dict[str, bytes | None] = {
        f"{draw.__name__}.{kind}": None for draw in wanted for kind in _METADATA
    }
    with mpl.rc_context(STYLE):
        for draw in filter(wanted.get, wanted):
            figure = FigureCanvasAgg(Figure()).figure  # outside pyplot, so that no window opens
            draw(scan, ax=figure.subplots())
            for kind, metadata in _METADATA.items():
                figure.savefig(content := BytesIO(), format=kind, dpi=120, metadata=metadata)
                files[f"{draw.__name__}.{kind}"] = content.getvalue()
    return files
