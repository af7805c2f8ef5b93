"""The finished points of a scan, kept so that a rerun can continue."""

import json
import marshal
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options
from hepstatlim.model.results import UpperLimit, plain
from hepstatlim.model.samples import Sample
from hepstatlim.model.sharing import Modifiers, by_kind, once
from hepstatlim.report.document import limit_from
from hepstatlim.report.folder import write_file

_PLAIN = {float, int, str, bool, type(None)}


def point_name(model: object, options: Options, versions: Mapping[str, str]) -> str | None:
    """Return a file name that changes with anything that the limit rests on.

    It is None if that includes a user's function, since nothing tells when that has changed.
    """
    if not isinstance(model, Model):
        return None
    state = {
        name: value
        for name, value in sorted(vars(model).items())
        if not isinstance(getattr(type(model), name, None), cached_property)
    }
    try:
        text = repr(_spelled_out((type(model).__name__, state, options, versions)))
    except (TypeError, ValueError):
        return None
    return f"point-{sha256(text.encode()).hexdigest()[:32]}.json"


def save_point(path: Path, limit: UpperLimit) -> None:
    """Write a limit, whole or not at all. Unlike ``limits.json`` it keeps infinite numbers."""
    write_file(path, json.dumps(vars(limit), default=plain).encode())


def saved_point(path: Path) -> UpperLimit | None:
    """Return the limit in a file, or None if that is missing or damaged."""
    try:
        return limit_from(json.loads(path.read_bytes()))
    except (OSError, LookupError, ValueError, TypeError):
        return None


def _spelled_out(value: Any) -> Any:
    """Return nested lists whose repr has every digit and type, which a value's own may not."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Sample):
        return [value.name, _spelled_out(value.nominal), _digest(value.modifiers)]
    if isinstance(value, np.ndarray | np.generic):
        return _spelled_out(value.tolist())
    if isinstance(value, tuple | list):
        parts = list(value)
    elif isinstance(value, Mapping):
        parts = list(value.items())
    elif is_dataclass(value) and not callable(value):
        parts = [(f.name, getattr(value, f.name)) for f in fields(value) if f.compare]
    else:
        raise TypeError(type(value))
    return [type(value).__name__, *(x if type(x) in _PLAIN else _spelled_out(x) for x in parts)]


@once
def _digest(modifiers: Modifiers) -> str:
    kinds = by_kind(modifiers)
    parts = [*map(tuple, kinds.norms)], [*map(tuple, kinds.shapes)], _spelled_out(kinds.others)
    return sha256(marshal.dumps(parts, 2)).hexdigest()  # later versions encode objects' identity
