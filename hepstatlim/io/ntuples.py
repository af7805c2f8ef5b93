"""Branches of a TTree or an RNTuple, read in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot
from numpy.typing import NDArray

from hepstatlim.io.input_limits import BASKET_BYTES
from hepstatlim.io.root_files import Location, class_name, fetch, reading
from hepstatlim.model.arrays import Positions
from hepstatlim.model.errors import InputError, nearest

CHUNK_EVENTS = 250_000
CHUNK_NUMBERS = 8_000_000
TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class Layout:
    """Where each event's list starts among the numbers of all events."""

    def __init__(self, counts: Positions) -> None:
        self.counts = counts
        self.offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.intp, copy=False)

    @cached_property
    def owners(self) -> Positions:
        """The event of each number."""
        return np.repeat(np.arange(self.counts.size), self.counts)


class Lists(NamedTuple):
    """A list of numbers per event."""

    layout: Layout
    numbers: NDArray[Any]


Column = NDArray[Any] | Lists


class Chunk(NamedTuple):
    """Consecutive events of one file."""

    start: int
    size: int
    columns: Mapping[str, Column]
    """Each branch in the type that the file has, all of which float64 holds exactly."""

    def blocks(self, size: int) -> Iterator["Chunk"]:
        """Yield the same events in smaller pieces, and an empty chunk as it is."""
        for first in range(0, max(self.size, 1), size):
            last = min(first + size, self.size)
            columns = {name: _slice(column, first, last) for name, column in self.columns.items()}
            yield Chunk(self.start + first, last - first, columns)


def selected(column: Column, events: Positions) -> Column:
    """Return the values of some events."""
    if not isinstance(column, Lists):
        return column.take(events)
    layout = Layout(column.layout.counts.take(events))
    shifts = column.layout.offsets.take(events) - layout.offsets[:-1]
    positions = np.arange(layout.offsets[-1]) + shifts.take(layout.owners)
    return Lists(layout, column.numbers.take(positions))


class Tree:
    """A TTree or RNTuple of an open file."""

    def __init__(self, directory: Any, path: Location, name: str | None) -> None:
        with reading(path):
            name = name or _only_tree(directory, path)
            self._events = fetch(directory, name, path)
            self._path, self._where = path, f"{path}:{name}"
            if (kind := class_name(self._events)) not in TREE_CLASSES:
                raise InputError(f"{self._where} is a {kind}. Name a TTree or RNTuple.")
            self.entries = int(self._events.num_entries)

    @cached_property
    def branches(self) -> list[str]:
        """The names of the branches. Listing those of a wide RNTuple takes seconds."""
        with reading(self._path):
            return [key.rpartition("/")[2] for key in self._events.keys()]  # noqa: SIM118

    def chunks(self, branches: Mapping[str, str], stop: int | None = None) -> Iterator[Chunk]:
        """Yield the events before ``stop``, in at least one chunk.

        ``branches`` maps each name to what needs it, for error messages. They are fetched one by
        one, because uproot runs the names given to ``arrays`` as Python, and drops them for an
        RNTuple.
        """
        stop = self.entries if stop is None else min(stop, self.entries)
        with reading(self._path):
            stored = {name: self._branch(name, user) for name, user in sorted(branches.items())}
            borders = self._borders(list(stored.values()))
            per_event = max(4 * len(stored), self._checked_bytes(stored) // (4 * self.entries + 1))
            start, size = 0, max(min(CHUNK_EVENTS, CHUNK_NUMBERS // (per_event + 1)), 1)
            while True:
                end = min(_chunk_end(start, size, borders), stop)
                columns = {
                    name: _column(
                        self._entries(name, branch, start, end),
                        f"{branches[name]} uses {name!r} of {self._path}",
                    )
                    for name, branch in stored.items()
                }
                numbers = sum(c.numbers.size for c in columns.values() if isinstance(c, Lists))
                yield Chunk(start, end - start, columns)
                if end >= stop:
                    return
                per_event = len(columns) + numbers // (end - start) + 1
                start, size = end, max(min(CHUNK_EVENTS, CHUNK_NUMBERS // per_event), 1)
                del columns

    def _entries(self, name: str, branch: Any, start: int, end: int) -> Any:
        array = branch.array(entry_start=start, entry_stop=end)
        if len(array) != end - start:
            raise InputError(
                f"{name!r} of {self._where} does not have the tree's {self.entries:,} entries. "
                "Fill every branch for every event, or copy the file again."
            )
        return array

    def _branch(self, name: str, user: str) -> Any:
        try:
            return self._events[name]
        except uproot.KeyInFileError:
            raise InputError(
                f"{user} uses {name!r}, which is no branch of {self._where} "
                f"and is not under [define]. {nearest(name, self.branches)}"
            ) from None

    def _checked_bytes(self, branches: Mapping[str, Any]) -> int:
        """Refuse a block too large to decompress. Return the size of a TTree's branches."""
        if class_name(self._events) == "ROOT::RNTuple":
            bits = [record.nbits for record in self._events.column_records]
            for cluster in self._events.page_link_list if branches else ():
                for column, size in zip(cluster, bits, strict=False):
                    numbers = sum(page.num_elements for page in column.pages)
                    BASKET_BYTES.check(numbers * size / 8, f"A column's cluster in {self._where}")
            return 0
        for name, branch in branches.items():
            # Each basket's size costs a read, so a branch that is small in all is believed.
            for basket in range(
                branch.num_baskets * (branch.uncompressed_bytes > BASKET_BYTES.most)
            ):
                size = branch.basket_uncompressed_bytes(basket)
                BASKET_BYTES.check(size, f"A basket of {name!r} in {self._where}")
        return sum(int(branch.uncompressed_bytes) for branch in branches.values())

    def _borders(self, branches: Sequence[Any]) -> Positions:
        """Return the entries at which every branch starts a new compressed block."""
        if class_name(self._events) == "ROOT::RNTuple":
            shared = {cluster.num_first_entry for cluster in self._events.cluster_summaries}
        else:
            shared = set.intersection(*[set(b.entry_offsets) for b in branches] or [set()])
        return np.array(sorted(shared | {self.entries}), np.intp)


def tree_names(directory: Any) -> list[str]:
    """Return the names of a file's TTrees and RNTuples."""
    return [key for key, kind in directory.classnames(cycle=False).items() if kind in TREE_CLASSES]


def _chunk_end(start: int, size: int, borders: Positions) -> int:
    """End on a border if one is in reach, since a block that is cut is decompressed twice."""
    reach = borders[(borders > start) & (borders <= start + 4 * size)]
    if not reach.size:
        return start + 4 * size
    return int(reach[max(int(reach.searchsorted(start + size, "right")) - 1, 0)])


def _only_tree(directory: Any, path: Location) -> str:
    if len(trees := tree_names(directory)) != 1:
        held = f"the trees {', '.join(trees)}" if trees else "no TTree or RNTuple"
        raise InputError(f'{path} holds {held}. Name the events with tree = "..." in [analysis].')
    return trees[0]


def _slice(column: Column, first: int, last: int) -> Column:
    if not isinstance(column, Lists):
        return column[first:last]
    layout = column.layout
    numbers = column.numbers[layout.offsets[first] : layout.offsets[last]]
    return Lists(Layout(layout.counts[first:last]), numbers)


def _column(array: Any, where: str) -> Column:
    if type(array.layout) is ak.contents.NumpyArray and array.layout.data.ndim == 1:
        return _exact(array.layout.data, where)  # the commonest kind, without awkward's dispatch
    content = array.type.content
    listed = isinstance(content, ak.types.ListType | ak.types.RegularType)
    number = content.content if listed else content
    if optional := isinstance(number, ak.types.OptionType):
        number = number.content
    if not isinstance(number, ak.types.NumpyType) or number.parameter("__array__"):
        raise InputError(
            f"{where}, which holds {content} in each event. Only a number or a list of numbers "
            "per event can be read: name one of its fields, or store it as its own branch."
        )
    flat = ak.flatten(array, axis=1) if listed else array
    numbers = _exact(ak.to_numpy(ak.fill_none(flat, np.nan) if optional else flat), where)
    return Lists(Layout(ak.to_numpy(ak.num(array))), numbers) if listed else numbers


def _exact(values: NDArray[Any], where: str) -> NDArray[Any]:
    long = values.dtype.kind in "iu" and values.itemsize == 8
    if long and max(int(values.max(initial=0)), -int(values.min(initial=0))) >= 2**53:
        raise InputError(f"{where}, whose integers are too long for float64. Store a shorter one.")
    return values
