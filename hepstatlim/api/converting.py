"""Write a model for pyhf."""

import json
from pathlib import Path

from hepstatlim.api.loading import FilePath, Source, as_model
from hepstatlim.io.conversion import Conversion
from hepstatlim.io.drafts import replacing
from hepstatlim.io.pyhf_writing import write_workspace
from hepstatlim.model.errors import InputError


def convert(model: Source, path: FilePath | None = None, *, exact: bool = False) -> Conversion:
    """Return a model as a pyhf workspace, with all that cannot be carried over.

    Parameters
    ----------
    model
        Any binned model, or a file that `load` opens.
    path
        A JSON file to write the workspace to.
    exact
        Refuse, and write nothing, unless pyhf would have the same likelihood.

    Examples
    --------
    >>> import hepstatlim as hsl
    >>> convert(hsl.Counting(n=3, background=hsl.Measured.sideband(16, 4)))
    pyhf workspace with the same likelihood
    """
    result = write_workspace(as_model(model))
    if exact and not result.exact:
        raise InputError(
            f"pyhf JSON cannot hold this model exactly. Leave exact out for a\n{result}"
        )
    if path is not None:
        target = Path(path)
        if target.suffix.lower() != ".json":
            raise InputError(f"The workspace is JSON. Give {target} a name that ends in .json.")
        try:
            text = json.dumps(result.workspace, indent=1, allow_nan=False)
            with replacing(target.resolve()) as draft:
                draft.write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Check the path.") from None
    return result
