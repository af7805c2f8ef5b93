"""Write any model as a pyhf workspace, and record what the format cannot hold."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hepstatlim.io.conversion import Conversion, Ledger
from hepstatlim.io.json_entries import Json
from hepstatlim.io.pyhf_per_bin import PerBinWriter
from hepstatlim.io.pyhf_scalars import ScalarWriter, with_bin_factors
from hepstatlim.io.pyhf_settings import Settings
from hepstatlim.model.binned import Model
from hepstatlim.model.modifiers import PerBin, parameters_in
from hepstatlim.model.parameters import Parameter


def write_workspace(model: Model) -> Conversion:
    """Return the workspace whose likelihood is nearest to the model's."""
    ledger = Ledger()
    parameters = {p.name: p for p in model.parameters}
    if model.poi in parameters:
        parameters[model.poi] = _bounded(parameters[model.poi], model, ledger)
    channels = with_bin_factors(model.channels, parameters, model.poi)
    uses = defaultdict(set)
    for m in (m for channel in channels for sample in channel.samples for m in sample.modifiers):
        for name in parameters_in(m):
            uses[name].add(type(m) is PerBin)
    for name in (n for n, kinds in uses.items() if len(kinds) > 1 and not parameters[n].fixed):
        ledger.lose("A parameter of both single bins and whole samples became two", name)
    settings = Settings((name for name, kinds in uses.items() if False in kinds), ledger)
    scalars = ScalarWriter(channels, parameters, model.poi, settings, ledger)
    per_bin = PerBinWriter(parameters, settings, ledger)
    written = []
    for channel in channels:
        more = per_bin.modifiers(channel)
        samples = [scalars.sample(sample, channel.name) for sample in channel.samples]
        for sample in samples:
            sample["modifiers"] += more[sample["name"]]
        written.append({"name": channel.name, "samples": samples})
    _note_the_rest(model, set(uses), ledger)
    config = {"poi": scalars.poi, "parameters": list(settings.entries.values())}
    return ledger.result(
        {
            "channels": written,
            "observations": list(_observations(model, ledger)),
            "measurements": [{"name": "measurement", "config": config}],
            "version": "1.0.0",
        }
    )


def _bounded(poi: Parameter, model: Model, ledger: Ledger) -> Parameter:
    """Close the range of the signal strength far beyond any limit, whatever its unit is."""
    signal = model.signal_yields
    if math.isfinite(poi.upper) or signal.max() <= 0:
        return poi
    events = model.background_yields + (0.0 if model.blind else model.counts)
    # At this strength the signal alone is ten times as much as the most sensitive bin holds.
    enough = 10 * float(np.min((events + 10)[signal > 0] / signal[signal > 0]))
    upper = max(10.0 ** math.ceil(math.log10(enough)), 10 * poi.lower)
    ledger.note(f"The signal strength ends at {upper:g}, as pyhf needs bounds", poi.name)
    start = poi.start if poi.fixed else max(min(poi.start, upper / 10), poi.lower)
    return poi._replace(start=start, upper=max(upper, start))


def _observations(model: Model, ledger: Ledger) -> Iterator[Json]:
    first = 0
    for channel in model.channels:
        expected = model.background_yields[first : (first := first + channel.size)]
        if channel.observed is None:
            ledger.lose("A blind channel has its nominal background as data", channel.name)
        yield {"name": channel.name, "data": list(channel.observed or expected.tolist())}


def _note_the_rest(model: Model, used: set[str], ledger: Ledger) -> None:
    for p in model.parameters:
        if p.name not in used:
            ledger.note("A parameter that changes no yield is left out", p.name)
        if p.error_on_error:
            ledger.note("The error on an error is left out", p.name)
        if p.rescales and not p.fixed:
            ledger.note("The error of a limit will move this constraint at fixed width", p.name)
        if p.nominal_at_mean:
            ledger.note("The prefit value is now the constraint's peak, one event lower", p.name)
    for option, value in model.defaults.items():
        ledger.note("An option of the model is left out", f"{option}={value!r}")
    for group in model.groups:
        ledger.note("A group of parameters is left out", group)
    if model.unit:
        ledger.note("The unit of the signal strength is left out", model.unit)
