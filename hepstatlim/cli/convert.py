"""The command that writes a model for pyhf."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hepstatlim as hsl
from hepstatlim.cli.arguments import File, Json, show
from hepstatlim.cli.source import Source
from hepstatlim.model.errors import InputError


def convert(
    file: File = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    source: Source = Source(),
    exact: bool = False,
    json: Json = False,
) -> None:
    """Write a model as pyhf JSON, and say what cannot be carried over.

    Parameters
    ----------
    output
        The JSON file to write.
    exact
        Fail, and write nothing, unless pyhf would have the same likelihood.
    """
    inputs = (file, source.patchset, *map(Path, source.patch or ()))
    if any(path and path.resolve() == output.resolve() for path in inputs):
        raise InputError(
            f"{output} is an input, and would be overwritten. Choose another --output."
        )
    show(hsl.convert(source.model(file), output, exact=exact), as_json=json)
