"""Find what a user names or matches with a pattern, and give such parameters values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from hepstatlim.model.checks import as_list, finite
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.parameters import Parameter

Names = str | Iterable[str]


def matching(
    wanted: Names, known: Collection[str], groups: Mapping[str, Sequence[str]], what: str
) -> list[str]:
    """Return the known names that some names, groups or shell-style patterns stand for.

    ``what`` begins the error for one that stands for nothing.
    """
    found, exact = [], set(known)
    for name in as_list(wanted):
        if not isinstance(name, str):
            raise InputError(f"{what} {name!r:.40}. Give a name or a list of names.")
        if name in exact:
            found.append(name)
        elif name in groups:
            found += groups[name]
        elif members := [candidate for candidate in known if fnmatchcase(candidate, name)]:
            found += members
        else:
            raise InputError(f"{what} {name!r}. {nearest(name, [*known, *groups])}")
    return found


def picked(patterns: Names, names: Collection[str], kind: str) -> set[str]:
    """Return the names of one kind that some patterns match. Every pattern must match."""
    return set(matching(patterns, names, {}, f"No {kind} matches"))


def own_groups(parameters: Collection[Parameter]) -> dict[str, Sequence[str]]:
    """Return the members of each group that parameters name, and of ``"constrained"``."""
    groups = {"constrained": [p.name for p in parameters if p.constraint]}
    for p in (p for p in parameters if p.group):
        groups.setdefault(p.group, []).append(p.name)
    return dict(groups)


def held(
    parameters: Sequence[Parameter],
    poi: str,
    groups: Mapping[str, Sequence[str]],
    names: Names | Mapping[str, float],
    at: Mapping[str, float],
) -> tuple[Parameter, ...]:
    """Return the parameters with some fixed, as `Model.fixed` describes."""
    known = {p.name: p for p in parameters if p.name != poi}
    sets = own_groups(known.values())
    sets |= {group: [n for n in members if n in known] for group, members in groups.items()}
    values = {}
    for given in as_list(names):
        if given == poi:
            raise InputError(f"fix: {poi!r} is the signal strength. To test a value, use hypotest.")
        for name in matching([given], list(known), sets, "fix: the model has no parameter"):
            p = known[name]
            value = names[given] if isinstance(names, Mapping) else at.get(name, p.nominal)
            values[name] = _allowed_value(p, value, "fix")
    return tuple(
        p._replace(start=values[p.name], fixed=True) if p.name in values else p for p in parameters
    )


def recentred(parameters: Sequence[Parameter], at: Mapping[str, float]) -> tuple[Parameter, ...]:
    """Return the parameters with the constraints of some moved to peak at new values."""
    known = {p.name: p for p in parameters}
    for name, value in at.items():
        if name not in known:
            raise InputError(f"inject: the model has no parameter {name!r}. {nearest(name, known)}")
        if constraint := (p := known[name]).constraint:
            centre = _allowed_value(p, value, "inject")
            known[name] = p._replace(constraint=constraint._replace(centre=centre))
    return tuple(known.values())


def _allowed_value(parameter: Parameter, value: object, option: str) -> float:
    number = finite(value, f"{option}: the value of {parameter.name!r}")
    if not parameter.lower <= number <= parameter.upper:
        raise InputError(
            f"{option}: {parameter.name!r} cannot be {number:g}. "
            f"Give a value in [{parameter.lower:g}, {parameter.upper:g}]."
        )
    return number
