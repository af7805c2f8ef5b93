"""Options that are written as NAME=VALUE, and repeated for several."""

from hepstatlim.model.errors import InputError


def pairs_of(option: str, words: list[str] | None) -> dict[str, str]:
    """Return the values that an option gives, by name."""
    pairs: dict[str, str] = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (name and equals) or pairs.setdefault(name.strip(), value) != value:
            raise InputError(f"{option} {word}: write NAME=VALUE, and each name once.")
    return pairs


def numbers_of(option: str, words: list[str] | None) -> dict[str, float]:
    """Return the same for values that are numbers."""
    pairs = pairs_of(option, words)
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError:
        raise InputError(f"{option} takes a number after each =, as in NAME=1.5.") from None
