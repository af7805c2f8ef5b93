"""The bins and axis of a stored histogram, read fast for models that name thousands of them."""

import struct
from typing import Any

import numpy as np

from hepstatlim.io.axis_titles import Axis, axis_of
from hepstatlim.io.root_objects import axis_labels, stored_contents
from hepstatlim.model.arrays import Floats

_BIN_TYPES = {"TH1F": ">f4", "TH1D": ">f8"}
_TH1_VERSIONS = range(5, 9)  # which all begin as `_skimmed` expects
_HAS_LENGTH = 0x40000000


def bins_of(key: Any) -> tuple[Floats, Floats | None]:
    """Return the values with the flow bins, and the variances if the histogram stores them."""
    stored = _usual_bytes(key)
    return _skimmed(stored, _BIN_TYPES[key.fClassName]) if stored else stored_contents(key.get())


def x_axis_of(key: Any) -> Axis:
    """Return the axis of a TH1. Other histograms, and bins that have labels, give an empty one."""
    if not key.fClassName.startswith("TH1"):
        return Axis()
    if not (stored := _usual_bytes(key)):
        axis = key.get().axis()
        return Axis() if axis_labels(axis) else axis_of(axis.edges(), str(axis.member("fTitle")))
    named = _after(stored, 12, 4) + 4 + 6  # past fNcells and the head of the TAxis
    title, _ = _text(stored, _text(stored, named + 6 + 10)[1])  # past the TObject and the name
    size, low, high, listed = struct.unpack_from(">iddI", stored, at := _after(stored, named, 2))
    if size + 2 != struct.unpack_from(">I", stored, named - 10)[0] or listed not in (0, size + 1):
        return Axis()
    edges = np.frombuffer(stored, ">f8", listed, at + 24)
    _, labels = _text(stored, at + 24 + edges.nbytes + 11)  # past the range, bits and time format
    if struct.unpack_from(">I", stored, labels)[0]:
        return Axis()
    return axis_of(edges if listed else np.linspace(low, high, size + 1), title)


def _usual_bytes(key: Any) -> memoryview | None:
    if key.fClassName not in _BIN_TYPES:
        return None
    chunk, cursor = key.get_uncompressed_chunk_cursor()
    stored = memoryview(chunk.remainder(cursor.index, cursor, {}))
    return stored if struct.unpack_from(">H", stored, 10)[0] in _TH1_VERSIONS else None


def _after(stored: memoryview, at: int, objects: int) -> int:
    for _ in range(objects):
        at += 4 + (struct.unpack_from(">I", stored, at)[0] ^ _HAS_LENGTH)
    return at


def _text(stored: memoryview, at: int) -> tuple[str, int]:
    """Return a TString, and where it ends."""
    size, at = stored[at], at + 1
    if size == 255:
        size, at = struct.unpack_from(">I", stored, at)[0], at + 4
    return bytes(stored[at : at + size]).decode(errors="replace"), at + size


def _skimmed(stored: memoryview, bin_type: str) -> tuple[Floats, Floats | None]:
    """Step over the titles, styles and axes, on which uproot spends nine tenths of its time."""

    def array(at: int, kind: str) -> Floats:
        return np.frombuffer(stored, kind, struct.unpack_from(">I", stored, at)[0], at + 4)

    cells = _after(stored, 12, 4)  # TNamed, TAttLine, TAttFill and TAttMarker
    # Past the axes, the bars, and fEntries to fNormFactor.
    contours = _after(stored, cells + 4, 3) + 2 * 2 + 8 * 8
    squares = array(contours + 4 + array(contours, ">f8").nbytes, ">f8")
    values = array(_after(stored, 6, 1), bin_type)  # the TArray follows the whole TH1
    if values.size != struct.unpack_from(">I", stored, cells)[0] or values.size < 3:
        raise ValueError("a histogram does not have the bins that it states")
    variances = squares.astype(float).reshape(values.shape) if squares.size else None
    return values.astype(float), variances
