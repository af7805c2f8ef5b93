"""The likelihoods behind the limits as pyhf JSON, for others to reuse."""

import gzip
import json
import tarfile
from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any, NamedTuple

from hepstatlim.io.pyhf_writing import write_workspace
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.model.binned import Model
from hepstatlim.report.labels import as_text
from hepstatlim.report.limit_tables import place_label
from hepstatlim.report.naming import file_names

WORKSPACE = "workspace.json"


class Resource(NamedTuple):
    """A file that goes with a HEPData submission."""

    name: str
    description: str
    """A label."""
    content: bytes
    kind: str | None = None


def workspace_resources(result: LimitSet, at: int) -> list[Resource]:
    """Return the workspace of one point, and an archive of the patches that give the others."""
    if not result.models or not isinstance(model := result.models[at], Model):
        return []
    base = write_workspace(model)
    lost, files, lines = dict(base.lost), {WORKSPACE: _json(base.workspace)}, []
    places = zip(*result.places.values(), strict=True)
    stems = file_names("patch " + " ".join(map(_spelled, place)) for place in places)
    for point, (stem, other) in enumerate(zip(stems, result.models, strict=True)):
        conversion = base if point == at else write_workspace(other)
        lost |= conversion.lost
        files[f"{stem}.json"] = _json(list(_patch(base.workspace, conversion.workspace)))
        lines.append(f"{stem}.json: {as_text(place_label(result, point))}")
    remarks = f" Its parameter of interest is the cross section in {model.unit}." * bool(model.unit)
    if result.injected:
        remarks += f" Its data are not real: they have {result.injected} injected."
    if lost:
        remarks += f" It differs from the likelihood behind the limits. {'. '.join(lost)}."
    described = (
        f"The likelihood for {place_label(result, at)}, as HistFactory JSON for pyhf.{remarks}"
    )
    resources = [Resource(WORKSPACE, described, files[WORKSPACE], "HistFactory")]
    if len(stems) > 1:
        usage = "Each JSON patch turns it into that of one point:\n\n"
        # pyhf's own -p reaches the channels alone, and a patch may change the measurement too.
        usage += f"    jsonpatch {WORKSPACE} {stems[0]}.json > point.json\n"
        usage += "    pyhf cls point.json\n"
        readme = "\n".join([f"{WORKSPACE}: {as_text(described)}\n", usage, *lines, ""])
        archive = _archive({"README.txt": readme.encode(), **files})
        described = f"The likelihoods of all {len(stems)} points: {WORKSPACE} and a patch for each."
        resources.append(Resource("workspaces.tar.gz", described, archive, "HistFactory"))
    return resources


def _patch(old: Any, new: Any, path: str = "") -> Iterator[dict[str, Any]]:
    """Yield a JSON patch that pairs the entries of lists by name. By position it would be long."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from _patch(old[key], new[key], f"{path}/{key}")
    elif (before := _by_name(old)) and (after := _by_name(new)):
        for i, (name, entry) in reversed(list(enumerate(before.items()))):
            if name in after:
                yield from _patch(entry, after[name], f"{path}/{i}")
            else:
                yield {"op": "remove", "path": f"{path}/{i}"}
        added = (entry for name, entry in after.items() if name not in before)
        yield from ({"op": "add", "path": f"{path}/-", "value": entry} for entry in added)
    else:
        yield {"op": "replace", "path": path, "value": new}


def _by_name(entries: Any) -> dict[tuple[str, str | None], Any]:
    """Return the entries of a list by name and type, or none unless those tell them apart."""
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        return {}
    named = {(entry["name"], entry.get("type")): entry for entry in entries}
    return named if len(named) == len(entries) else {}


def _spelled(mass: float) -> str:
    return f"{mass:.12g}".replace(".", "p").replace("-", "m")


def _json(content: object) -> bytes:
    return json.dumps(content, allow_nan=False).encode()


def _archive(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(stream := BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, BytesIO(content))
    return gzip.compress(stream.getvalue(), compresslevel=6, mtime=0)
