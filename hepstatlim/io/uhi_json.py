"""Histograms in UHI JSON: one, or an object of them that may be nested."""

import math
from pathlib import Path
from typing import Any

import boost_histogram as bh

from hepstatlim.io.json_files import read_json
from hepstatlim.model.errors import InputError

MAX_BINS = 100_000_000
MAX_DEPTH = 8

UNKNOWN_ERRORS = "hepstatlim_unknown_errors"
"""Marks a histogram whose file does not say whether it was filled with weights."""


def read_uhi(path: Path) -> Any:
    """Return the histogram in a file, or its dictionary of them."""
    content = read_json(path)
    try:
        return _histograms(content, 0)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        cause = f"{type(e).__name__}: {e}".partition("\n")[0]
        raise InputError(f"{path} is not valid UHI JSON ({cause:.120}). Write it again.") from None


def _histograms(content: Any, depth: int) -> Any:
    if not isinstance(content, dict) or depth > MAX_DEPTH:
        raise InputError(
            "This is no UHI JSON. Write it with json.dump(h, file, default=uhi.io.json.default)."
        )
    if "uhi_schema" not in content:
        return {key: _histograms(inner, depth + 1) for key, inner in content.items()}
    # A sparse file can be tiny and still ask for any amount of memory.
    sizes = (
        int(axis.get("bins") or len(axis.get("edges") or axis.get("categories") or ())) + 2
        for axis in content["axes"]
    )
    if math.prod(sizes) > MAX_BINS:
        raise InputError(f"A histogram has over {MAX_BINS:,} bins. Save only what is fitted.")
    histogram: Any = bh.Histogram(content)
    setattr(histogram, UNKNOWN_ERRORS, content["storage"]["type"] == "double")
    return histogram
