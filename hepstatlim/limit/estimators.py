"""Two estimates of a cross section: by subtracting the background, and by the likelihood."""

import math
from collections import defaultdict

from hepstatlim.limit.measurement import CrossSection
from hepstatlim.model.binned import COUNTS, Model
from hepstatlim.model.effects import total_and_shifts
from hepstatlim.model.errors import InputError
from hepstatlim.model.fit_results import Fit


def by_subtraction(model: Model) -> CrossSection:
    """Return (n - b) / A for the sum of the signal regions, with linear errors."""
    for p in (p for p in model.nuisances if p.constraint is None):
        raise InputError(
            f"{p.name!r} is a free parameter, so there is no number to subtract. "
            'Use method="likelihood".'
        )
    control = model.defaults.get("control", ())
    channels = [channel for channel in model.channels if channel.name not in control]
    samples = [sample for channel in channels for sample in channel.samples]
    sensitivity, in_signal = total_and_shifts(model, filter(model.is_signal, samples))
    background, in_background = total_and_shifts(
        model, (sample for sample in samples if not model.is_signal(sample))
    )
    if sensitivity <= 0:
        raise InputError('The signal regions sum to no signal. Use method="likelihood".')
    inputs = model.inputs()
    wanted = {f"count in {name}" for channel in channels for name in channel.bin_names}
    counts = {name: inputs[name].value for name in model.count_inputs if name in wanted}
    n = math.fsum(counts.values())
    # As for a limit: the expectation at a signal of 0 or more, and never less than one event.
    noise = math.sqrt(max(n, background, 1.0))
    value, statistical = (n - background) / sensitivity, noise / sensitivity
    shifts = {
        name: -(in_background.get(name, 0.0) + value * in_signal.get(name, 0.0)) / sensitivity
        for name in in_signal | in_background
    }
    systematic = math.hypot(*shifts.values())
    variances: dict[str, float] = defaultdict(float, {COUNTS: 1.0})
    for name, shift in shifts.items():
        variances[inputs[name].component] += (shift / statistical) ** 2
    for name, count in counts.items():
        shifts[name] = statistical * math.sqrt(count / n if n else 1 / len(counts))
    total = math.hypot(statistical, systematic)
    ranked = sorted(variances, key=lambda name: -variances[name])
    return CrossSection(
        value=value,
        total=(total, total),
        statistical=(statistical, statistical),
        systematic=(systematic, systematic),
        method="subtraction",
        unit=model.unit,
        components={name: statistical * math.sqrt(variances[name]) for name in ranked},
        shifts=shifts,
        counts=counts,
    )


def by_likelihood(model: Model) -> CrossSection:
    """Return the best fit. Its statistical error is that with the constrained parameters held."""
    best = _fitted(model)
    frozen = _fitted(model.fixed("constrained", at=best.values)) if model.nuisances else best
    (down, up), (counts_down, counts_up) = (map(abs, f.minos[model.poi]) for f in (best, frozen))
    return CrossSection(
        value=best.values[model.poi],
        total=(down, up),
        statistical=(min(counts_down, down), min(counts_up, up)),
        systematic=(_remainder(down, counts_down), _remainder(up, counts_up)),
        method="likelihood",
        unit=model.unit,
        warnings=best.warnings,
    )


def _fitted(model: Model) -> Fit:
    from hepstatlim.fit.kernels.compiling import running_kernels  # loads numba
    from hepstatlim.methods.fitting import fit_model

    with running_kernels():
        return fit_model(model, [model.poi], (0.0, math.inf), "newton")


def _remainder(total: float, part: float) -> float:
    return total * math.sqrt(1 - (part / total) ** 2) if part < total else 0.0
