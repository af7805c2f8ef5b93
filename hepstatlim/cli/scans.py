"""The commands around a mass scan."""

import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import hepstatlim as hsl
from hepstatlim.cli.arguments import SEVERAL, Json, LimitOptions, TestOptions, show
from hepstatlim.cli.cluster import Scheduler, on_cluster
from hepstatlim.cli.output import Output, check_folder, despite_a_closed_pipe, tell, whereabouts
from hepstatlim.cli.pairs import numbers_of, pairs_of
from hepstatlim.model.errors import InputError
from hepstatlim.report.folder import locked

_FINISHED = ".finished-points"


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Filling:
    """Which masses of an analysis file are filled, and where they are kept."""

    masses: Annotated[list[float] | None, SEVERAL] = None
    """The masses to take, if not all."""
    cache: Path | None = None
    """The folder for filled histograms. Default: the user's cache folder."""
    no_cache: bool = False
    """Neither read nor write the cache."""

    def given(self) -> dict[str, Any]:
        """Return the options as Python takes them."""
        if self.cache and self.no_cache:
            raise InputError("Give --cache or --no-cache, not both.")
        return {"masses": self.masses, "cache": self.cache or not self.no_cache}


@dataclass(frozen=True, kw_only=True)
class Reading(Filling):
    """How the models of a scan are read."""

    keyword: list[str] | None = None
    """NAME=VALUE for a datacard's $NAME. Repeat it for several."""

    def given(self) -> dict[str, Any]:
        """Return the options as Python takes them."""
        return super().given() | {"keywords": pairs_of("--keyword", self.keyword) or None}


_UNCHANGED = Reading()


def example(name: str, directory: Path, /) -> None:
    """Write an example's analysis.toml and ROOT files.

    Parameters
    ----------
    name
        The example, such as d0-top.
    directory
        The folder to write into.
    """
    from hepstatlim.analysis.examples import write_example

    path = write_example(name, directory)
    print(f"Wrote {path}. Run it with: hepstatlim scan {shlex.quote(str(path))}")


def scan(
    file: Path,
    /,
    *,
    output: Output = None,
    patchset: Path | None = None,
    where: list[str] | None = None,
    measurement: str | None = None,
    unit: str | None = None,
    interpolation: str | None = None,
    theory: Path | None = None,
    theory_band: str | None = None,
    theory_error: float | None = None,
    label: list[str] | None = None,
    report: bool = False,
    at: Annotated[list[float] | None, SEVERAL] = None,
    reading: Reading = _UNCHANGED,
    scheduler: Scheduler = None,
    options: LimitOptions = LimitOptions(),
    json: Json = False,
) -> None:
    """Set a limit at each mass or pair of masses, cross it with the theory, and draw it.

    After an interruption, the same command continues from the points that were finished.

    Parameters
    ----------
    file
        An analysis file, a datacard with $MASS, the models' path with {mass} or with {m1} and
        {m2} in it, or the workspace of a patch set.
    output
        The folder for the tables and figures. Default: NAME-limits here, for a file NAME.toml.
    patchset
        A pyhf patch set. With two masses the result is a grid, with exclusion contours.
    where
        NAME=VALUE or NAME-NAME=VALUE, to slice a patch set of more masses. Repeat it for several.
    measurement
        The workspace's measurement, if not the first.
    unit
        pb or fb.
    interpolation
        spline, pchip, log-linear or linear. Default: the spline, unless it adds a crossing.
    theory
        A table of mass and cross section, in the unit of its heading, or else of the limits.
    theory_band
        What its further columns hold: edges, errors or percent.
    theory_error
        The relative uncertainty of a theory that has no band, as 0.1 for 10%.
    label
        KEY=TEXT for the figures, such as experiment=ATLAS. Repeat it for several.
    report
        Also write report.html and hepdata/.
    at
        The mass, or the two of a grid, at which the report shows its diagnostics.
    """
    from hepstatlim.api.saving import save_scan

    name = re.sub(r"\{(mass|m1|m2)\}", "", file.stem).strip("_-.")
    folder = output or Path(f"{name or 'scan'}-limits")
    check_folder(folder)
    if at and not report:
        raise InputError("--at chooses the point of the report's diagnostics. Add --report.")
    points, place = folder / _FINISHED, (tuple(at) if at[1:] else at[0]) if at else None
    given: dict[str, Any] = {
        "patchset": patchset,
        "where": numbers_of("--where", where) or None,
        "measurement": measurement,
    }
    given |= {"unit": unit, "interpolation": interpolation, "labels": pairs_of("--label", label)}
    given |= {"theory_band": theory_band, "theory_error": theory_error}
    given |= options.given() | reading.given()
    try:
        with on_cluster(scheduler) as cluster:
            result = hsl.scan(file, theory, resume=points, require=place, **given, **cluster)
    except KeyboardInterrupt:
        print("Interrupted. The same command continues from the finished points.", file=sys.stderr)
        raise
    with despite_a_closed_pipe():  # printed first, so that a full disk does not take the numbers
        show(result, as_json=json)
    with locked(folder):
        message = whereabouts(save_scan(result, folder))
        if report:
            from hepstatlim.api.reporting import save_report

            written = save_report(result, folder, at=place)
            message += f"\nThe report is {written[-1]}"
    shutil.rmtree(points, ignore_errors=True)
    tell(message, beside_json=json)


def p_values(
    file: Path,
    /,
    *,
    output: Output = None,
    look_elsewhere: Annotated[bool, Parameter(negative="--no-look-elsewhere")] = True,
    reading: Reading = _UNCHANGED,
    scheduler: Scheduler = None,
    options: TestOptions = TestOptions(),
    json: Json = False,
) -> None:
    """Give the local p-value at each mass, and the global one with the look-elsewhere effect.

    Parameters
    ----------
    file
        An analysis file, a datacard with $MASS, or the models' path with {mass} in it.
    output
        A folder for p_values.json and the figure. Default: none is written.
    look_elsewhere
        Fit shared toys for the global p-value (default), or not.
    """
    from hepstatlim.api.saving import save_p_values

    if output:
        check_folder(output)
    with on_cluster(scheduler) as cluster:
        given = options.given() | cluster | reading.given()
        result = hsl.p_values(file, look_elsewhere=look_elsewhere, **given)
    with despite_a_closed_pipe():
        show(result, as_json=json)
    if output:
        tell(whereabouts(save_p_values(result, output)), beside_json=json)
