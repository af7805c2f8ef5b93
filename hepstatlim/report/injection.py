"""Tables of a result whose data are a prediction, which must not pass for observed ones."""

import re
from dataclasses import replace

from hepstatlim.io.tex import literal
from hepstatlim.report.table import Column, Table

_WORDS = {"Observed": "Injected", "observed": "injected", "Data": "Pseudo-data"}
_OF_DATA = re.compile(r"\b[Oo]bserved\b|^Data$")


def marked(table: Table, injected: str) -> Table:
    """Return a table that says which signal is injected, if any is."""
    if not injected:
        return table
    note = f" The data are not real: they are the prediction with {literal(injected)} injected."
    return replace(
        table,
        title=_renamed(table.title),
        caption=_renamed(table.caption) + note,
        keys=[_column(key) for key in table.keys],
        columns=[_column(column) for column in table.columns],
    )


def _column(column: Column) -> Column:
    return column._replace(
        heading=_renamed(column.heading),
        cells=[_renamed(cell) if isinstance(cell, str) else cell for cell in column.cells],
        shown=[_renamed(label) for label in column.shown],
    )


def _renamed(text: str) -> str:
    return _OF_DATA.sub(lambda word: _WORDS[word[0]], text)
