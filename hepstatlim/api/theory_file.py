"""A theory from a table of its own, for models whose files carry none."""

from pathlib import Path

from hepstatlim.analysis.inputs import Inputs
from hepstatlim.analysis.prediction import in_root, read_theory
from hepstatlim.analysis.schema import Prediction
from hepstatlim.io.checksums import checksum
from hepstatlim.io.theory_table import BANDS, headed_unit
from hepstatlim.limit.theory import Theory
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError


def theory_in_file(path: Path, unit: str | None, band: str | None) -> tuple[Theory, dict[str, str]]:
    """Return the theory in a table, in the unit of the limits, and the file's checksum."""
    if in_root(str(path)):
        raise InputError(f"{path} is no text table. Name it under [theory] in an analysis file.")
    if (stated := headed_unit(path)) and not unit:
        raise InputError(
            f"{path} is in {stated}, but the limits are on a signal strength. If the models' "
            f'signal is that of 1 {stated}, give --unit {stated} (unit="{stated}" in Python).'
        )
    unit = unit or "pb"  # any unit leaves the numbers as they are
    keys = {"band": choice(band, BANDS, "theory_band")} if band else {}
    table = Prediction.model_validate({"file": path.name, "unit": stated or unit, **keys})
    try:
        theory = read_theory(table, (), unit, Inputs(path))
    except InputError as error:
        hint = " Here band is --theory-band (theory_band= in Python)." * ("band =" in str(error))
        raise InputError(f"theory: {error}{hint}") from None
    return theory, {str(path): checksum(path)}
