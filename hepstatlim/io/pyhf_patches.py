"""JSON patches and pyhf's patch sets, which add a signal to a background-only workspace."""

from typing import Any

import jsonpatch
from jsonpointer import JsonPointerException

from hepstatlim.model.errors import InputError, nearest


def named_patch(patchset: Any, name: object) -> Any:
    """Return one patch of a patch set, chosen by its name or by its parameter values."""
    try:
        patches = {p["metadata"]["name"]: p for p in patchset["patches"]}
        wanted = list(name) if isinstance(name, tuple | list) else None
        for key, entry in patches.items():
            if key == name or (wanted and entry["metadata"].get("values") == wanted):
                return entry["patch"]
    except (KeyError, TypeError):
        raise InputError(
            "This is no patch set: it needs 'patches', each with 'metadata' and 'patch'. "
            "Give a single patch as patch, without patchset."
        ) from None
    problem = "Name the patch to apply." if name is None else f"There is no patch {name!r}."
    raise InputError(f"{problem} {nearest(name, map(str, patches))}")


def patched(workspace: Any, patch: Any) -> Any:
    """Return a workspace with a JSON patch applied. The one given is changed on the way."""
    if not isinstance(patch, list):
        raise InputError(
            "This is no JSON patch, which is a list of operations. "
            "Give a patch set as patchset, with a name from it as patch."
        )
    try:
        return jsonpatch.apply_patch(workspace, patch, in_place=True)
    except (jsonpatch.JsonPatchException, JsonPointerException, TypeError) as error:
        cause = str(error).split(" in {")[0][:200]
        raise InputError(
            f"The patch does not fit the workspace ({cause}). Use the workspace it was made for."
        ) from None
