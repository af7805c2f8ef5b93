"""Draft an analysis file from what some ROOT files hold. No event is read."""

import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import wrap
from typing import NamedTuple

from hepstatlim.analysis.document import BLANK
from hepstatlim.analysis.inputs import MASS
from hepstatlim.analysis.yields import DATA, SIGNAL
from hepstatlim.io.ntuples import Tree, tree_names
from hepstatlim.io.root_files import Location, open_root, reading
from hepstatlim.model.errors import InputError, listing

_SHOWN = 60
_WEIGHTS = ("genWeight", "mcWeight", "weight_mc", "eventWeight", "weight")
_SUMS = ("genEventSumw", "genEventSumw_")
_DATA = re.compile(r"(?<![a-z])data(?![a-z])|run20\d\d", re.IGNORECASE)
_SIGNAL = re.compile(r"sig|higgs|prime|(?<![a-z])m(ass)?[-_]?\{mass\}", re.IGNORECASE)
_JOB_OUTPUT = re.compile(
    r"((nano(aod)?|tree|output|part|skim|ntuple|file)?[-_]?\d*|[0-9a-f-]{30,}(_skim)?)\.root",
    re.IGNORECASE,
)
_ALL = "/*.root"
_NUMBER = re.compile(r"(?<![\d.])(?:[1-9]\d*|0(?=\.\d))(?:\.\d*[1-9])?(?![\d])")


class Contents(NamedTuple):
    """What one file holds."""

    name: str
    """Its path as the draft gives it."""
    label: str
    """The part of its path that not all files share."""
    tree: str | None
    names: list[str]
    """Of its branches, or else of its histograms."""
    weight: str | None = None
    generated: str = BLANK


def draft(files: Sequence[Location], folder: Path) -> str:
    """Return the text of an analysis file that will lie in ``folder``."""
    by_name = {_pattern(path, folder): path for path in files}
    shared = os.path.commonprefix([name.removesuffix(_ALL) for name in by_name]).rfind("/") + 1  # noqa: RUF071
    found = [_contents(path, name, name[shared:]) for name, path in by_name.items()]
    if len({contents.tree is None for contents in found}) > 1:
        odd = next(contents.name for contents in found if contents.tree is None)
        raise InputError(f"{odd} holds no tree, and other files do. Give files of one kind.")
    return "\n".join(_lines(found)) + "\n"


def _pattern(path: Location, folder: Path) -> str:
    """Return a file's name, or its whole folder if the name is only that of a job's output."""
    name = (
        glob.escape(Path(os.path.relpath(path, folder)).as_posix())
        if isinstance(path, Path)
        else path
    )
    parent, _, last = name.rpartition("/")
    return parent + _ALL if parent and _JOB_OUTPUT.fullmatch(last) else name


def _contents(path: Location, name: str, label: str) -> Contents:
    with open_root(path) as directory, reading(path):
        trees = {key: Tree(directory, path, key) for key in tree_names(directory)}
        classes = directory.classnames(cycle=False)
    stored = [
        f'{{ tree = "Runs", sum = "{branch}" }}'
        for branch in _SUMS
        if "Runs" in trees and branch in trees["Runs"].branches
    ] + [
        f"{{ parameter = {_text(key)} }}"
        for key, kind in classes.items()
        if kind.startswith("TParameter") and re.search("sum|gen", key, re.IGNORECASE)
    ]
    generated = stored[0] if stored else BLANK
    if not trees:
        histograms = [key for key, kind in classes.items() if kind.startswith(("TH1", "TH2"))]
        if not histograms:
            raise InputError(f"{path} holds no tree and no histogram. Leave it out.")
        return Contents(name, label, None, histograms, None, generated)
    tree = max(trees, key=lambda key: (key == "Events", trees[key].entries))
    branches = [branch for branch in trees[tree].branches if not branch.startswith("_")]
    weight = next((branch for branch in _WEIGHTS if branch in branches), None)
    return Contents(name, label, tree, branches, weight, generated)


def _lines(found: Sequence[Contents]) -> Iterator[str]:
    weighted = any(contents.weight for contents in found)
    data = [c for c in found if not c.weight and (weighted or _DATA.search(c.label))]
    pattern, signals = _signal([c for c in found if c not in data])
    tree = found[0].tree
    yield f"# A draft. Replace each {BLANK}, see that every file has the right role, and then run"
    yield "# `hepstatlim check` on it."
    yield from ("", "[analysis]", f'luminosity = {BLANK}  # such as "59.8 /fb"', "blind = true")
    yield from [f"tree = {_text(tree)}"] if tree else []
    yield from ("", "[data]", *_sample(data, tree))
    yield from ("", "[signal]")
    if signals:
        yield f"masses = [{', '.join(signals)}]"
        yield from _sample(list(signals.values()), tree, _text(pattern))
    else:
        yield from (f"masses = [{BLANK}]", f"files = {BLANK}  # {MASS} stands for the mass")
    yield from _normalisation(next(iter(signals.values()), Contents("", "", None, [])))
    backgrounds: dict[str, list[Contents]] = defaultdict(list)
    for contents in found:
        if contents not in data and contents not in signals.values():
            name = re.sub(r"([-_]\d)?\.root$", "", contents.label.removesuffix(_ALL))
            name = name.rpartition("/")[2]
            name = re.sub(r"\W+", "_", name, flags=re.ASCII)
            backgrounds[name + "_" * (name in (DATA, SIGNAL))].append(contents)
    for name, own in backgrounds.items():
        yield from ("", f"[backgrounds.{name or 'other'}]", *_sample(own, tree))
        yield from (f'cross_section = {BLANK}  # such as "16.5 pb"', *_normalisation(own[0]))
    yield from ("", "[regions.SR]")
    if tree:
        yield from (f"cuts = [{BLANK}]", '# variable = "..."', "# bins = [0, 50, 100]")
    else:
        yield f"histogram = {BLANK}"
    common = set.intersection(*(set(contents.names) for contents in found))
    listed = [name for name in found[0].names if name in common]
    summary = f"Every file has: {listing(listed[:_SHOWN], len(listed)) or 'no name in common'}"
    yield from wrap(_text(summary)[1:-1], 100, initial_indent="# ", subsequent_indent="# ")


def _signal(simulated: Sequence[Contents]) -> tuple[str, dict[str, Contents]]:
    """Return the pattern of the files whose names differ only in a mass, and those by mass."""
    families: dict[str, dict[str, Contents]] = defaultdict(dict)
    for contents in simulated:
        for number in _NUMBER.finditer(contents.name, len(contents.name) - len(contents.label)):
            pattern = contents.name[: number.start()] + MASS + contents.name[number.end() :]
            families[pattern][number[0]] = contents

    def likeness(pattern: str) -> tuple[bool, int]:
        return bool(_SIGNAL.search("/".join(pattern.split("/")[-2:]))), len(families[pattern])

    best = max(families, key=likeness, default="")
    if not best or likeness(best) == (False, 1):
        return "", {}
    return best, dict(sorted(families[best].items(), key=lambda pair: float(pair[0])))


def _sample(files: Sequence[Contents], tree: str | None, pattern: str = "") -> Iterator[str]:
    names = [_text(contents.name) for contents in files] or [BLANK]
    yield "files = " + (pattern or (names[0] if len(names) == 1 else f"[{', '.join(names)}]"))
    if files and files[0].tree != tree:
        yield f"tree = {_text(files[0].tree)}"


def _normalisation(contents: Contents) -> Iterator[str]:
    yield f"generated = {contents.generated}  # the sum of weights before any cut"
    if contents.weight:
        yield f"weights = {{ gen = {_text(contents.weight)} }}"


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
