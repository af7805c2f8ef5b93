"""The errors and the warning that the package raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot give a result. The message names the cause and the cure."""


class FitError(RuntimeError):
    """A fit or an integral did not converge, so there is no result to report."""


class StatisticsWarning(UserWarning):
    """The result is what was asked for, but rests on a doubtful assumption."""


def nearest(name: object, known: Iterable[str]) -> str:
    """Offer the known names most like a wrong one, as a sentence for an error message.

    >>> nearest("sginal", ["signal", "background"])
    "Did you mean 'signal'?"
    """
    by_lower = {candidate.lower(): candidate for candidate in known}
    wanted = str(name).lower()[:200]
    if close := get_close_matches(wanted, by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    if not by_lower:
        return "There is none to choose from."
    shown = get_close_matches(wanted, by_lower, n=24, cutoff=0)
    return f"Choose from {listing((repr(by_lower[key]) for key in shown), len(by_lower))}."


def listing(shown: Iterable[str], total: int, separator: str = ", ") -> str:
    """Join the first few of some names, and say how many are left.

    >>> listing(["a", "b"], 5)
    'a, b and 3 more'
    """
    names = list(shown)
    return separator.join(names) + f" and {total - len(names)} more" * (total > len(names))
