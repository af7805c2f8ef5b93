"""What a report holds, and in which order."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from hepstatlim.io.tex import literal, mass_symbol
from hepstatlim.io.units import luminosity_label, natural_energy
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.result import Scan
from hepstatlim.model.diagnostic import Diagnostic
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.model.yield_results import FittedYields
from hepstatlim.report import event_tables, limit_tables
from hepstatlim.report.fit_tables import channel_tables, diagnostic_table
from hepstatlim.report.injection import marked
from hepstatlim.report.labels import closed
from hepstatlim.report.method import Paragraph, method_paragraph
from hepstatlim.report.page import Figure, Page, Section
from hepstatlim.report.table import Table

_COMPONENTS_SHOWN = 5
_LONGEST_UNFOLDED = 40
_AS_USUAL = ("data", "observed")
_CURVES = ("likelihood_scan", "cls_curve", "statistic_distributions")


@dataclass(frozen=True, kw_only=True)
class Outline:
    """A result with its diagnostics and their figures, from which each file is made."""

    result: Scan | Grid
    at: int
    """The point of the diagnostics, the yields and the workspace."""
    reason: str
    """Why it is that one."""
    figures: Sequence[Figure] = ()
    diagnostics: Mapping[str, Diagnostic] = field(default_factory=dict)
    diagnostic_figures: Mapping[str, Sequence[Figure]] = field(default_factory=dict)
    missing: Sequence[str] = ()
    """Why diagnostics are absent."""

    @cached_property
    def paragraph(self) -> Paragraph:
        """The statement of the method."""
        return method_paragraph(self.result, self.at)

    @cached_property
    def archived(self) -> list[Table]:
        """The tables for HEPData, with every number."""
        result = self.result
        tables = [
            limit_tables.limits_table(result, with_theory=False),
            *(
                limit_tables.contour_tables(result)
                if isinstance(result, Grid)
                else self._mass_limits
            ),
            limit_tables.components_table(result),
            limit_tables.covariance_table(result),
            limit_tables.theory_table(result),
            *self._of_analysis,
        ]
        if result.yields:
            tables.append(event_tables.yields_table(result, range(len(result.yields))))
            tables.append(event_tables.signal_by_bin(result))
        tables += [table for name, table in self.fitted.items() if name == "yields"]
        return self._filled(tables)

    @cached_property
    def fitted(self) -> dict[str, Table]:
        """Each diagnostic's own table."""
        return {
            name: diagnostic_table(name, x, self._place, self._samples)
            for name, x in self.diagnostics.items()
        }

    @cached_property
    def page(self) -> Page:
        """The report as it is read."""
        sections = [
            self._limits(),
            self._method(),
            self._events(),
            self._diagnostics(),
            self._inputs(),
        ]
        if warnings := self.result.warnings:
            sections.insert(0, Section(anchor="warnings", title="Warnings", warnings=warnings))
        filled = [section for section in sections if section.anchor != "events" or section.tables]
        return Page(*_masthead(self.result), filled)

    @property
    def shown(self) -> list[Table]:
        """The tables of the page."""
        sections = (part for section in self.page.sections for part in (section, *section.parts))
        return [table for section in sections for table in section.tables]

    @property
    def _place(self) -> str:
        return limit_tables.place_label(self.result, self.at)

    @property
    def _samples(self) -> Mapping[str, str]:
        return self.result.analysis.sample_labels if self.result.analysis else {}

    @property
    def _mass_limits(self) -> list[Table]:
        return (
            [limit_tables.mass_limits_table(self.result)] if isinstance(self.result, Scan) else []
        )

    @cached_property
    def _of_analysis(self) -> list[Table]:
        return list(event_tables.analysis_tables(self.result))

    def _filled(self, tables: Sequence[Table]) -> list[Table]:
        return [marked(t, self.result.injected) for t in tables if t.columns and len(t)]

    def _limits(self) -> Section:
        tables = [
            *self._mass_limits,
            limit_tables.limits_table(self.result),
            limit_tables.components_table(self.result, _COMPONENTS_SHOWN),
            limit_tables.correlation_table(self.result),
        ]
        return Section(
            anchor="limits",
            title="Limits",
            figures=self.figures,
            tables=self._filled(tables),
            folded=_folded(tables) - {"limits"},
        )

    def _method(self) -> Section:
        notes = self.result.analysis.notes if self.result.analysis else ()
        assumed = Section(
            anchor="assumptions",
            title="Assumptions and details",
            facts={"level": percent(self.result.cl), **self.result.rows()},
            notes=notes,
        )
        return Section(anchor="method", title="Method", paragraph=self.paragraph, parts=[assumed])

    def _events(self) -> Section:
        tables = list(self._of_analysis)
        if self.result.yields:
            tables.append(event_tables.yields_table(self.result, [self.at]))
            tables.append(event_tables.signal_by_channel(self.result))
        return Section(
            anchor="events", title="Events", tables=self._filled(tables), folded=_folded(tables)
        )

    def _diagnostics(self) -> Section:
        parts: list[Section] = []
        for name, found in self.diagnostics.items():
            tables = [self.fitted[name]]
            rows = {key: text for key, text in found.rows().items() if key != "conventions"}
            if isinstance(found, FittedYields):
                tables, rows = (
                    list(channel_tables(found, self._place, self._samples)),
                    {"data": found.data},
                )
            parts.append(
                Section(
                    anchor=f"diagnostic-{name}",
                    title=found.title if isinstance(found, FittedYields) else tables[0].title,
                    lead=literal(found.headline()),
                    warnings=[text for text in found.warnings if text not in self.result.warnings],
                    figures=self.diagnostic_figures.get(name, ()),
                    facts={key: text for key, text in rows.items() if (key, text) != _AS_USUAL},
                    tables=self._filled(tables),
                    folded=() if isinstance(found, FittedYields) else _folded(tables),
                )
            )
        lead = f"These are for {self._place}, {self.reason}." * bool(parts)
        for unit in {found.unit for found in self.diagnostics.values()} - {None, self.result.unit}:
            lead += f" Their cross sections are in {unit}, as the models have them."
        return Section(
            anchor="diagnostics", title="Diagnostics", lead=lead, warnings=self.missing, parts=parts
        )

    def _inputs(self) -> Section:
        files = self.result.checksums
        lead = "" if files else "The models were given in Python, so no file has a checksum."
        parts = [
            Section(anchor="checksums", title="Files and their checksums", lead=lead, facts=files),
            Section(anchor="versions", title="Software", facts=self.result.versions),
        ]
        return Section(anchor="inputs", title="Inputs", parts=parts)


def _masthead(result: Scan | Grid) -> tuple[str, list[str], str]:
    """Return the title, the conditions and the headline, as labels."""
    keys = ("experiment", "status", "luminosity", "energy", "mass_label")
    experiment, status, luminosity, energy, mass = (closed(result.labels.get(k, "")) for k in keys)
    owner = f"{experiment} {status}".strip()
    with suppress(InputError):  # a label may be any text
        energy = natural_energy(energy)
    move = r"(?:[\d.]+|\(>[\d.]+\))(?![\de.])"
    headline = re.sub(rf" (\+{move}) (-{move})", r"$^{\1}_{\2}$", literal(result.headline()))
    return (
        f"{owner}: upper limits" if owner else "Upper limits",
        list(filter(None, (luminosity_label(luminosity), energy))),
        re.sub(r"\bm(?= [<>=] )", lambda _: mass_symbol(mass), headline),
    )


def _folded(tables: Sequence[Table]) -> set[str]:
    return {t.name for t in tables if t.name in _CURVES or len(t) > _LONGEST_UNFOLDED}
