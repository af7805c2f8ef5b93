"""HistFactory's XML files and the histograms that they name, before any program's reading."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepstatlim.io.axis_titles import Axis
from hepstatlim.io.input_limits import Tally
from hepstatlim.io.locating import located
from hepstatlim.io.root_arrays import bins_of, x_axis_of
from hepstatlim.io.root_files import key_of, open_root, reading
from hepstatlim.io.root_objects import finite_contents
from hepstatlim.io.xml_files import Element, read_xml
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest

_PLACE = "InputFile HistoPath HistoName"
_SIDES = "HistoFileHigh HistoPathHigh HistoNameHigh HistoFileLow HistoPathLow HistoNameLow"
_PER_BIN = ("StatError", "ShapeSys", "ShapeFactor")
_SCHEMA = {
    tag: (attributes.split(), children.split())
    for tag, attributes, children in (
        ("Combination", "OutputFilePrefix Mode", "Function Input Measurement"),
        ("Function", "Name Expression Dependents", ""),
        ("Input", "", ""),
        (
            "Measurement",
            "Name Lumi LumiRelErr BinLow BinHigh Mode ExportOnly",
            "POI ParamSetting ConstraintTerm Asimov",
        ),
        ("POI", "", ""),
        ("ParamSetting", "Val Const", ""),
        ("ConstraintTerm", "Type RelativeUncertainty", ""),
        ("Asimov", "Name FixParams", ""),
        ("Channel", f"Name {_PLACE}", "Data StatErrorConfig Sample"),
        ("Data", f"Name {_PLACE}", ""),
        ("StatErrorConfig", "RelErrorThreshold ConstraintType", ""),
        (
            "Sample",
            f"Name NormalizeByTheory {_PLACE}",
            "StatError HistoSys OverallSys ShapeSys NormFactor ShapeFactor",
        ),
        ("StatError", f"Activate {_PLACE}", ""),
        ("HistoSys", f"Name InputFile {_SIDES}", ""),
        ("OverallSys", "Name Low High", ""),
        ("ShapeSys", f"Name ConstraintType {_PLACE}", ""),
        ("NormFactor", "Name Val Low High Const", ""),
        ("ShapeFactor", f"Name Const {_PLACE}", ""),
    )
}


class Histogram(NamedTuple):
    """Bins without the flow bins. The first axis runs fastest, as in ROOT's parameter names."""

    values: Floats
    errors: Floats


class Configuration:
    """A top-level file with one measurement chosen, its channels, and their histograms."""

    def __init__(self, path: Path, measurement: str | None, files: ExitStack) -> None:
        self.top = _checked(path, "Combination", "Give the top-level file, which names it.")
        inputs = [entry.text.strip() for entry in self.top.each("Input")]
        if not inputs or not all(inputs):
            raise self.top.error("Name each channel's file in an <Input>.")
        self._folder = _working_folder(path, inputs)
        if len({(self._folder / name).resolve() for name in inputs}) < len(inputs):
            raise self.top.error("Two <Input> name the same file. Remove one.")
        self.channels = [
            _checked(self._folder / name, "Channel", "An <Input> must name a channel's file.")
            for name in inputs
        ]
        self.measurement = _chosen(self.top, measurement)
        self.pois = [name for poi in self.measurement.each("POI") for name in poi.text.split()]
        if not self.pois:
            raise self.measurement.error("Name the signal strength in a <POI>.")
        self._files = files
        self._directories: dict[Path, Any] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.axes: dict[str, Axis] = {}
        """That of each channel's first sample, by the channel's name."""
        self._tally = Tally(f"The model of {path}")
        for channel in self.channels:
            samples = channel.each("Sample")
            bins = self.histogram(channel, samples[0]).values.size if samples else 0
            self._tally.channel(bins, sum(m.tag in _PER_BIN for s in samples for m in s.children))

    def observed(self, channel: Element) -> tuple[float, ...] | None:
        """Return a channel's first data set, if it has any."""
        data = channel.each("Data")
        return tuple(self.histogram(channel, data[0]).values.tolist()) if data else None

    def histogram(self, *tags: Element, side: str = "") -> Histogram:
        """Return what the last of some nested tags names. It inherits their file and folder."""
        tag, file, folder = tags[-1], "", ""
        for outer in tags:
            file = outer.word(f"HistoFile{side}", "") or outer.word("InputFile", "") or file
            folder = outer.word(f"HistoPath{side}", outer.word("HistoPath", folder))
        key = "/".join(filter(None, [*folder.split("/"), tag.word(f"HistoName{side}")]))
        if not file:
            raise tag.error("Name its ROOT file with InputFile, here or in the channel.")
        with located(tag.where):
            return self._read(self._folder / file, key, tags[0].word("Name"))

    def bin_labels(self, channel: Element) -> list[str]:
        """Return the index of each bin of a channel that has been read, as 3, or 3_0 in 2D."""
        backwards = np.ndindex(self._shapes[channel.word("Name")][::-1])
        return ["_".join(map(str, index[::-1])) for index in backwards]

    def relative_errors(self, *tags: Element) -> Floats:
        """Return the contents of a histogram of relative errors."""
        values = self.histogram(*tags).values
        if values.min() < 0:
            raise tags[-1].error(f"A relative error is {values.min():g}. It must be 0 or more.")
        return values

    def stat_errors(self, channel: Element, sample: Element, nominal: Histogram) -> Floats | None:
        """Return a sample's absolute MC errors, if its <StatError> is active."""
        tags = sample.each("StatError")
        if not tags or not tags[-1].flag("Activate", None):
            return None
        if not tags[-1].word("HistoName", ""):
            return nominal.errors
        return self.relative_errors(channel, sample, tags[-1]) * abs(nominal.values)

    def _read(self, path: Path, key: str, channel: str) -> Histogram:
        if path not in self._directories:
            self._directories[path] = self._files.enter_context(open_root(path))
        with reading(path):
            stored = key_of(self._directories[path], key, path)
            if stored.fClassName[:3] not in ("TH1", "TH2", "TH3"):
                raise InputError(f"{path}:{key} is a {stored.fClassName}. Name a TH1, TH2 or TH3.")
            values, squares = finite_contents(*bins_of(stored), f"{path}:{key}")
            if channel not in self.axes:
                self.axes[channel] = x_axis_of(stored)
        self._tally.use((self._directories[path].file.uuid, stored.fSeekKey), values.size)
        inside = (slice(1, -1),) * values.ndim
        if (shape := values[inside].shape) != (usual := self._shapes.setdefault(channel, shape)):
            raise InputError(
                f"{path}:{key} has {list(shape)} bins, and the channel's other histograms have "
                f"{list(usual)}. Give them one binning."
            )
        errors = np.sqrt(abs(values) if squares is None else squares)
        return Histogram(values[inside].ravel("F"), errors[inside].ravel("F"))


@contextmanager
def open_configuration(path: Path, measurement: str | None) -> Iterator[Configuration]:
    """Yield a configuration, and close its ROOT files afterwards."""
    with ExitStack() as files:
        yield Configuration(path, measurement, files)


def _checked(path: Path, tag: str, cure: str) -> Element:
    top = read_xml(path)
    if top.tag != tag:
        raise top.error(cure if top.tag in _SCHEMA else "This is no HistFactory configuration.")
    top.check(_SCHEMA)
    return top


def _working_folder(path: Path, inputs: list[str]) -> Path:
    """Return the folder in which hist2workspace would be run: the nearest that has the inputs."""
    above = path.parent.resolve().parents
    folders = [path.parent, *above, Path()]
    # The current folder comes last, because another model's files may have the same names.
    exists = os.path.isfile  # Path.is_file raises on an overlong name
    best = max(folders, key=lambda folder: sum(exists(folder / name) for name in inputs))
    for name in (name for name in inputs if not exists(best / name)):
        raise InputError(
            f"{path} names the channel file {name}, which is not in its folder, in one above it or "
            "in the current one. Correct that <Input>."
        )
    return best


def _chosen(top: Element, wanted: str | None) -> Element:
    measurements = top.each("Measurement")
    if not measurements:
        raise top.error("Add a <Measurement> that names the signal strength.")
    by_name = {m.word("Name"): m for m in reversed(measurements)}
    if wanted is not None and wanted not in by_name:
        raise top.error(f"There is no measurement {wanted!r}. {nearest(wanted, by_name)}")
    chosen = measurements[0] if wanted is None else by_name[wanted]
    if chosen.number("Lumi") <= 0 or chosen.number("LumiRelErr") < 0:
        raise chosen.error("Lumi must be above 0, and LumiRelErr 0 or more.")
    return chosen
