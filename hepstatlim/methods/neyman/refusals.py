"""The models and options that the construction over counts cannot serve."""

from hepstatlim.methods.bins import obstacle_to_bins
from hepstatlim.methods.neyman.several_bins import MOST_OUTCOMES, TOO_MANY, SeveralBins
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

CONTINUOUS = ("central", "root-n")
_LARGEST_COUNT = 1e10


def check_construction(model: Model, options: Options) -> None:
    """Refuse by name what has no sum over counts."""
    method = f"method={options.method_name!r}"
    if options.calculator not in ("auto", "exact"):
        raise InputError(
            f"{method} sums over the counts, so it has no calculator={options.calculator!r}. "
            'Leave that out, or use method="likelihood" for the asymptotic interval.'
        )
    if obstacle := obstacle_to_bins(model):
        raise InputError(f'{method} has no exact sum: {obstacle}. Use method="likelihood".')
    if free := [p.name for p in model.nuisances if p.constraint is None]:
        raise InputError(
            f"{method} cannot sum over the free parameter {free[0]!r}. Constrain or fix it, or use "
            'method="likelihood".'
        )
    counts = [count for channel in model.channels for count in channel.observed or ()]
    if options.method not in CONTINUOUS and any(count % 1 for count in counts):
        raise InputError(
            f'{method} needs whole counts. For others use method="central" or "likelihood".'
        )
    if max(*counts, *model.background_yields.tolist(), 0) > _LARGEST_COUNT:
        raise InputError(f'{method} takes up to 1e10 events. For more use method="likelihood".')
    if min(model.signal_yields.tolist()) < 0:
        raise InputError(f'{method} needs a signal of 0 or more in each bin. Use "likelihood".')
    if model.signal_yields.size == 1:
        return
    if options.method != "feldman-cousins" or options.systematics == "profile-pdf":
        raise InputError(
            f"{method} orders a single count, and the model has {model.signal_yields.size} bins. "
            'Merge them (Counting.merged), or use method="feldman-cousins" or "likelihood".'
        )
    if SeveralBins.outcomes(model, options.cl) > MOST_OUTCOMES[options.calculator]:
        raise InputError(TOO_MANY)
