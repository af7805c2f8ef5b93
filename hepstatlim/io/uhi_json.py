"""Histograms in UHI JSON: one, or an object of them that may be nested."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boost_histogram as bh

from hepstatlim.io import input_limits as limits
from hepstatlim.io.json_files import read_json
from hepstatlim.io.locating import located
from hepstatlim.model.errors import InputError

UNKNOWN_ERRORS = "hepstatlim_unknown_errors"
"""Marks a histogram whose file does not say whether it was filled with weights."""

_FLAG = (bool, "true or false")
_NUMBER = (int | float, "a number")
_KINDS: dict[str, tuple[Any, str]] = {
    "axes": (list, "a list"),
    "storage": (dict, "an object"),
    "type": (str, "text"),
    "bins": (int, "a whole number without a decimal point"),
    **dict.fromkeys(("lower", "upper"), _NUMBER),
    **dict.fromkeys(("underflow", "overflow", "circular", "flow"), _FLAG),
    **dict.fromkeys(("edges", "categories"), (list, "a list")),
}


def read_uhi(path: Path) -> Any:
    """Return the histogram in a file, or its dictionary of them."""
    content = read_json(path)
    with located(path):
        # A sparse file can be tiny and still ask for any amount of memory.
        limits.UHI_BINS.check(_bins(content, ()))
        return _histograms(content, ())


@contextmanager
def _naming(names: tuple[str, ...]) -> Iterator[None]:
    """Name the histogram in any error about it."""
    histogram = f"The histogram {'/'.join(names)!r:.200}" if names else "The histogram"
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        cause = f"it lacks the key {e}" if isinstance(e, KeyError) else str(e).partition("\n")[0]
        raise InputError(
            f"{histogram} is not valid UHI JSON: {cause:.160}. Write it again."
        ) from None


def _check_kinds(holder: Any, where: str) -> None:
    if not isinstance(holder, dict):
        raise TypeError(f"{where} must be an object")
    for key, (kind, wanted) in _KINDS.items():
        if key in holder and not isinstance(holder[key], kind):
            raise TypeError(
                f"{key!r} of {where} must be {wanted}, not {json.dumps(holder[key]):.40}"
            )


def _bins(content: Any, names: tuple[str, ...]) -> int:
    if not isinstance(content, dict):
        raise InputError(
            "This is no UHI JSON. Write it with json.dump(h, file, default=uhi.io.json.default)."
        )
    limits.DICT_DEPTH.check(len(names))
    if "uhi_schema" not in content:
        return sum(_bins(inner, (*names, key)) for key, inner in content.items())
    with _naming(names):
        _check_kinds(content, "the histogram")
        _check_kinds(content["storage"], "its storage")
        for number, axis in enumerate(content["axes"], start=1):
            _check_kinds(axis, f"axis {number}")
        return math.prod(
            abs(axis.get("bins") or len(axis.get("edges") or axis.get("categories") or ())) + 2
            for axis in content["axes"]
        )


def _histograms(content: Any, names: tuple[str, ...]) -> Any:
    if "uhi_schema" not in content:
        return {key: _histograms(inner, (*names, key)) for key, inner in content.items()}
    with _naming(names):
        histogram: Any = bh.Histogram(content)
    setattr(histogram, UNKNOWN_ERRORS, content["storage"]["type"] == "double")
    return histogram
