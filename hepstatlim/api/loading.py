"""Open a model file."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from hepstatlim.api.formats import json_model, refuse_pickle, xml_model
from hepstatlim.io.json_files import read_json
from hepstatlim.io.locating import located
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError

FilePath = str | PathLike[str]
Source = Model | FilePath | dict[str, Any]
AnySource = Source | CostModel

DATACARD_SUFFIXES = (".txt", ".dat", ".dc", ".card")


def load(
    source: FilePath | dict[str, Any],
    *,
    patchset: FilePath | dict[str, Any] | None = None,
    patch: FilePath | Sequence[Any] | None = None,
    measurement: str | None = None,
    mass: float | None = None,
    keywords: Mapping[str, object] | None = None,
    conventions: str | Mapping[str, str] | None = None,
) -> Model:
    """Return the model in a workspace, a datacard, a simplified likelihood or an analysis file.

    Parameters
    ----------
    source
        A ``.json`` or ``.json.gz`` file (pyhf, HS3 or a simplified likelihood) or its parsed
        content, a top-level HistFactory ``.xml``, a Combine ``.txt`` or a ``.toml`` file.
    patchset, patch
        A patch set and the name (or the values) of one of its patches. Without a patch set,
        ``patch`` is a JSON patch or its file, or a list of these to apply in order.
    measurement
        The measurement to use, if not the first. For HS3, the analysis.
    mass
        The signal mass to take from an analysis file, or a datacard's ``$MASS``.
    keywords
        The value of each other ``$NAME`` in a datacard's shapes lines.
    conventions
        Choices other than pyhf's, such as ``{"staterror": "poisson", "histosys": "linear"}``.
        XML is read as ROOT reads it, unless this is such a mapping or ``"pyhf"``.
    """
    if not isinstance(source, str | PathLike | dict):
        refuse_bare_cost(source)
        raise InputError(
            f"Expected a model, a file name or a parsed workspace, not {source!r:.60}."
        )
    if not isinstance(source, dict) and Path(source).suffix.lower() in DATACARD_SUFFIXES:
        from hepstatlim.io.combine.reading import read_datacard

        if any(option is not None for option in (patchset, patch, measurement, conventions)):
            raise InputError(f"{source} is a datacard, which takes only mass and keywords.")
        return read_datacard(source, mass, keywords)
    if keywords is not None:
        raise InputError("keywords are for Combine datacards (.txt). Leave them out.")
    if not isinstance(source, dict):
        refuse_pickle(path := Path(source))
        match path.suffix.lower():
            case ".toml":
                if any(x is not None for x in (patchset, patch, measurement, conventions)):
                    raise InputError(
                        f"{source} is an analysis file, which takes only mass. "
                        "patch, patchset, measurement and conventions are for pyhf workspaces."
                    )
                return _analysis_model(path, mass)
            case ".xml":
                unused = {"patchset": patchset, "patch": patch, "mass": mass}
                return xml_model(path, measurement, conventions, **unused)
            case ".root":
                raise InputError(
                    f"{source} holds data, not a model. Name it in an analysis file (.toml)."
                )
    elif source and all(isinstance(model, Model) for model in source.values()):
        raise InputError(
            f"That is a model for each mass. Pick one, as models[{next(iter(source))!r}], "
            "or give them all to scan."
        )
    workspace = parsed(source)
    if isinstance(workspace, dict) and "patches" in workspace:
        raise InputError("That is a patch set. Give it as patchset, beside its workspace.")
    if patchset is not None or patch is not None:
        workspace = _patched(workspace, patchset, patch)
    with naming(source):
        return json_model(workspace, measurement, mass, conventions)


def as_model(source: Source) -> Model:
    """Return a model as it is, and load anything else."""
    if isinstance(source, CostModel):
        raise InputError(
            "This needs a binned model or a Counting. A CostModel serves upper_limit, interval, "
            "hypotest, significance, fit and scan."
        )
    return source if isinstance(source, Model) else load(source)


def refuse_bare_cost(source: object) -> None:
    """Refuse a cost function, or a Minuit with one, that was given in place of a model."""
    if callable(source) or hasattr(source, "fcn"):
        raise InputError(
            f"A {type(source).__name__} is not a model. Wrap a cost function as in "
            'CostModel(cost, poi="mu", start={...}), which names its parameter of interest.'
        )


def _analysis_model(path: Path, mass: float | None) -> Model:
    from hepstatlim.analysis.reading import read_analysis

    models = read_analysis(path, None if mass is None else [mass]).models
    if len(models) > 1:
        masses = ", ".join(f"{mass:g}" for mass in models)
        raise InputError(
            f"{path} has the masses {masses}. Choose one with --mass, or load(file, mass=), "
            "or scan them all."
        )
    return next(iter(models.values()))


def _patched(workspace: Any, patchset: Any, patch: Any) -> Any:
    from hepstatlim.io.pyhf_patches import named_patch, patched

    if patchset is not None:
        content = parsed(patchset)
        with naming(patchset):
            return patched(workspace, named_patch(content, patch))
    several = isinstance(patch, list | tuple) and not any(isinstance(p, dict) for p in patch)
    for one in patch if several else [patch]:
        if isinstance(one, str) and not Path(one).exists():
            raise InputError(f"There is no patch file {one}. A patch's name needs its patchset.")
        content = parsed(one)
        with naming(one):
            workspace = patched(workspace, content)
    return workspace


def parsed(source: Any) -> Any:
    """Return the content of a JSON file, and anything else as it is."""
    return read_json(Path(source)) if isinstance(source, str | PathLike) else source


def naming(source: Any) -> AbstractContextManager[None]:
    """Put a file's name before any error about its content."""
    return located(source) if isinstance(source, str | PathLike) else nullcontext()
