"""The commands on one model."""

from typing import Annotated

from cyclopts import Parameter

import hepstatlim as hsl
from hepstatlim.cli.arguments import (
    SEVERAL,
    File,
    FitOptions,
    IntervalOptions,
    Json,
    LimitOptions,
    TestOptions,
    show,
)
from hepstatlim.cli.source import Source


def limit(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    options: LimitOptions = LimitOptions(),
    json: Json = False,
) -> None:
    """Set an upper limit, with its error and the expected band."""
    show(hsl.upper_limit(source.model(file), **options.given()), as_json=json)


def interval(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    options: IntervalOptions = IntervalOptions(),
    json: Json = False,
) -> None:
    """Set a two-sided interval, with the error of each end."""
    show(hsl.interval(source.model(file), **options.given()), as_json=json)


def test(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    mu: float = 1.0,
    options: TestOptions = TestOptions(),
    json: Json = False,
) -> None:
    """Compute CLs for one signal strength.

    Parameters
    ----------
    mu
        The signal strength to test. Default: 1.
    """
    show(hsl.hypotest(source.model(file), mu, **options.given()), as_json=json)


def significance(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    options: TestOptions = TestOptions(),
    json: Json = False,
) -> None:
    """Compute the significance of an excess."""
    show(hsl.significance(source.model(file), **options.given()), as_json=json)


def fit(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    minos: Annotated[list[str] | None, SEVERAL] = None,
    poi_bounds: Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)] = None,
    options: FitOptions = FitOptions(),
    json: Json = False,
) -> None:
    """Fit the signal strength and the nuisance parameters.

    Parameters
    ----------
    minos
        The parameters that get MINOS errors, or all, or none. Default: the signal strength.
    poi_bounds
        The lowest and highest signal strength. Either may be infinite, as -inf or inf.
    """
    chosen = True if minos == ["all"] else False if minos == ["none"] else minos
    show(
        hsl.fit(source.model(file), minos=chosen, poi_bounds=poi_bounds, **options.given()),
        as_json=json,
    )
