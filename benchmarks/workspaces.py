"""The published ATLAS likelihoods that the benchmarks run on, each with one signal."""

from pathlib import Path
from typing import Any

from hepstatlim.io.json_files import read_json
from hepstatlim.io.pyhf_patches import named_patch, patched

SIGNALS = {
    "sbottom A": ("sbottom/RegionA", "sbottom_1300_205_60"),
    "1Lbb": ("1Lbb", "C1N2_Wh_hbb_700_400"),
}


def workspace(root: Path, name: str) -> Any:
    """Return the parsed and patched JSON of an analysis."""
    folder, signal = SIGNALS[name]
    patches = read_json(next((root / folder).glob("patchset.json*")))
    return patched(read_json(root / folder / "BkgOnly.json"), named_patch(patches, signal))
