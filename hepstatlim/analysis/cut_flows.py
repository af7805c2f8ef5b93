"""The events that are left after each cut."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hepstatlim.analysis.inputs import mass_text
from hepstatlim.analysis.sample_schema import SampleDocument
from hepstatlim.analysis.samples import Scaled
from hepstatlim.analysis.yields import DATA, CutFlow


def cut_flows(
    document: SampleDocument,
    windowed: Sequence[str],
    samples: Mapping[tuple[str, float | None], Scaled],
    masses: Sequence[float],
) -> Iterator[tuple[str, CutFlow]]:
    """Yield each region's, and one per mass for the ``windowed`` regions."""
    general = document.analysis
    any_own = any(c.part.cuts for scaled in samples.values() for c in scaled)
    for index, (name, region) in enumerate(document.regions.items()):
        cuts = dict(enumerate(["all events", "the sample's own cuts", *general.cuts, *region.cuts]))
        cuts = {position: cut for position, cut in cuts.items() if any_own or position != 1}
        cuts |= {-1: "inside the bins"} if region.overflow == "drop" and region.bins else {}
        for window in masses if name in windowed else [None]:
            entries, expected = {}, {}
            for (process, mass), scaled in samples.items():
                if (process == DATA and general.blind) or (
                    None not in (mass, window) and mass != window
                ):
                    continue
                at = window if mass is None else mass
                row = masses.index(at) if windowed and at is not None else 0
                flows = [
                    sums.flow[row, index, list(cuts)] * [1, scale]
                    for component, (sums, scale) in scaled.items()
                    if name in component.regions
                ]
                if flows:
                    label = process if mass is None else f"{process} at {mass_text(mass)}"
                    entries[label], expected[label] = np.sum(flows, axis=0).T
            title = name if window is None else f"{name} at {mass_text(window)}"
            yield title, CutFlow(tuple(cuts.values()), entries, expected)
