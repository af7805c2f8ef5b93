"""Numbers and tables as results show them."""

import math
from collections.abc import Mapping
from html import escape


def rounded(value: float, *errors: float | None) -> str:
    """Round a value to two digits of its error, or of the smaller of its errors up and down.

    >>> rounded(28.71, 9.97), rounded(126.96, 14.57, 14.26), rounded(1.066e-5, 3.4e-6)
    ('29 ± 10', '127 +15 -14', '(1.07 ± 0.34)e-05')
    """
    sizes = [error for error in errors if error and math.isfinite(error)]
    if not sizes or not math.isfinite(value):
        return f"{value:.4g}"
    magnitude = math.floor(math.log10(max(abs(value), *sizes)))
    exponent = 0 if -3 <= magnitude <= 5 else magnitude
    digits = 1 + exponent - math.floor(math.log10(float(f"{min(sizes):.2g}")))

    def text(number: float | None) -> str:
        if number is None:
            return "?"
        return f"{round(number / 10.0**exponent, digits) + 0.0:.{max(digits, 0)}f}"

    signs = ("± ",) if len(errors) == 1 else ("+", "-")
    shown = " ".join([text(value), *(s + text(e) for s, e in zip(signs, errors, strict=True))])
    return f"({shown})e{exponent:+03d}" if exponent else shown


def percent(fraction: float) -> str:
    """Write a level such as 0.95 as 95%."""
    return f"{100 * fraction:.10g}%"


def text_table(title: str, rows: Mapping[str, str]) -> str:
    """Return a title above labelled rows."""
    width = max(map(len, rows), default=0)
    return "\n".join([title, *(f"  {label:<{width}}  {text}" for label, text in rows.items())])


def html_table(title: str, rows: Mapping[str, str]) -> str:
    """Return the same table for a notebook, with all text escaped."""
    body = "".join(
        f"<tr><th>{escape(label)}</th><td>{escape(text)}</td></tr>" for label, text in rows.items()
    )
    return f"<table><caption>{escape(title)}</caption>{body}</table>"
