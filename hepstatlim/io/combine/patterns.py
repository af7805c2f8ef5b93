"""The regular expressions of nuisance edits, held to those that cannot take long."""

import math
import re
import warnings
from collections.abc import Collection

from hepstatlim.model.errors import InputError

_MOST_WAYS = 1e6  # in which a pattern can be laid over one name
_MOST_WAYS_IN_ALL = 1e8


def full_matches(pattern: str, names: Collection[str]) -> list[str]:
    """Return the names that are the pattern, or that it matches whole. ``*`` matches all."""
    if pattern == "*":
        return list(names)
    ways = _ways(pattern, max(map(len, names), default=0))
    if ways > _MOST_WAYS or ways * len(names) > _MOST_WAYS_IN_ALL:
        raise InputError(
            f"The pattern {pattern!r:.80} could take too long to match. "
            "Repeat no group, and use fewer of *, + and ?."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        if pattern in names:
            return [pattern]
        raise InputError(f"{pattern!r:.80} is no regular expression: {error}.") from None
    return [name for name in names if name == pattern or compiled.fullmatch(name)]


def _ways(pattern: str, length: int) -> float:
    """Bound the backtracking. Whatever may be a repeat or a choice counts as one."""
    if re.search(r"\)[*+{]", pattern):
        return math.inf
    repeats = sum(map(pattern.count, "*+{"))
    choices, open_groups = 2 ** pattern.count("?"), [1]
    for character in re.sub(r"\\.|\[\^?\]?[^\]]*\]", "", pattern):
        if character == "(":
            open_groups.append(1)
        elif character == "|":
            open_groups[-1] += 1
        elif character == ")" and len(open_groups) > 1:
            choices *= open_groups.pop()
    stretched = math.comb(length + min(repeats, 50), min(repeats, 50))
    return min(choices * math.prod(open_groups) * stretched, 10**30)
