"""The text on a figure: users' labels, checked early, and the labels made from a result."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from hepstatlim.io import units
from hepstatlim.io.tex import GREEK, MATH, literal, mass_symbol
from hepstatlim.limit.labels import look_of
from hepstatlim.limit.ranges import ExcludedRange, MassLimit, conclusion
from hepstatlim.limit.result import Scan
from hepstatlim.limit.table import MassTable
from hepstatlim.limit.theory import Theory
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent

RANGES_QUOTED = 3
_DOLLAR = re.compile(r"(?<!\\)\$")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_PRIME = re.compile(r"\^\\prime(?![a-z])|\^\{\\prime\}|(?<!\\)'")
_STRAY_TEX = re.compile(rf"(?i)[#\\]({GREEK}|bar|tilde|sqrt|times|rightarrow|ell|mathrm)(?![a-z])")
_WITHOUT_UNIT = {
    "luminosity": (re.compile(r"\s*[\d.]+\s*([munpfa]?b\s*)?"), "139 /fb"),
    "energy": (re.compile(r"\s*[\d.]+\s*"), "13 TeV"),
}


def check_labels(labels: Mapping[str, str], theory: Theory | None) -> None:
    """Refuse a label that matplotlib would garble, or fail on only when it draws."""
    look_of(labels)
    for key, (wrong, example) in _WITHOUT_UNIT.items():
        if wrong.fullmatch(labels.get(key, "")):
            raise InputError(f"{key} '{labels[key]}' lacks its unit. Write it as in '{example}'.")
    named = {**labels, "theory label": theory.label if theory else ""}
    for key, label in named.items():
        if _CONTROL.search(label) or any("\n" in tex for tex in _DOLLAR.split(label)[1:-1:2]):
            raise InputError(
                f"{key} {label!r} holds a control character where a backslash was probably meant. "
                "Write TeX in single quotes in TOML, and as r'...' in Python."
            )
        if stray := _STRAY_TEX.search(MATH.sub("", label) if _has_math(label) else label):
            raise InputError(
                f"{key} '{label}' would print {stray[0]} as it stands. Write TeX with a backslash "
                rf"between two dollar signs, as in $\{stray[1]}$."
            )
        if _has_math(label):
            from matplotlib.mathtext import MathTextParser  # slow to load, and seldom needed

            try:
                MathTextParser("path").parse(label.replace("\n", " "))
            except (ValueError, RecursionError) as error:
                cause = str(error).strip().splitlines()[-1].split(": ", 1)[-1]
                raise InputError(
                    f"{key} '{label}' is not TeX that matplotlib can draw: {cause}. "
                    r"Correct it, or write \$ for a dollar sign."
                ) from None


def minus(text: str) -> str:
    """Return a text with true minus signs. A hyphen within a word stays."""
    return re.sub(r"(?:^|(?<=[ (\[])|(?<=[\d)]e))-", "\N{MINUS SIGN}", text)


def user_label(label: str) -> str:
    """Return a label so that a lone dollar sign cannot pair up with TeX placed beside it."""
    if not _has_math(label):
        return _DOLLAR.sub(r"\\$", label)
    # The fonts' prime is raised already, and would shrink to a speck as a superscript.
    return MATH.sub(lambda tex: _PRIME.sub("\N{PRIME}", tex[0]), label)


def with_unit(label: str, unit: str | None) -> str:
    """Return an axis label."""
    return f"{user_label(label)} [{user_label(unit)}]" if unit else user_label(label)


def wrapped(label: str, width: int = 44) -> str:
    r"""Break a long label at spaces outside its TeX, which counts for a third of its length.

    >>> wrapped("one $a + b$ two three", 10)
    'one $a + b$ two\nthree'
    """
    lines = []
    for given in label.split("\n"):
        line, length = "", 0.0
        for word in (found[0] for found in re.finditer(rf"(?:{MATH.pattern}|\S)+", given)):
            letters = len(MATH.sub("", word))
            size = letters + (len(word) - letters) // 3
            if line and length + size > width:
                lines.append(line)
                line, length = "", 0
            line, length = f"{line} {word}".lstrip(), length + size + 1
        lines.append(line)
    return "\n".join(lines)


def quantity(scan: Scan, *, ratio: bool = False) -> str:
    """Return the label of the y axis."""
    on_strength = scan.theory is None or set(scan.theory.values) == {1.0}
    name = "Cross section" if scan.unit else "Signal strength" if on_strength else "Upper limit"
    if ratio:
        name = r"$\sigma\,/\,\sigma_\mathrm{theory}$" if scan.unit else "Ratio to theory"
        return user_label(scan.labels.get("ratio_label", name))
    return with_unit(scan.labels.get("y_label", name), scan.unit)


def observed_label(result: MassTable) -> str:
    """Name the curve that comes from the data, so that stand-in data never pass for real ones."""
    injected = literal(result.injected).replace("mu", r"$\mathit{\mu}$")
    return f"Injected ({injected})" if injected else "Observed"


def legend_title(scan: Scan) -> str:
    """State the level, which a user's own axis label may not."""
    return f"{percent(scan.cl)} CL upper limit"


def conditions(labels: Mapping[str, str], *, energy_first: bool = False) -> str:
    """Return the luminosity and the energy, each in the unit that puts it between 1 and 1000.

    Text that is more than a number with its unit is kept.

    >>> conditions({"luminosity": "0.0135 /fb", "energy": "1800 GeV"})
    '13.5 pb$^{-1}$ (1.8 TeV)'
    """
    luminosity, energy = (user_label(labels.get(key, "")) for key in ("luminosity", "energy"))
    luminosity = units.luminosity_label(luminosity)
    with suppress(InputError):
        energy = r"$\sqrt{s}$ = " * energy_first + units.natural_energy(energy)
    if not (luminosity and energy):
        return luminosity or energy
    return f"{energy}, {luminosity}" if energy_first else f"{luminosity} ({energy})"


def mass_limit_label(scan: Scan, ranges: tuple[ExcludedRange, ...], *, errors: bool) -> str:
    """Return the mass limit, or the excluded ranges, for a legend."""

    def end(limit: MassLimit) -> str:
        value, up, down = (text.replace(">", "{>}") for text in limit.quoted())
        return f"${value}^{{\\,{up}}}_{{\\,{down}}}$" if errors else value

    if len(ranges) > RANGES_QUOTED:
        return f"{len(ranges)} excluded ranges"
    symbol, unit = _mass_symbol(scan.labels), user_label(scan.mass_unit)
    largest = max((abs(mass) for found in ranges for mass in found.span), default=0)
    if largest and not 1e-3 < largest < 1e6:
        power = math.floor(math.log10(largest))
        ranges = tuple(found.scaled(10.0**-power) for found in ranges)
        symbol, unit = f"{symbol} / ({f'$10^{{{power}}}$ {unit}'.strip()})", ""
    return "\n".join(conclusion(ranges, end, symbol, unit))


def point_label(labels: Mapping[str, str], mass: float) -> str:
    """Return the label that names one mass."""
    unit = user_label(labels.get("mass_unit", "GeV"))
    return f"{_mass_symbol(labels)} = {mass:.7g} {unit}".strip()


def _mass_symbol(labels: Mapping[str, str]) -> str:
    return user_label(mass_symbol(labels.get("mass_label", "")))


def _has_math(label: str) -> bool:
    dollars = len(_DOLLAR.findall(label))
    return dollars > 0 and dollars % 2 == 0
