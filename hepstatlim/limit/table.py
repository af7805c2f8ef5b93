"""The table of a scan, with a row per mass, for a terminal and a notebook."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hepstatlim.limit.yields import Yields
from hepstatlim.model.formatting import aligned, html_lines, percent
from hepstatlim.model.hypothesis_results import Significance
from hepstatlim.model.options import BAND
from hepstatlim.model.results import Inference, Result, UpperLimit

Columns = dict[str, list[str]]
"""The cells below each heading."""

_BACKGROUNDS_SHOWN = 12
_SIGMAS = ("-2 sigma", "-1 sigma", "expected", "+1 sigma", "+2 sigma")


class MassTable(Result):
    """A result that shows a row for each mass beside its conclusion."""

    labels: Mapping[str, str]

    @property
    def mass_unit(self) -> str:
        """The unit of the masses."""
        return self.labels.get("mass_unit", "GeV")

    @property
    def injected(self) -> str:
        """The signal whose prediction stands in for the data, as "mu = 2". Empty for real data."""
        raise NotImplementedError

    def columns(self) -> Columns:
        """Return the table."""
        raise NotImplementedError

    def _if_injected(self, headline: str) -> str:
        return f"Injected ({self.injected}): {headline}" if self.injected else headline

    def __str__(self) -> str:
        """Return the table above the conclusion and the assumptions."""
        return "\n".join([*aligned(self._lines()), "", super().__str__()])

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<table>{html_lines(self._lines())}</table>"

    def _lines(self) -> list[Sequence[str]]:
        columns = self.columns()
        return [list(columns), *zip(*columns.values(), strict=True)]


def event_columns(points: Sequence[Mapping[str, Yields]]) -> Columns:
    """Return the observed events and the background, summed over all bins."""
    backgrounds = [sum(_by_sample(point).values()) for point in points]
    return _column("events", map(_observed, points), "g") | _column(
        "background", backgrounds, ".5g"
    )


def limit_columns(limits: Sequence[UpperLimit], theory: Sequence[float | None] | None) -> Columns:
    """Return the limit, its error, its ratio to the theory and the expected band."""
    unit, quantiles = limits[0].unit, limits[0].quantiles
    values = [x.status if x.value is None else _cell(x.value, "#.4g") for x in limits]
    columns = {f"limit [{unit}]" if unit else "limit": values}
    columns |= _column("error", (x.error for x in limits), "#.3g")
    columns |= toy_columns(limits)
    if theory:
        pairs = zip(limits, theory, strict=True)
        columns |= _column(
            "limit/theory", (x.value / t if x.value and t else None for x, t in pairs)
        )
    headings = _SIGMAS if quantiles == BAND else [f"exp. {percent(q)}" for q in quantiles]
    for i, heading in enumerate(headings):
        columns |= _column(heading, (x.expected[i] if x.expected else None for x in limits))
    medians = (x.expected_mc_error[2] if x.expected_mc_error else None for x in limits)
    return columns | _column("mc_error of expected", medians, "#.2g")


def p_value_columns(local: Sequence[Significance]) -> Columns:
    """Return the local p-value and Z."""
    p, z = _column("local p", (x.p for x in local), "#.3g"), (x.z for x in local)
    return p | _column("local Z", z, ".2f") | toy_columns(local)


def toy_columns(results: Sequence[Inference]) -> Columns:
    """Return the noise of each result, its asymptotic value and its toys, if it has any."""
    return (
        _column("mc_error", (x.mc_error for x in results), "#.2g")
        | _column("asymptotic", (x.asymptotic for x in results))
        | _column("toys", (x.toys for x in results), "d")
        | _column("failed", (x.failed or None for x in results), "d")
    )


def assumption_rows(results: Sequence[Inference]) -> dict[str, str]:
    """Return each distinct assumption once, less what `toy_columns` shows."""
    assumed: dict[str, dict[str, None]] = {}
    for result in results:
        common = replace(result, mc_error=None, expected_mc_error=None, toys=None, asymptotic=None)
        for label, text in Inference.rows(common).items():
            assumed.setdefault(label, {})[text] = None
    return {label: "; ".join(texts) for label, texts in assumed.items()}


def backgrounds_row(points: Sequence[Mapping[str, Yields]]) -> dict[str, str]:
    """List the largest backgrounds, if they are several and the same at every mass."""
    totals = [_by_sample(point) for point in points]
    if not totals or len(totals[0]) < 2 or any(total != totals[0] for total in totals):
        return {}
    largest = sorted(totals[0].items(), key=lambda item: -item[1])
    shown = [f"{name} {events:.4g}" for name, events in largest[:_BACKGROUNDS_SHOWN]]
    return {"backgrounds": ", ".join(shown) + (", ..." if len(largest) > len(shown) else "")}


def _column(heading: str, numbers: Iterable[float | None], form: str = "#.4g") -> Columns:
    """Return a column, or none if it would be empty."""
    cells = [_cell(number, form) for number in numbers]
    return {heading: cells} if set(cells) - {"-"} else {}


def _cell(number: float | None, form: str) -> str:
    return "-" if number is None else format(number, form).rstrip(".")


def _observed(point: Mapping[str, Yields]) -> float | None:
    counts = [yields.observed for yields in point.values()]
    return None if None in counts else math.fsum(n for bins in counts for n in bins or ())


def _by_sample(point: Mapping[str, Yields]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for yields in point.values():
        for name, bins in yields.backgrounds.items():
            totals[name] = totals.get(name, 0.0) + math.fsum(bins)
    return totals
