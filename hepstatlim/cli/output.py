"""The output folder of a command, and what it says of it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hepstatlim.model.errors import InputError
from hepstatlim.report.folder import check_writable

Output = Annotated[Path | None, Parameter(alias="-o")]

_PYTHON_OPTION = re.compile(
    r"(?<![\w(-])(method|calculator|systematics|statistic|asimov|error|ensemble|prior|minimizer"
    r"""|interpolation|unit)=(["'])([\w-]+)\2"""
)


def as_typed(message: str) -> str:
    """Return a message with its options as the command line takes them.

    >>> as_typed('Try calculator="toys".')
    'Try --calculator toys.'
    """
    return _PYTHON_OPTION.sub(r"--\1 \3", message)


def check_folder(output: Path) -> None:
    """Refuse an output folder that cannot be written, or that was meant for one figure's file."""
    if output.suffix.lower() in (".pdf", ".png", ".svg") and not output.is_dir():
        raise InputError(f"-o names a folder for several files, not a figure such as {output}.")
    check_writable(output)


@contextmanager
def despite_a_closed_pipe() -> Iterator[None]:
    """Go on to write the files when a reader such as ``head`` has seen enough."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Send the rest of standard output nowhere, so that the last flush cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(message: str, *, beside_json: bool) -> None:
    """Print a note after a result. Standard output stays strict JSON where that was asked for."""
    with despite_a_closed_pipe():
        print("\n" + message, file=sys.stderr if beside_json else sys.stdout)


def whereabouts(written: list[Path]) -> str:
    """Say where the main figure is, which is the first, and what lies beside it."""
    main = next(path for path in written if path.suffix == ".png")
    places = (path.relative_to(main.parent).parts for path in written if path != main)
    others = dict.fromkeys(parts[0] + "/" * (len(parts) > 1) for parts in places)
    return f"The plot is {main}\nBeside it: {', '.join(others)}"
