"""The command that checks a model and its fit."""

import json as json_format
import sys
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from typing import Annotated, Any

from cyclopts import Parameter

import hepstatlim as hsl
from hepstatlim.cli.arguments import SEVERAL, DiagnosticOptions, File, Json, Labels
from hepstatlim.cli.output import Output, as_typed, check_folder
from hepstatlim.cli.source import Source

_DEFAULTS, _UNLABELLED = DiagnosticOptions(), Labels()


def diagnose(
    file: File = None,
    /,
    *,
    source: Source = Source(),
    output: Output = None,
    only: Annotated[list[str] | None, SEVERAL] = None,
    factors: Annotated[list[float] | None, SEVERAL] = None,
    scaling: Annotated[list[str] | None, SEVERAL] = None,
    options: DiagnosticOptions = _DEFAULTS,
    labels: Annotated[Labels, Parameter(name="*", group="Labels of the figures")] = _UNLABELLED,
    json: Json = False,
) -> None:
    """Check a model's fit: yields, pulls, impacts, goodness of fit and more.

    Parameters
    ----------
    output
        The folder for the figures and diagnostics.json. Without it, only the tables are printed.
        The figures take the labels of an analysis file, unless others are given.
    only
        Any of yields, goodness_of_fit, pulls, impacts, limit_impacts, correlations, breakdown,
        likelihood_scan, cls_curve, statistic_distributions and projection. Default: all.
    factors
        For the projection: the luminosities, over the model's own. Default: 1 2 5 10.
    scaling
        For the projection: constant (default), sqrt, none or a number, or each as NUISANCES=RULE.
    """
    from hepstatlim.api.sources import texts_in
    from hepstatlim.io.tex import literal
    from hepstatlim.plot.choices import changes_of
    from hepstatlim.plot.text import check_labels, point_label
    from hepstatlim.report.folder import write_files

    texts, samples = texts_in(file) if output else ({}, {})
    texts |= changes_of(asdict(labels))
    check_labels(texts, None)
    if output:
        check_folder(output)
    given: dict[str, Any] = options.given()
    given |= {"factors": factors} if factors else {}
    given |= {"scaling": dict(map(_rule, scaling))} if scaling else {}
    chosen = only and [name.replace("-", "_") for name in only]
    if (factors or scaling) and chosen and not any(fnmatchcase("projection", x) for x in chosen):
        raise hsl.InputError("--factors and --scaling are for the projection. Add it to --only.")
    results = hsl.diagnose(source.model(file), only=chosen, **given)
    point = literal(" ".join(source.patch or ())) if source.patchset else ""
    point = point if source.mass is None else point_label(texts, source.mass)
    results = {name: replace(result, point=point) for name, result in results.items()}
    if not results:
        raise hsl.InputError("None of these diagnostics applies to the model.")
    stored = {name: result.to_dict() for name, result in results.items()}
    document = json_format.dumps(stored, indent=1, allow_nan=False)
    if output:
        from hepstatlim.plot.diagnostics import figures
        from hepstatlim.plot.files import formats_of, rendered

        files: dict[str, bytes] = {}
        for name, ax in figures(results, texts, samples=samples):
            files |= rendered(ax, name, formats_of(texts))
        write_files(output, files | {"diagnostics.json": document.encode()}, owner="diagnostics")
    for name, result in results.items():
        for message in result.warnings:
            print(f"warning: {name}: {as_typed(message)}", file=sys.stderr)
    print(document if json else "\n\n".join(map(str, results.values())))
    if output and not json:
        print(f"\nThe figures and diagnostics.json are in {output}")


def _rule(word: str) -> tuple[str, str | float]:
    names, _, rule = word.rpartition("=")
    try:
        return names or "constrained", float(rule)
    except ValueError:
        return names or "constrained", rule
