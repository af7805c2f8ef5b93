"""The axis of a stored histogram, with its title as a label."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.io.tex import GREEK

_UNTITLED = re.compile(r"Axis \d+|[xyz]axis|None")
_WORD = re.compile(r"(?:\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|\S)+")
_TLATEX = re.compile(r"[#\\][A-Za-z]|[_^]\{")
_FONTS = re.compile(r"#(?:it|bf|rm|(?:font|scale|color|kern|lower)\[[^]]*\])(?=\{)")
# ROOT ends a command at the end of its name, and TeX only at the end of the letters.
_BEFORE_LETTERS = re.compile(f"(?i)#(?:{GREEK}|rightarrow|times|pm)(?=[a-z])")
_LONGEST = 200


class Axis(NamedTuple):
    """What a channel keeps of an axis."""

    edges: tuple[float, ...] | None = None
    variable: str = ""


def axis_of(edges: ArrayLike, title: str) -> Axis:
    """Return an axis, without its edges if they are unusable or merely number the bins."""
    edges, label = np.asarray(edges, float), as_label(title)
    rising = np.isfinite(edges).all() and (np.diff(edges) > 0).all()
    numbered = not label and np.array_equal(edges, np.arange(edges.size))
    return Axis(tuple(edges.tolist()) if rising and not numbered else None, label)


def as_label(title: str) -> str:
    r"""Return a title in ROOT's notation as a label. One that has dollar signs is a label already.

    >>> print(as_label("#it{m}_{#mu#mu} of pair #1 [GeV]"), as_label("#DeltaR"))
    ${m}_{\mu\mu}$ of pair #1 [GeV] $\Delta R$
    """
    title = " ".join(title[:_LONGEST].split())
    if _UNTITLED.fullmatch(title):
        return ""
    return title if "$" in title else _WORD.sub(lambda word: _as_tex(word[0]), title)


def _as_tex(word: str) -> str:
    if not _TLATEX.search(word):
        return word
    if word[0] + word[-1] in ("[]", "()") and not set(word[1:-1]) & set("[]()"):  # a unit
        return word[0] + _as_tex(word[1:-1]) + word[-1]
    word = _BEFORE_LETTERS.sub(r"\g<0> ", _FONTS.sub("", word).replace(" ", r"\ "))
    return "$" + word.replace("#", "\\") + "$"
