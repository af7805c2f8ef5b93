"""The data and the samples of one point, with the variance of each bin, for ``limits.root``."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.io.units import conversion
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.model.yield_results import Stack
from hepstatlim.report.event_tables import unit_signal


class Events(NamedTuple):
    """One histogram of a channel."""

    name: str
    remark: str
    values: tuple[float, ...] | None
    """None while blind."""
    variances: ArrayLike


def events_in(result: LimitSet, at: int, channel: str) -> Iterator[Events]:
    """Yield the data, the signal and each background. The last two have their prefit errors."""
    yields = result.yields[at][channel]
    yield Events("data", "", yields.observed, yields.observed or 0.0)
    samples = [("signal", yields.signal), *yields.backgrounds.items()]
    model = result.models[at] if result.models else None
    errors = []
    with suppress(InputError):  # too many parameters, which must not cost the report
        errors = _errors(model, channel, result.unit) if isinstance(model, Model) else []
    remark = ", nominal" if errors else ", nominal, errors unknown"
    remarks = [f", for {unit_signal(result)}{remark}", *[remark] * len(yields.backgrounds)]
    for (name, values), text, own in zip(
        samples, remarks, errors or [0.0] * len(samples), strict=True
    ):
        yield Events(name, text, values, np.square(own))


def _errors(model: Model, name: str, unit: str | None) -> list[ArrayLike]:
    """Return those of the summed signal and of each background."""
    from hepstatlim.studies.diagnosis import Diagnosis  # loads numba
    from hepstatlim.studies.fitted_yields import fitted_yields

    (index,) = (i for i, channel in enumerate(model.channels) if channel.name == name)
    samples = model.channels[index].samples
    used = {model.poi}.union(*(sample.parameters for sample in samples))
    parameters = tuple(p for p in model.parameters if p.name in used)

    def prefit(samples: tuple[Sample, ...]) -> Stack:
        blind = Model((Channel(name, samples, None),), parameters, model.poi)  # so it is not fitted
        return fitted_yields(Diagnosis(blind, Options()), {}).channels[name].prefit

    # Beside constant backgrounds, the total has the error of the signal's correlated parts.
    signal_alone = tuple(
        sample if model.is_signal(sample) else Sample(sample.name, tuple(nominal.tolist()))
        for sample, nominal in zip(samples, model.sample_yields[index], strict=True)
    )
    signal = np.divide(prefit(signal_alone).total.errors, conversion(model.unit, unit))
    predicted = prefit(samples).samples
    return [signal, *(predicted[s.name].errors for s in samples if not model.is_signal(s))]
