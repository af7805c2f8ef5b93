"""The published ATLAS likelihoods that the benchmarks run on, each with one signal."""

from pathlib import Path
from typing import Any

from hepstatlim.io.json_files import read_json
from hepstatlim.io.pyhf_patches import named_patch, patched

SIGNALS = {
    "sbottom A": ("sbottom/RegionA/BkgOnly.json", "sbottom_1300_205_60"),
    "1Lbb": ("1Lbb/BkgOnly.json", "C1N2_Wh_hbb_700_400"),
    "3L RJR": ("3L_RJR/BkgOnly.json", "ERJR_300p0_100p0"),
    "four tops": ("four_top/workspace.json", None),
    "3L off-shell": ("3L_offshell/BkgOnly.json", "patch.WZ_300_240_nominal.json"),
}


def workspace(root: Path, name: str) -> Any:
    """Return the parsed and patched JSON of an analysis."""
    file, signal = SIGNALS[name]
    spec, folder = read_json(root / file), (root / file).parent
    if signal is None:
        return spec
    if signal.endswith(".json"):
        return patched(spec, read_json(folder / signal))
    return patched(spec, named_patch(read_json(next(folder.glob("patchset.json*"))), signal))
