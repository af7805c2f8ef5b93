"""The [theory] table: a list of cross sections, a ROOT object or a text table."""

from collections.abc import Sequence

import numpy as np

from hepstatlim.analysis.inputs import Inputs
from hepstatlim.analysis.schema import Prediction
from hepstatlim.io import units
from hepstatlim.io.root_objects import Curve, read_curve
from hepstatlim.io.theory_table import headed_unit, read_theory_table
from hepstatlim.limit.theory import Theory
from hepstatlim.model.errors import InputError


def theory_unit(table: Prediction, inputs: Inputs) -> str:
    """Return the unit in which the theory is stated."""
    if (table.file is None) != bool(table.cross_section):
        raise InputError("Give either file or cross_section.")
    if table.unit is None and table.file is not None:
        if not in_root(table.file) and (
            unit := headed_unit(inputs.file(table.file), table.columns)
        ):
            return unit
        raise InputError('Add the unit of the cross sections in the file, as in unit = "pb".')
    return table.unit or units.cross_section(table.cross_section[0]).unit


def read_theory(table: Prediction, masses: Sequence[float], unit: str, inputs: Inputs) -> Theory:
    """Return the theory in ``unit``. A list without masses of its own goes with ``masses``."""
    stated = theory_unit(table, inputs)
    if table.file is None:
        _refuse(table, "band", "columns", source="a list of cross sections")
        curve = _listed(table, table.masses or masses, stated)
    elif in_root(table.file):
        _refuse(table, "masses", "band", "columns", source="a ROOT object")
        curve = read_curve(*inputs.stored_object(table.file))
    else:
        _refuse(table, "masses", source="a table")
        if len(table.columns) not in (0, 2, 3, 4):
            raise InputError("columns picks mass and value, and then an error or down and up.")
        curve = read_theory_table(inputs.file(table.file), stated, table.band, table.columns)
    # A row that is repeated whole says nothing new.
    rows = np.unique(np.column_stack(curve[:4]), axis=0)
    for mass in rows[1:, 0][np.diff(rows[:, 0]) == 0]:
        raise InputError(f"It has two cross sections at the mass {mass:g}. Keep one.")
    values, down, up = rows[:, 1:].T * units.conversion(stated, unit)
    for mass in rows[values - down < 0, 0]:
        raise InputError(
            f"At the mass {mass:g} the cross section or its band is negative. "
            "Correct or remove that point."
        )
    has_band = down.any() or up.any()
    return Theory(
        masses=tuple(rows[:, 0].tolist()),
        values=tuple(values.tolist()),
        lower=tuple((values - down).tolist()) if has_band else None,
        upper=tuple((values + up).tolist()) if has_band else None,
        label=table.label,
        interpolation=table.interpolation,
    )


def in_root(file: str) -> bool:
    """Whether a name is that of a ROOT file, or of an object in one."""
    return ".root:" in file or file.endswith(".root")


def _listed(table: Prediction, masses: Sequence[float], unit: str) -> Curve:
    if len(table.cross_section) != len(masses):
        raise InputError(
            f"There are {len(table.cross_section)} cross sections for {len(masses)} masses. "
            "Give one per signal mass, or list the theory's own masses."
        )
    written = (
        f"{value} {unit}" if table.unit and not isinstance(value, str) else value
        for value in table.cross_section
    )
    values = np.array([units.cross_section(text).to(unit) for text in written])
    return Curve(np.array(masses), values, np.zeros_like(values), np.zeros_like(values))


def _refuse(table: Prediction, *keys: str, source: str) -> None:
    for key in table.model_fields_set.intersection(keys):
        raise InputError(f"{key} has no meaning for {source}. Remove it.")
