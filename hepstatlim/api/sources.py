"""Open whatever holds a model for each mass."""

import glob
import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepstatlim.api.loading import DATACARD_SUFFIXES, FilePath, load
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import finite
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

if TYPE_CHECKING:
    from hepstatlim.analysis.reading import Analysis
    from hepstatlim.analysis.work import CacheOption

ByMass = Mapping[float, Model | CostModel | FilePath]
Keywords = Mapping[str, object] | None

MASS = "{mass}"


def opened(
    source: FilePath | ByMass,
    masses: Sequence[float] | None,
    options: Mapping[str, Any],
    keywords: Keywords = None,
    cache: "CacheOption" = True,
) -> tuple[dict[float, Model | CostModel], dict[str, str], "Analysis | None"]:
    """Return the models by mass, the checksums of their files, and any analysis behind them."""
    reading = {
        "workers": options.get("workers"),
        "executor": options.get("executor"),
        "cache": cache,
    }
    if not isinstance(source, Mapping) and MASS in str(source):
        source = _matching_files(str(source))
    files = source.values() if isinstance(source, Mapping) else [source]
    if keywords is not None and not any(map(_is_datacard, files)):
        raise InputError("keywords are for Combine datacards (.txt). Leave them out.")
    if isinstance(source, Mapping):
        return *models_by_mass(source, masses, keywords, **reading), None
    given = Options.parse(options)  # a wrong option must not wait for the files
    if _is_datacard(source):
        return _card_models(source, masses, keywords), _checksum(source), None
    if not is_analysis_file(source):
        raise InputError(
            f"Cannot scan {source!s:.200}. Give an analysis file (.toml), a datacard with $MASS, "
            f"a path with {MASS}, or in Python a mapping from mass to model. "
            "For one model, use upper_limit or `hepstatlim limit`."
        )
    blind = given.blind and not given.control  # the file knows only its own control regions
    analysis = _analysis(source, masses, blind=blind, **reading)
    return dict(analysis.models), dict(analysis.checksums), analysis


def models_by_mass(
    source: ByMass, masses: Sequence[float] | None, keywords: Keywords = None, **reading: Any
) -> tuple[dict[float, Model | CostModel], dict[str, str]]:
    """Return the models by mass, and the checksums of those that are files."""
    for mass in set(() if masses is None else masses) - source.keys():
        raise InputError(f"masses: there is no model at {mass}. Choose from {list(source)}.")
    models: dict[float, Model | CostModel] = {}
    checksums: dict[str, str] = {}
    for key in source if masses is None else masses:
        mass, given = finite(key, "Each mass"), source[key]
        if isinstance(given, Model | CostModel):
            models[mass] = given
            continue
        if not isinstance(given, str | PathLike):
            raise InputError(f"At mass {mass:g}, give a model or its file, not {given!r}.")
        if is_analysis_file(given):
            (models[mass],) = _analysis(given, [mass], **reading).models.values()
        elif _is_datacard(given):
            models[mass] = load(given, mass=mass, keywords=keywords)
        else:
            models[mass] = load(given)
        checksums |= _checksum(given)
    if not models:
        raise InputError("There is nothing to scan. Give a model for at least one mass.")
    if len({isinstance(model, CostModel) for model in models.values()}) > 1:
        raise InputError("Only some of the models are CostModels. Scan each kind on its own.")
    if len({model.unit is None for model in models.values()}) > 1:
        raise InputError(
            "Some models limit a cross section and others have no unit, so they do not make "
            "one curve. Scan each kind on its own."
        )
    return models, checksums


def binned(models: Mapping[float, Model | CostModel], refusal: str) -> dict[float, Model]:
    """Return models that are all binned, or else raise the refusal."""
    found = {mass: model for mass, model in models.items() if isinstance(model, Model)}
    if len(found) < len(models):
        raise InputError(refusal)
    return found


def is_analysis_file(source: object) -> bool:
    """Whether a source is the path of an analysis file."""
    return _suffix(source) == ".toml"


def _is_datacard(source: object) -> bool:
    return _suffix(source) in DATACARD_SUFFIXES


def _suffix(source: object) -> str:
    return Path(source).suffix.lower() if isinstance(source, str | PathLike) else ""


def _checksum(file: FilePath) -> dict[str, str]:
    return {str(Path(file)): sha256(Path(file).read_bytes()).hexdigest()}


def _analysis(file: FilePath, masses: Sequence[float] | None, **reading: Any) -> "Analysis":
    from hepstatlim.analysis.reading import read_analysis  # loads uproot and pydantic

    return read_analysis(file, masses, **reading)


def _card_models(
    card: FilePath, masses: Sequence[float] | None, keywords: Keywords
) -> dict[float, Model | CostModel]:
    from hepstatlim.io.combine.reading import read_datacards

    models = read_datacards(card, masses, keywords)
    first, *others = models.values()
    if others and all(other == first for other in others):
        raise InputError(
            f"{card} gives the same model at every mass. Write $MASS in its shapes lines, or "
            f"scan a card for each mass by a path with {MASS}."
        )
    return dict(models)


def _matching_files(pattern: str) -> dict[float, Path]:
    """Return the files that have one number in place of each {mass}, by that number."""
    first, *rest = pieces = str(Path(pattern)).split(MASS)
    name = re.compile(re.escape(first) + r"(\d+(?:\.\d+)?)" + r"(?:\1)".join(map(re.escape, rest)))
    files: dict[float, Path] = {}
    for path in sorted(glob.glob("*".join(map(glob.escape, pieces)))):  # noqa: PTH207
        if match := name.fullmatch(path):
            if (mass := float(match[1])) in files:
                raise InputError(f"{files[mass]} and {path} both have mass {mass:g}. Move one.")
            files[mass] = Path(path)
    if not files:
        raise InputError(f"No file matches {pattern} with a number for {MASS}. Check the path.")
    return dict(sorted(files.items()))
