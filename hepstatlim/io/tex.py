r"""What a label is: text with TeX between dollar signs, and ``\$`` for the sign itself."""

import re

GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|"
    "upsilon|phi|chi|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Upsilon|Phi|Psi|Omega"
)
MATH = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$", re.DOTALL)
"""One piece of TeX, with what stands between its dollar signs as a group."""


def literal(name: str) -> str:
    """Return the label that shows a name exactly."""
    return name.replace("$", r"\$")


def mass_symbol(label: str) -> str:
    """Return what stands for the mass in a formula: its axis's label, if that is all TeX."""
    return label if re.fullmatch(r"\$[^$]+\$", label) else "$m$"
