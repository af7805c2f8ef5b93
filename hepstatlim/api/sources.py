"""Open whatever holds a model for each mass."""

import glob
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepstatlim.api.loading import DATACARD_SUFFIXES, FilePath, load, refuse_bare_cost
from hepstatlim.io.checksums import checksums_of_reading
from hepstatlim.io.text_files import file_status
from hepstatlim.limit.assembly import spoken
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import as_list, finite
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.plot.text import check_labels

if TYPE_CHECKING:
    from hepstatlim.analysis.reading import Analysis, Reading
    from hepstatlim.analysis.work import CacheOption

ByMass = Mapping[float, Model | CostModel | FilePath]
Keywords = Mapping[str, object] | None

MASS = "{mass}"
_PLACEHOLDER = re.compile(r"\{(mass|m1|m2)\}")


def opened(
    source: FilePath | ByMass,
    masses: Sequence[float] | None,
    options: Mapping[str, Any],
    keywords: Keywords = None,
    cache: "CacheOption" = True,
    *,
    several_masses: bool = False,
) -> tuple[dict[Any, Model | CostModel], dict[str, str], "Analysis | None"]:
    """Return the models by mass, the checksums of their files, and any analysis behind them."""
    masses = listed_masses(masses, options)
    reading = {
        "workers": options.get("workers"),
        "executor": options.get("executor"),
        "cache": cache,
    }
    source = expanded(source)
    files = source.values() if isinstance(source, Mapping) else [source]
    if keywords is not None and not any(map(_is_datacard, files)):
        raise InputError("keywords are for Combine datacards (.txt). Leave them out.")
    if isinstance(source, Mapping):
        return *models_by_mass(source, masses, keywords, several_masses, **reading), None
    given = Options.parse(options)  # a wrong option must not wait for the files
    if _is_datacard(source):
        with checksums_of_reading() as checksums:
            models = _card_models(source, masses, keywords)
        return models, checksums, None
    if not is_analysis_file(source):
        refuse_bare_cost(source)
        if isinstance(source, str | PathLike):
            file_status(Path(source))
        raise InputError(
            f"Cannot scan {source!s:.200}. Give an analysis file (.toml), a datacard with $MASS, "
            f"a path with {MASS}, a workspace with its patchset, or in Python a mapping from mass "
            "to model. "
            "For one model, use upper_limit or `hepstatlim limit`."
        )
    blind = given.blind and not given.control  # the file knows only its own control regions
    analysis = analysis_in(source, masses, blind=blind, **reading)
    return dict(analysis.models), dict(analysis.checksums), analysis


def listed_masses(masses: object, options: Mapping[str, Any]) -> list[Any] | None:
    """Return one mass or several as a list, and refuse the option of `load` in their place."""
    if "mass" in options:
        raise InputError(f"A scan takes masses=, not mass=. Give masses={options['mass']!r:.60}.")
    return None if masses is None else as_list(masses)


def models_by_mass(
    source: ByMass,
    masses: Sequence[float] | None,
    keywords: Keywords = None,
    several_masses: bool = False,
    **reading: Any,
) -> tuple[dict[Any, Model | CostModel], dict[str, str]]:
    """Return the models by mass, and the checksums of those that are files.

    With ``several_masses`` the keys are tuples, and a file that needs a mass gets the first.
    """
    masses = listed_masses(masses, {})
    for mass in set(masses or ()) - source.keys():
        raise InputError(f"masses: there is no model at {mass}. Choose from {list(source)}.")
    models: dict[Any, Model | CostModel] = {}
    checksums: dict[str, str] = {}
    for key in source if masses is None else masses:
        place: Any = key if several_masses else finite(key, "Each mass")
        mass, given = place[0] if several_masses else place, source[key]
        if isinstance(given, Model | CostModel):
            models[place] = given
            continue
        if not isinstance(given, str | PathLike):
            refuse_bare_cost(given)
            raise InputError(f"At mass {spoken([place])}, give a model or its file, not {given!r}.")
        if is_analysis_file(given):
            analysis = analysis_in(given, [mass], **reading)
            (models[place],) = analysis.models.values()
            for name, checksum in analysis.checksums.items():
                checksums[name if "://" in name else str(Path(given).parent / name)] = checksum
            continue
        with checksums_of_reading() as own:
            of_card: dict[str, Any] = {"mass": mass, "keywords": keywords}
            models[place] = load(given, **(of_card if _is_datacard(given) else {}))
        checksums |= own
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


def analysis_in(
    file: FilePath, masses: Sequence[float] | None, *, blind: bool = False, **work: Any
) -> "Analysis":
    """Read an analysis file for its figures. A wrong label does not wait for the ntuples."""
    from hepstatlim.analysis.reading import Reading  # loads uproot and pydantic
    from hepstatlim.analysis.work import Work

    reading = Reading(file, masses, Work(**work), blind=blind)
    check_texts(reading)
    return reading.analysis()


def texts_in(source: object) -> tuple[dict[str, str], dict[str, str]]:
    """Return the labels of an analysis file and those of its samples. Other sources have none."""
    if not (isinstance(source, str | PathLike) and is_analysis_file(source)):
        return {}, {}
    from hepstatlim.analysis.reading import Reading  # loads uproot and pydantic
    from hepstatlim.analysis.work import Work

    check_texts(reading := Reading(source, None, Work(), blind=False))
    return reading.labels, reading.sample_labels


def check_texts(reading: "Reading") -> None:
    """Refuse any label in an analysis file that cannot be drawn."""
    samples = {f"backgrounds.{name}.label": text for name, text in reading.sample_labels.items()}
    axes = {f"regions.{name}.x_label": text for name, text in reading.axis_labels.items()}
    check_labels(reading.labels | samples | axes, reading.theory)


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


def expanded(source: Any) -> Any:
    """Return the files with numbers for a path's {mass}, or {m1} and {m2}, by those numbers.

    Any other source is returned as it is.
    """
    if not (isinstance(source, str | PathLike) and _PLACEHOLDER.search(str(source))):
        return source
    pieces = _PLACEHOLDER.split(str(Path(source)))
    texts, names = pieces[::2], pieces[1::2]
    if (axes := sorted(set(names))) not in (["mass"], ["m1", "m2"]):
        raise InputError(f"{source} must have either {MASS}, or {{m1}} and {{m2}}.")
    numbers = (
        f"(?P={name})" if name in names[:i] else rf"(?P<{name}>\d+(?:\.\d+)?(?:[eE][-+]\d+)?)"
        for i, name in enumerate(names)
    )
    parts = zip(map(re.escape, texts), [*numbers, ""], strict=True)
    pattern = re.compile("".join(text + number for text, number in parts))
    files: dict[Any, Path] = {}
    for path in sorted(glob.glob("*".join(map(glob.escape, texts)))):  # noqa: PTH207
        if match := pattern.fullmatch(path):
            place = tuple(float(match[axis]) for axis in axes)
            if (key := place if place[1:] else place[0]) in files:
                raise InputError(
                    f"{files[key]} and {path} both have mass {spoken([key])}. Move one."
                )
            files[key] = Path(path)
    if not files:
        wanted = " and ".join(f"{{{axis}}}" for axis in axes)
        raise InputError(f"No file matches {source} with a number for {wanted}. Check the path.")
    return dict(sorted(files.items()))
