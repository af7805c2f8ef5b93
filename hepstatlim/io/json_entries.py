"""Take values of a stated type out of parsed JSON."""

from typing import Any

from hepstatlim.model.errors import InputError, nearest

Json = dict[str, Any]


def entry(holder: Any, key: str, kind: type, where: str, default: Any = None) -> Any:
    """Return an entry of a JSON object, which must be of the given type."""
    if not isinstance(holder, dict):
        raise InputError(f"{where} must be a JSON object with the key {key!r}.")
    value = holder.get(key, default)
    if not isinstance(value, kind):
        wanted = {list: "a list", dict: "an object", str: "text", bool: "true or false"}[kind]
        found = f"not {value!r:.40}" if key in holder else f"but has only {list(holder)!r:.200}"
        raise InputError(f"{where} needs {key!r} to be {wanted}, {found}.")
    return value


def numbers(values: Any, where: str) -> tuple[float, ...]:
    """Return a JSON list of numbers as floats."""
    if not isinstance(values, list) or not all(
        type(v) is int or isinstance(v, float) for v in values
    ):
        raise InputError(f"{where} needs a list of numbers, not {values!r:.60}.")
    try:
        return tuple(map(float, values))
    except OverflowError:
        raise InputError(f"{where} holds a number that is too large. Correct it.") from None


def lookup(table: Json, name: Any, kind: str) -> Any:
    """Return what a name refers to, or offer the nearest names."""
    if not isinstance(name, str) or name not in table:
        raise InputError(f"There is no {kind} {name!r:.60}. {nearest(name, table)}")
    return table[name]


def named(holder: Any, key: str, where: str) -> dict[str, Json]:
    """Return a list of JSON objects by their names. A list that is absent is empty."""
    found: dict[str, Json] = {}
    for item in entry(holder, key, list, where, default=[]):
        name = entry(item, "name", str, f"{where}: each of {key!r}")
        if found.setdefault(name, item) != item:
            raise InputError(f"{where} has two {key} named {name!r}. Rename or remove one.")
    return found
