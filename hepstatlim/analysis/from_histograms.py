"""Sums from a TH1 or TH2 per sample and region, or from histograms in UHI JSON."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from hepstatlim.analysis.binning import Binning
from hepstatlim.analysis.generated import stored_sum
from hepstatlim.analysis.inputs import MASS, at_mass
from hepstatlim.analysis.sample_schema import SampleDocument, Stored
from hepstatlim.analysis.samples import Component
from hepstatlim.analysis.sums import Sums
from hepstatlim.analysis.yields import DATA, raw_counts
from hepstatlim.io.hist_table import template_at
from hepstatlim.io.locating import located
from hepstatlim.io.root_files import Location, open_root
from hepstatlim.io.root_templates import Template, read_template
from hepstatlim.io.uhi_json import read_uhi
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError


class Histograms:
    """Reads the components of an analysis."""

    windowed: Sequence[str] = ()

    def __init__(self, document: SampleDocument) -> None:
        self._document = document
        self.binning = Binning()
        self._owners: dict[str, Component] = {}
        self._sizes: dict[str, int] = {}
        self.bins: dict[str, slice] = {}
        self.notes: list[str] = []

    def sums(self, components: Sequence[Component], masses: Sequence[float]) -> list[Sums]:
        """Return the sums of each component, over its files."""
        users: dict[Location, list[Component]] = defaultdict(list)
        for component in components:
            for path in component.files:
                users[path].append(component)
        contents: dict[Component, list[tuple[str, Floats]]] = defaultdict(list)
        generated: dict[Component, float] = defaultdict(float)
        for path, own in users.items():
            is_uhi = isinstance(path, Path) and ".json" in path.suffixes[-2:]
            with nullcontext(read_uhi(Path(path))) if is_uhi else open_root(path) as directory:
                for component in own:
                    with located(component.key):
                        if isinstance(stored := component.part.generated, Stored):
                            if is_uhi:
                                raise InputError("generated: For UHI JSON, give a number.")
                            generated[component] += stored_sum(stored, directory, path, None)
                        for region, key in self._keys(component).items():
                            self._claim(f"{path}:{key}", component)
                            template = (
                                template_at(directory, key)
                                if is_uhi
                                else read_template(directory, path, key)
                            )
                            binned = self._binned(template, component, region, f"{path}:{key}")
                            contents[component].append((region, binned))
        stop = 0
        for name in self._document.regions:
            if name not in self._sizes:
                raise InputError(f"regions.{name}: No sample is for it. Add one, or remove it.")
            self.bins[name] = slice(stop, stop := stop + self._sizes[name])
        sums = []
        for component in components:
            total = np.zeros((2, 1, stop))
            for name, binned in contents[component]:
                total[:, 0, self.bins[name]] += binned
            sums.append(Sums(total[:1], total[1], generated[component]))
        return sums

    def _keys(self, component: Component) -> dict[str, str]:
        general, keys = self._document.analysis, dict[str, str]()
        for name in component.regions:
            region = self._document.regions[name]
            if component.process == DATA and general.blind and not region.control:
                continue
            if not (key := component.part.histogram or region.histogram or general.histogram):
                raise InputError(f'Name its histogram in {name!r} with histogram = "...".')
            key = component.renamed.replace("{nominal}", key)
            key = key.replace("{region}", name).replace("{sample}", component.process)
            if component.mass is None and MASS in key:
                raise InputError(f"{key!r} has {MASS}, which only the signal's histogram may have.")
            key = key if component.mass is None else at_mass(key, component.mass)
            for other in (other for other, taken in keys.items() if taken == key):
                raise InputError(
                    f"{key!r} would count in both {other!r} and {name!r}. "
                    "Put {region} in its name, or limit the sample with regions = [...]."
                )
            keys[name] = key
        return keys

    def _claim(self, where: str, component: Component) -> None:
        """Refuse a histogram that two backgrounds share, as when {sample} is forgotten."""
        if component.process in self._document.backgrounds and not component.stands_for:
            first = self._owners.setdefault(where, component)
            if first.process != component.process:
                raise InputError(f"{where} is {first.key} already. Put {{sample}} in its name.")

    def _binned(self, template: Template, component: Component, name: str, where: str) -> Floats:
        """Return the values and variances in the region's bins, row by row for a TH2."""
        if template.variances is None and component.process != DATA and not component.stands_for:
            self.notes.append(f"No MC statistics for {where}: it is scaled, and has no Sumw2")
        if len(template.edges) > 1 and any(e.smooth for e in self._document.systematics.values()):
            raise InputError(f"{where} is a TH2, which takes neither bins nor smooth.")
        both = self.binning.binned(template, name, self._document.regions[name], where)
        if component.process == DATA:
            both[0] = raw_counts(both[0], both[1], where)
        self._sizes[name] = both.shape[1]
        return both
