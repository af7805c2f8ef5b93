"""The commands that judge methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hepstatlim as hsl
from hepstatlim.cli.arguments import SEVERAL, ComparisonOptions, CoverageOptions, File, Json, show
from hepstatlim.cli.source import Source
from hepstatlim.model.errors import InputError
from hepstatlim.report.folder import check_writable, write_file

if TYPE_CHECKING:
    from hepstatlim.model.binned import Model
    from hepstatlim.model.results import Result

Plot = Annotated[Path | None, Parameter(help="Draw the result into this .png, .pdf or .svg file.")]
TwoSided = Annotated[bool | None, Parameter(negative="--one-sided")]

_FORMATS = (".png", ".pdf", ".svg")
_POINTS, _MOST_POINTS = 201, 100_000
_REACH = 6.0  # standard deviations from no signal


def coverage(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    truths: Annotated[list[str] | None, SEVERAL] = None,
    two_sided: TwoSided = None,
    options: CoverageOptions = CoverageOptions(),
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Compute how often a method's interval holds the true value, and its mean width.

    Parameters
    ----------
    truths
        True signal strengths, as numbers or as ranges FIRST:LAST:POINTS such as 0:20:201.
        Default: from 0 to a signal of about six standard deviations.
    two_sided
        Whether to study intervals or upper limits. Default: intervals, if the method gives them.
    """
    _check_plot(plot)
    model = source.model(file, needs_data=False)
    values = [mu for word in truths for mu in _truths(word)] if truths else _default_truths(model)
    result = hsl.coverage(model, values, two_sided=two_sided, **options.given())
    show(result, as_json=json)
    _draw("coverage", result, plot)


def compare(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    methods: Annotated[list[str] | None, SEVERAL] = None,
    two_sided: TwoSided = None,
    options: ComparisonOptions = ComparisonOptions(),
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Print the limits or intervals of several methods side by side, with their differences.

    Parameters
    ----------
    methods
        Names, each perhaps with its systematics or prior: cls classical:shift bayes:jeffreys.
        Default: all.
    two_sided
        Whether to compare intervals or upper limits. Default: limits, if the methods give them.
    """
    _check_plot(plot)
    result = hsl.compare_methods(
        source.model(file), methods=methods, two_sided=two_sided, **options.given()
    )
    show(result, as_json=json)
    _draw("comparison", result, plot)


def _truths(word: str) -> list[float]:
    import numpy as np

    try:
        if ":" not in word:
            return [float(word)]
        first, last, *rest = word.split(":")
        (points,) = map(int, rest or [str(_POINTS)])
        if 2 <= points <= _MOST_POINTS and np.isfinite([float(first), float(last)]).all():
            return np.linspace(float(first), float(last), points).tolist()
    except ValueError:
        pass
    raise InputError(
        f"--truths: cannot read {word!r}. Write a number, or a range as 0:20:201 with 2 to "
        f"{_MOST_POINTS} points."
    )


def _default_truths(model: "Model") -> list[float]:
    from hepstatlim.methods.reach import strength_for

    if not model.has_signal:
        return [0.0]  # `coverage` refuses such a model, and says why
    last = f"{strength_for(model, _REACH):.1g}"
    # Only one count shares its outcomes between true values, so that more of them cost nothing.
    return _truths(f"0:{last}:{_POINTS if len(model.bin_names) == 1 else 11}")


def _check_plot(path: Path | None) -> None:
    if path is None:
        return
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(
            f"--plot needs a file name that ends in {', '.join(_FORMATS)}, not {path}."
        )
    check_writable(path.parent)


def _draw(function: str, result: "Result", path: Path | None) -> None:
    if path is None:
        return
    from hepstatlim.plot.figure import offscreen
    from hepstatlim.plot.files import rendered

    with offscreen():
        (content,) = rendered(getattr(hsl.plot, function)(result), "", [path.suffix[1:]]).values()
    write_file(path, content)
