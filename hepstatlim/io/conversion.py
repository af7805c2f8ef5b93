"""The result of writing a model as a pyhf workspace."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hepstatlim.model.errors import listing
from hepstatlim.model.results import Result

_NAMES_SHOWN = 6

Remarks = Mapping[str, tuple[str, ...]]
"""Sentences, each with the parameters, samples or channels that it is about."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Conversion(Result):
    """A pyhf workspace, and all in which it differs from the model."""

    workspace: dict[str, Any] = field(compare=False)
    exact: bool
    """Whether pyhf's likelihood is the model's, up to a constant."""
    lost: Remarks
    """What changes the likelihood."""
    notes: Remarks
    """What leaves the likelihood as it is."""

    def headline(self) -> str:
        """Say whether the likelihood is the same."""
        same = "the same likelihood" if self.exact else "a likelihood that differs from the model's"
        return f"pyhf workspace with {same}"

    def rows(self) -> dict[str, str]:
        """Return each difference, with the first of the names that it is about."""
        rows = {}
        for label, remarks in (("lost", self.lost), ("note", self.notes)):
            for number, (sentence, names) in enumerate(remarks.items(), start=1):
                shown = listing(names[:_NAMES_SHOWN], len(names))
                rows[f"{label} {number}"] = f"{sentence}: {shown}"
        return rows


class Ledger:
    """Collects the remarks."""

    def __init__(self) -> None:
        self._lost: dict[str, dict[str, None]] = defaultdict(dict)
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)

    def lose(self, sentence: str, name: str) -> None:
        """Record a change of the likelihood."""
        self._lost[sentence][name] = None

    def note(self, sentence: str, name: str) -> None:
        """Record any other change."""
        self._notes[sentence][name] = None

    def result(self, workspace: dict[str, Any]) -> Conversion:
        """Return the workspace with the remarks."""
        lost, notes = ({k: tuple(v) for k, v in r.items()} for r in (self._lost, self._notes))
        return Conversion(workspace=workspace, exact=not lost, lost=lost, notes=notes)
