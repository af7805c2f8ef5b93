"""A label as HTML, LaTeX or ROOT text.

Only the TeX that this module knows is typeset. Any other is shown as it was written, so no label
can run a command.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from html import escape
from typing import NamedTuple

from hepstatlim.io.tex import GREEK, MATH, literal

_SYMBOLS = {
    name: unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbda', 'mda')}"
    )
    for name in GREEK.split("|")
} | {
    "to": "→",
    "rightarrow": "→",
    "times": "\N{MULTIPLICATION SIGN}",
    "cdot": "·",
    "pm": "±",
    "mp": "∓",
    "leq": "≤",
    "geq": "≥",
    "approx": "≈",
    "infty": "∞",
    "ell": "\N{SCRIPT SMALL L}",
    "prime": "\N{PRIME}",
    "varepsilon": "ε",
    "varphi": "φ",
    "%": "%",
    **dict.fromkeys(",; ", "\N{THIN SPACE}"),
}
_ACCENTS = {"bar": "\u0304", "overline": "\u0305", "tilde": "\u0303", "hat": "\u0302"}
_UPRIGHT = ("mathrm", "mathcal", "mathbf", "text")
_WITH_ARGUMENT = {*_ACCENTS, *_UPRIGHT, "sqrt"}
_IN_HTML = {"-": "\N{MINUS SIGN}", "'": "\N{PRIME}"}
_IN_ROOT = {"to": "#rightarrow", "ell": "l", "prime": "'", "cdot": "#upoint", "%": "%"}
_IN_ROOT |= dict.fromkeys(",; ", " ")
_IN_LATEX = (
    {symbol: rf"\ensuremath{{\{name}}}" for name, symbol in _SYMBOLS.items()}
    | {sign: f"\\{sign}" for sign in "#$%&_{}"}
    # Braces stop a ligature, and keep a bracket or a star from the command before it.
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{MICRO SIGN}": r"\ensuremath{\mu}",
        "\N{MINUS SIGN}": r"\ensuremath{-}",
        "\N{EN DASH}": "--",
        "\N{EM DASH}": "---",
        "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
        "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
        "\N{HYPHEN}": "{-}",
        "\N{NON-BREAKING HYPHEN}": "{-}",
        "“": "{``}",
        "”": "{''}",
        "„": "{,,}",
        "…": r"\ldots{}",
        "§": r"\S{}",
        "†": r"\dag{}",
        "°": r"\ensuremath{^\circ}",
        "√": r"\ensuremath{\surd}",
        "≠": r"\ensuremath{\neq}",
        "←": r"\ensuremath{\leftarrow}",
        "\N{TILDE OPERATOR}": r"\ensuremath{\sim}",
    }
    | {
        sign: rf"\ensuremath{{{{}}{script}{{{plain}}}}}"
        for script, signs in (("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), ("_", "₀₁₂₃₄₅₆₇₈₉₊₋"))
        for sign, plain in zip(signs, "0123456789+-", strict=True)
    }
)
_LATIN = re.compile(r"[ -~À-ÖØ-öø-ÿĂ-ćČ-ďĘ-ěĞğİŁ-ńŇňŐ-ŕŘ-śŞ-ťŮ-űŹ-ž]")
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.", re.DOTALL)
_CHARACTER = re.compile(r"[A-Za-z0-9 +\-=<>()\[\]/*.,:;!?|']")
_LONGEST_MATH = 200


class _Node(NamedTuple):
    """A character, a command, a script (``_``, ``^``) or a group (``{``), with what it acts on."""

    name: str
    inner: tuple["_Node", ...] = ()


def closed(label: str) -> str:
    """Return a user's label so that none of its dollar signs pairs up with one placed beside it."""
    return "".join(literal(text) if math is None else f"${text}$" for text, math in _parts(label))


def as_text(label: str) -> str:
    """Return a label with its TeX as written."""
    return "".join(text if math is None else f"${text}$" for text, math in _parts(label))


def as_html(label: str) -> str:
    r"""Return a label as HTML.

    >>> as_html(r"$m_H$ < $\href{x}{y}$")
    '<i>m</i><sub><i>H</i></sub> &lt; $\\href{x}{y}$'
    """
    return "".join(escape(text) if math is None else _html(math) for text, math in _parts(label))


def as_latex(label: str) -> str:
    r"""Return a label as LaTeX.

    >>> print(as_latex(r"$m_H$ in 50% of $\input{x}$"))
    $m_H$ in 50\% of \$\textbackslash{}input\{x\}\$
    """
    return "".join(
        latex_text(text) if math is None else f"${text}$" for text, math in _parts(label)
    )


def as_root(label: str) -> str:
    """Return a label in the notation of ROOT's TLatex, without the semicolons that end a title."""
    shown = "".join(text if math is None else _root(math) for text, math in _parts(label))
    return shown.replace(";", ",")


def latex_text(text: str) -> str:
    """Return plain text as pdfLaTeX shows it, with the code of any character that it lacks."""
    return "".join(
        _IN_LATEX.get(c) or (c if _LATIN.match(c) else f"{{[U+{ord(c):04X}]}}")
        for c in re.sub(r"\s", " ", text)
    )


def _parts(label: str) -> Iterator[tuple[str, tuple[_Node, ...] | None]]:
    """Yield each piece of text with None, and each piece of known TeX with its tree."""
    for position, text in enumerate(MATH.split(label)):
        if position % 2 == 0:
            yield text.replace(r"\$", "$"), None
        elif (math := _parsed(text)) is None:
            yield f"${text}$", None
        else:
            yield text, math


def _parsed(text: str) -> tuple[_Node, ...] | None:
    tokens = [*_TOKEN.findall(text), "}"][::-1]
    try:
        nodes = _group(tokens) if len(text) <= _LONGEST_MATH else None
    except (ValueError, IndexError):
        return None
    # Inside \text, TeX takes neither scripts nor symbols.
    return None if tokens or re.search(r"\\text(?!\{[A-Za-z0-9 .,()+-]*\})", text) else nodes


def _group(tokens: list[str]) -> tuple[_Node, ...]:
    """Take tokens from the end of a list, up to the closing brace."""
    nodes, scripts = [], ""
    while (token := tokens.pop()) != "}":
        scripts = scripts + token if token in ("_", "^", "'", " ") else ""
        if not re.fullmatch(r" *(_ *('*|\^)|('*|\^) *_?) *", scripts):
            raise ValueError("TeX refuses a double script")
        nodes.append(
            _Node(token, _argument(tokens, _UPRIGHT))
            if token in ("_", "^")
            else _node(token, tokens)
        )
    return tuple(nodes)


def _argument(tokens: list[str], unbraced: tuple[str, ...] = ()) -> tuple[_Node, ...]:
    while (token := tokens.pop()) == " ":
        pass
    if token in ("'", "[", r"\,", r"\;", "\\ ") or token[1:] in _WITH_ARGUMENT - set(unbraced):
        raise ValueError("TeX needs braces here")
    return (_node(token, tokens),)


def _node(token: str, tokens: list[str]) -> _Node:
    if token == "{":
        return _Node(token, _group(tokens))
    if token[1:] in _WITH_ARGUMENT:
        return _Node(token, _argument(tokens))
    if token[1:] in _SYMBOLS or _CHARACTER.fullmatch(token):
        return _Node(token)
    raise ValueError(token)


def _html(nodes: Iterable[_Node], *, upright: bool = False, accent: str = "") -> str:
    shown: list[str] = []
    for name, inner in nodes:
        command = name[1:]
        within = _html(
            inner, upright=upright or command in _UPRIGHT, accent=_ACCENTS.get(command, accent)
        )
        if tag := {"_": "sub", "^": "sup"}.get(name):
            script = within if within == _SYMBOLS["prime"] else f"<{tag}>{within}</{tag}>"
            if script != within and shown and shown[-1].startswith(("<sub>", "<sup>")):
                script = f'<span class="pair">{shown.pop()}{script}</span>'  # one above the other
            shown.append(script)
        elif inner or name == "{":
            shown.append("√" * (command == "sqrt") + within)
        else:
            text = escape(_SYMBOLS[command] if command else _IN_HTML.get(name, name))
            slanted = text.isalpha() and not upright
            shown.append(f"<i>{text}{accent}</i>" if slanted else text + accent)
    return "".join(shown)


def _root(nodes: Iterable[_Node]) -> str:
    shown = []
    for name, inner in nodes:
        command = name[1:]
        if name in ("_", "^") or command in (*_ACCENTS, "sqrt"):
            mark = f"#{command.replace('overline', 'bar')}" if command else name
            shown.append(f"{mark}{{{_root(inner)}}}")
        elif inner or name == "{":
            shown.append(_root(inner))
        else:
            shown.append(_IN_ROOT.get(command, f"#{command}") if command else name)
    return "".join(shown)
