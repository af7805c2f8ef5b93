"""The text on a figure: users' labels, checked early, and the labels made from a result."""

import re
from collections.abc import Mapping

from hepstatlim.limit.ranges import ExcludedRange, MassLimit, conclusion
from hepstatlim.limit.result import Scan
from hepstatlim.limit.theory import Theory
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent

_RANGES_QUOTED = 3
_DOLLAR = re.compile(r"(?<!\\)\$")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")


def check_labels(labels: Mapping[str, str], theory: Theory | None) -> None:
    """Refuse a label that matplotlib would fail on only when it draws."""
    named = {**labels, "theory label": theory.label if theory else ""}
    for key, label in named.items():
        if _CONTROL.search(label) or any("\n" in math for math in _DOLLAR.split(label)[1:-1:2]):
            raise InputError(
                f"{key} {label!r} holds a control character where a backslash was probably meant. "
                "Write TeX in single quotes in TOML, and as r'...' in Python."
            )
        if _has_math(label):
            from matplotlib.mathtext import MathTextParser  # slow to load, and seldom needed

            try:
                MathTextParser("path").parse(label.replace("\n", " "))
            except ValueError as error:
                cause = str(error).strip().splitlines()[-1].split(": ", 1)[-1]
                raise InputError(
                    f"{key} '{label}' is not TeX that matplotlib can draw: {cause}. "
                    r"Correct it, or write \$ for a dollar sign."
                ) from None


def literal(text: str) -> str:
    """Return a name so that none of it is read as TeX."""
    return text.replace("$", r"\$")


def user_label(label: str) -> str:
    """Return a label so that a lone dollar sign cannot pair up with TeX placed beside it."""
    return label if _has_math(label) else _DOLLAR.sub(r"\\$", label)


def with_unit(label: str, unit: str | None) -> str:
    """Return an axis label."""
    return f"{user_label(label)} [{user_label(unit)}]" if unit else user_label(label)


def quantity(scan: Scan) -> str:
    """Return the label of the y axis."""
    on_strength = scan.theory is None or set(scan.theory.values) == {1.0}
    name = "Cross section" if scan.unit else "Signal strength" if on_strength else "Upper limit"
    return with_unit(scan.labels.get("y_label", name), scan.unit)


def legend_title(scan: Scan) -> str:
    """State the level, which a user's own axis label may not."""
    return f"{percent(scan.cl)} CL upper limit"


def conditions(labels: Mapping[str, str]) -> str:
    """Return the luminosity and the energy, each in the unit that it was given in.

    >>> conditions({"luminosity": "13.5 /pb", "energy": "1.8 TeV"})
    '13.5 pb$^{-1}$ (1.8 TeV)'
    """
    luminosity, energy = (user_label(labels.get(key, "")) for key in ("luminosity", "energy"))
    luminosity = re.sub(r"\s*/\s*(\w?b)$", r" \1$^{-1}$", luminosity)
    return f"{luminosity} ({energy})" if luminosity and energy else luminosity or energy


def mass_limit_label(scan: Scan, ranges: tuple[ExcludedRange, ...], *, errors: bool) -> str:
    """Return the mass limit, or the excluded ranges, for a legend."""

    def end(limit: MassLimit) -> str:
        value, up, down = limit.quoted()
        return f"${value}^{{\\,{up}}}_{{\\,{down}}}$" if errors else value

    if len(ranges) > _RANGES_QUOTED:
        return f"{len(ranges)} excluded ranges"
    name = scan.labels.get("mass_label", "")
    symbol = name if re.fullmatch(r"\$[^$]+\$", name) else "$m$"
    return "\n".join(conclusion(ranges, end, symbol, user_label(scan.mass_unit)))


def _has_math(label: str) -> bool:
    dollars = len(_DOLLAR.findall(label))
    return dollars > 0 and dollars % 2 == 0
