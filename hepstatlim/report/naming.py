"""Names for the files, the ROOT keys and the tables of a report."""

import re
from collections.abc import Iterable


def file_names(names: Iterable[str]) -> list[str]:
    """Return a distinct name of letters, digits and underscores for each of some names.

    >>> file_names(["../SR 1", "sr_1", "?"])
    ['SR_1', 'sr_1_2', 'unnamed']
    """
    stems = (re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:80] or "unnamed" for name in names)
    return distinct(stems, "_")


def distinct(stems: Iterable[str], separator: str) -> list[str]:
    """Add a number to each name that repeats an earlier one, in any letter case."""
    taken: dict[str, str] = {}
    for stem in stems:
        name, number = stem, 1
        while name.lower() in taken:
            name = f"{stem}{separator}{(number := number + 1)}"
        taken[name.lower()] = name
    return list(taken.values())
