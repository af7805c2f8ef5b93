"""A submission to HEPData."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from html import escape
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import yaml

from hepstatlim.io.json_entries import Json
from hepstatlim.io.tex import MATH
from hepstatlim.io.units import in_gev, luminosity_label
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.model.errors import InputError, listing
from hepstatlim.model.formatting import percent
from hepstatlim.report.labels import as_text, closed
from hepstatlim.report.limit_tables import place_columns
from hepstatlim.report.naming import distinct, file_names
from hepstatlim.report.table import AtLeast, Cell, Column, Table, csv_text, key_text, numbers
from hepstatlim.report.workspaces import Resource

_LONGEST_NAME = 64
_LONGEST_KEYWORD = 128
_LONGEST_LOCATION = 256
_LARGEST_FILE = 10 * 2**20
_LEAST_BYTES_PER_CELL = 12
_OMITTED_SHOWN = 8
_LIKE_A_RANGE = re.compile(r"[\d\s.eE+-]*-[\d\s.eE+-]*")


def submission_files(
    result: LimitSet, tables: Iterable[Table], resources: Sequence[Resource], comment: str
) -> dict[str, bytes]:
    """Return the files of a submission by name, with ``submission.yaml`` last."""
    stated: Mapping[str, str] = result.analysis.hepdata if result.analysis else {}
    gev = _in_gev(result.labels.get("energy", ""))
    keywords = {"cmenergies": gev, "reactions": stated.get("reaction", "")[:_LONGEST_KEYWORD]}
    qualifiers = [
        {"name": name, "value": value} | ({"units": "GeV"} if name == "SQRT(S)" else {})
        for name, value in {
            "RE": keywords["reactions"],
            "SQRT(S)": gev,
            "Luminosity": luminosity_label(closed(result.labels.get("luminosity", ""))),
        }.items()
        if value
    ]
    level = [{"name": "CL", "value": percent(result.cl)}]
    parts = [part for table in tables for part in _complete_parts(table)]
    statuses = [limit.status for limit in result.limits]
    for status in ("empty", "unbounded"):
        if number := statuses.count(status):
            comment = (
                f"The observed limit is {status} at {number} of {len(statuses)} points. {comment}"
            )
    if not parts:  # a submission needs a table
        keys, columns = place_columns(result), [Column("Limit", statuses)]
        parts = [Table("status", "Upper limits", "No point has a finite limit.", keys, columns)]
    files, entries, resources = {}, [], list(resources)
    stems = file_names(part.name for part in parts)
    names = distinct((_name(part.title) for part in parts), " ")
    for stem, name, table in zip(stems, names, parts, strict=True):
        on_limits = table.name.startswith(("limits", "mass_limits", "contour"))
        data = _data_file(table, qualifiers + level * on_limits)
        if data is None:  # HEPData takes a table this large only as a resource
            resources.append(Resource(f"{stem}.csv", table.caption, csv_text(table).encode()))
            continue
        files[f"{stem}.yaml"] = data
        found = keywords | {
            "observables": "SIG" if table.name == "limits" and result.unit else None
        }
        entry = {
            "name": name,
            "description": _text(table.caption),
            "keywords": [{"name": key, "values": [x]} for key, x in found.items() if x],
            "data_file": f"{stem}.yaml",
        }
        if "location" in stated and table.name == "limits":
            entry["location"] = stated["location"][:_LONGEST_LOCATION]
        entries.append(entry)
    head: Json = {"comment": _text(f"{closed(stated.get('description', ''))} {comment}".strip())}
    if resources:
        head["additional_resources"] = [
            {"location": r.name, "description": _text(r.description)}
            | ({"type": r.kind} if r.kind else {})
            for r in resources
        ]
    files |= {resource.name: resource.content for resource in resources}
    return files | {"submission.yaml": _yaml(head, *entries)}


def upload(files: Mapping[str, bytes]) -> bytes:
    """Return a submission as the one archive that HEPData's site takes."""
    with ZipFile(stream := BytesIO(), "w") as archive:
        for name, content in files.items():
            member = ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, ZIP_DEFLATED)
    return stream.getvalue()


def _in_gev(label: str) -> float | None:
    try:
        return _shortened(in_gev(label))
    except InputError:  # a plot's label may be any text, such as "7 and 8 TeV"
        return None


def _complete_parts(table: Table) -> Iterator[Table]:
    """Yield tables without a gap, so that nothing stands in for an unknown or infinite number.

    Columns that have numbers in the same rows stay together.
    """
    by_rows: dict[tuple[int, ...], list[Column]] = {}
    for column in table.columns:
        if rows := tuple(i for i, cell in enumerate(column.cells) if numbers(cell)):
            by_rows.setdefault(rows, []).append(column)
    for position, (rows, columns) in enumerate(by_rows.items()):
        keys, kept = (
            [column._replace(cells=[column.cells[i] for i in rows]) for column in group]
            for group in (table.keys, columns)
        )
        omitted = sorted(set(range(len(table))).difference(rows))
        yield replace(
            table,
            title=f"{table.title}: {columns[0].heading}" if position else table.title,
            caption=table.caption + _omissions(table.keys, columns[0], omitted),
            keys=keys,
            columns=kept,
        )


def _omissions(keys: Sequence[Column], column: Column, rows: Sequence[int]) -> str:
    shown = [
        closed(", ".join(str(key_text(key.cells[i])) for key in keys))
        + (f" ({closed(status)})" if isinstance(status := column.cells[i], str) else "")
        for i in rows[:_OMITTED_SHOWN]
    ]
    left_out = listing(shown, len(rows), "; ")
    return f" Rows without a finite value are left out: {left_out}." * bool(rows)


def _data_file(table: Table, qualifiers: list[Json]) -> bytes | None:
    """Return a table's file, or None if that would be too large."""
    if len(table) * (len(table.keys) + len(table.columns)) * _LEAST_BYTES_PER_CELL > _LARGEST_FILE:
        return None
    content = _yaml(
        {
            "independent_variables": [
                {"header": _header(key), "values": [{"value": _key(cell)} for cell in key.cells]}
                for key in table.keys
            ],
            "dependent_variables": [
                {
                    "header": _header(column),
                    "qualifiers": [dict(qualifier) for qualifier in qualifiers],  # no YAML alias
                    "values": [_value(cell, column.error_label) for cell in column.cells],
                }
                for column in table.columns
            ],
        }
    )
    return content if len(content) <= _LARGEST_FILE else None


def _header(column: Column) -> Json:
    return {"name": closed(column.heading)} | (
        {"units": closed(column.unit)} if column.unit else {}
    )


def _key(cell: Cell) -> str | float:
    if isinstance(cell, str):  # HEPData would take a bin named 85-90 for a malformed range
        return f"({cell})" if _LIKE_A_RANGE.fullmatch(cell) else cell
    return float(f"{numbers(cell)[0]:.12g}")


def _value(cell: Cell, label: str) -> Json:
    if isinstance(cell, str):
        return {"value": cell}
    value, *errors = (x if x is None else _shortened(x) for x in numbers(cell))
    if not any(errors):
        return {"value": value}
    if len(errors) == 1:
        return {"value": value, "errors": [{"symerror": errors[0], "label": label}]}
    both = {"plus": errors[0] or 0, "minus": -(errors[1] or 0)}
    sides = zip(both, cell[1:] if isinstance(cell, tuple) else (), strict=True)
    if bounds := [side for side, error in sides if isinstance(error, AtLeast)]:
        label += f" ({' and '.join(bounds)}: more than this)"
    return {"value": value, "errors": [{"asymerror": both, "label": label}]}


def _shortened(number: float) -> float:
    """Keep every digit of a count, and enough of any other number to invert a covariance."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else float(f"{number:.8g}")


def _name(title: str) -> str:
    """Return a table's name. It is part of web addresses, so it holds no TeX or markup."""
    words = re.sub(r"[^\w:,+-]+", " ", as_text(title).replace("'", ""), flags=re.ASCII).split()
    return " ".join(words)[: _LONGEST_NAME - 6].strip()


def _text(label: str) -> str:
    """Return a description. HEPData reads these as HTML with TeX between dollar signs."""
    signs = str.maketrans({"<": r"\lt ", ">": r"\gt "})
    return escape(MATH.sub(lambda tex: tex[0].translate(signs), closed(label)), quote=False)


def _yaml(*documents: Json) -> bytes:
    text: str = yaml.dump_all(
        documents, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False, width=10**6
    )
    return text.encode()
