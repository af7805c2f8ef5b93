"""A scan's output folder, written and read."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from hepstatlim.limit.p_values import PValues
from hepstatlim.limit.result import Scan
from hepstatlim.report.document import json_text, read_document
from hepstatlim.report.folder import remove_if_signed, write_files
from hepstatlim.report.spreadsheet import csv_text


def save_scan(scan: Scan, directory: str | PathLike[str]) -> list[Path]:
    """Write ``limits.json``, ``limits.csv`` and the figures, and return their paths."""
    # limits.json comes last: once it is new, so is everything beside it.
    tables = {"limits.csv": csv_text(scan).encode(), "limits.json": json_text(scan).encode()}
    return _save(scan, Path(directory), tables)


def save_figures(scan: Scan, directory: str | PathLike[str]) -> list[Path]:
    """Write the figures of a scan as PDF and PNG, and return their paths."""
    return _save(scan, Path(directory), {})


def save_p_values(result: PValues, directory: str | PathLike[str]) -> list[Path]:
    """Write ``p_values.json`` and the figure as PDF and PNG, and return their paths."""
    from hepstatlim.plot.discovery import p_value_files

    files = p_value_files(result) | {"p_values.json": json_text(result).encode()}
    return write_files(Path(directory), files)


def load_scan(path: str | PathLike[str]) -> Scan:
    """Return the scan in a ``limits.json``, or in the folder that holds one."""
    path = Path(path)
    return read_document(path / "limits.json" if path.is_dir() else path)


def _save(scan: Scan, folder: Path, tables: Mapping[str, bytes]) -> list[Path]:
    from hepstatlim.plot.files import SIGNATURE, figure_files  # reading needs no matplotlib

    figures = figure_files(scan)
    drawn = {name: content for name, content in figures.items() if content}
    written = write_files(folder, {**drawn, **tables})
    for name in figures.keys() - drawn.keys():
        remove_if_signed(folder / name, SIGNATURE)
    return written
