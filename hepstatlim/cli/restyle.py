"""The command that redraws stored scans."""

import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hepstatlim.cli.arguments import SEVERAL, Labels
from hepstatlim.cli.output import Output, check_folder, whereabouts
from hepstatlim.model.errors import InputError


@Parameter(name="*", group="Look")
@dataclass(frozen=True, kw_only=True)
class _Look(Labels):
    show: Annotated[list[str] | None, SEVERAL] = None
    """Any of observed, error, expected, median, theory, theory_line and excluded."""
    ratio: Annotated[bool | None, Parameter(negative="--no-ratio")] = None
    """Divide the limits by the theory."""
    mass_label: str | None = None
    """The x axis, without its unit. Any label may hold TeX between dollar signs."""
    mass_unit: str | None = None
    """The unit that the masses are in. Nothing is converted: --masses-in does that."""
    y_label: str | None = None
    """The y axis, without its unit."""
    ratio_label: str | None = None
    """The y axis of a ratio."""
    theory_label: str | None = None
    """The theory's name in the legend."""
    x_scale: str | None = None
    """log or linear."""
    y_scale: str | None = None
    """log or linear."""
    x_range: tuple[float, float] | None = None
    """The two ends of the x axis."""
    y_range: tuple[float, float] | None = None
    """The two ends of the y axis."""


_AS_STORED = _Look()


def plot(
    file: Path,
    /,
    *more: Path,
    output: Output = None,
    names: Annotated[list[str] | None, SEVERAL] = None,
    unit: str | None = None,
    masses_in: str | None = None,
    look: _Look = _AS_STORED,
) -> None:
    """Redraw the figures of a scan without computing it again, or overlay several scans.

    Parameters
    ----------
    file
        The limits.json that scan wrote, or the p_values.json of p-values, or the folder of either.
    more
        Further scans, to be drawn with the first in overlay.pdf and overlay.png.
    output
        The folder for the figures. Default: the first file's own.
    names
        The name of each overlaid scan in the legend. Default: that of its folder or file.
    unit
        Convert the cross sections to pb or fb.
    masses_in
        Convert the masses to keV, MeV, GeV or TeV.
    """
    from hepstatlim.api.rescaling import in_units
    from hepstatlim.api.saving import load_result, save_figures
    from hepstatlim.limit.result import Scan
    from hepstatlim.plot.choices import changes_of, restyled
    from hepstatlim.plot.files import overlay_files
    from hepstatlim.report.folder import write_files

    if look.ratio and look.y_label is not None:
        raise InputError("--y-label names the limits, not their ratio. Give --ratio-label.")
    folder = output or (file if file.is_dir() else file.parent)
    changes, files = changes_of(asdict(look)), [file, *more]
    results = [load_result(path) for path in files]
    check_folder(folder)
    for path, result in zip(files, results, strict=True):
        if (more or unit or masses_in) and not isinstance(result, Scan):
            raise InputError(
                f"{path} holds no limits along one mass, so it cannot be "
                + ("overlaid. Draw it on its own." if more else "converted to another unit.")
            )
    if unit or masses_in:
        stated = changes.pop("mass_unit", None) if masses_in else None
        results = [in_units(x, unit, masses_in, stated) for x in results if isinstance(x, Scan)]
    if (before := results[0].labels.get("mass_unit", "GeV")) != changes.get("mass_unit", before):
        message = f"--mass-unit keeps the numbers that were in {before}. --masses-in converts them."
        warnings.warn(message, stacklevel=1)
    if more:
        scans = dict(zip(_names(files, names), results, strict=True))
        written = write_files(folder, overlay_files(scans, changes), owner="figures")
    elif names:
        raise InputError("--names is for the legend of several scans. Give more, or leave it out.")
    else:
        written = save_figures(restyled(results[0], changes), folder)
    print(whereabouts(written))


def _names(files: list[Path], given: list[str] | None) -> list[str]:
    from hepstatlim.io.tex import literal

    places = (file.absolute().parent if file.name == "limits.json" else file for file in files)
    names = given or [
        literal(place.resolve().name.removesuffix(".json").removesuffix("-limits"))
        for place in places
    ]
    if not len(files) == len(names) == len(set(names)):
        raise InputError(
            f"The {len(files)} scans need a different name each, and have {', '.join(names)}. "
            "Give them with --names."
        )
    return names
