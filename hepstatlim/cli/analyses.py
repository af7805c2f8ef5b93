"""The commands that come before a scan."""

import shlex
from pathlib import Path

import hepstatlim as hsl
from hepstatlim.cli.arguments import Json, show
from hepstatlim.cli.output import Output
from hepstatlim.cli.scans import Filling
from hepstatlim.io.drafts import replacing
from hepstatlim.model.errors import InputError

_ALL_MASSES = Filling()


def init(*files: str, output: Output = None) -> None:
    """Draft an analysis file from what some ROOT files hold.

    Parameters
    ----------
    files
        Ntuples or files of histograms: paths, patterns or URLs.
    output
        The file to write, which must not exist. Default: standard output.
    """
    if output and output.exists():
        raise InputError(f"{output} exists. Move it, or choose another name.")
    text = hsl.draft_analysis(files, folder=output.parent if output else ".")
    if output is None:
        print(text, end="")
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")
    print(f"Wrote {output}. Fill it in, and run: hepstatlim check {shlex.quote(str(output))}")


def check(file: Path, /, *, workers: int | None = None, json: Json = False) -> None:
    """Validate an analysis file and its inputs in seconds, before a long run.

    Parameters
    ----------
    file
        An analysis file.
    workers
        The number of cores to use. Default: all.
    """
    show(hsl.check_analysis(file, workers=workers), as_json=json)


def tables(
    file: Path,
    /,
    *,
    filling: Filling = _ALL_MASSES,
    blind: bool = False,
    workers: int | None = None,
    json: Json = False,
) -> None:
    """Print the cut flows, signal efficiencies and yields of an analysis file.

    Parameters
    ----------
    file
        An analysis file.
    blind
        Hide the data of the signal regions, even if the file does not.
    workers
        The number of cores to use. Default: all.
    """
    show(hsl.analysis_tables(file, blind=blind, workers=workers, **filling.given()), as_json=json)
