"""From options to the method that they name. Each method's module loads on first use."""

from collections.abc import Sequence

from hepstatlim.methods.method import Method, systematics_of
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import ONE_SIDED, OWN_OPTIONS, TWO_SIDED, Options


def resolved(models: Sequence[Model], options: Options) -> Options:
    """Settle what the options leave open, alike for all the models, or refuse them by name."""
    if options.method in (ONE_SIDED if options.two_sided else TWO_SIDED):
        gives, call = (
            ("a limit", "upper_limit") if options.two_sided else ("an interval", "interval")
        )
        raise InputError(f"method={options.method!r} gives {gives}. Use {call}, or another method.")
    for name, owner in OWN_OPTIONS.items():
        if options.method != owner and getattr(options, name) != getattr(Options(), name):
            raise InputError(f"{name} belongs to method={owner!r}, not to {options.method_name!r}.")
    if not models:
        return options
    kind = _kind(models, options)
    try:
        return kind.resolved(models, options)
    except InputError:
        if not (options.calculator == "auto" and _unified_takes(models, options)):
            raise
    from hepstatlim.methods.unified import Unified

    return Unified.resolved(models, options)  # there is no exact sum


def method_for(model: Model, options: Options) -> Method:
    """Return a new method for options that are `resolved`."""
    return _kind([model], options)(options)


def _unified_takes(models: Sequence[Model], options: Options) -> bool:
    profiled = options.systematics in (None, "profile", "hybrid")
    return options.method == "feldman-cousins" and profiled and isinstance(models[0], Model)


def _kind(models: Sequence[Model], options: Options) -> type[Method]:
    if callable(options.method):
        from hepstatlim.methods.users import UsersMethod

        return UsersMethod
    if not isinstance(models[0], Model):
        from hepstatlim.methods.unbinned import CostMethod

        return CostMethod
    if options.calculator in ("asymptotic", "toys") and _unified_takes(models, options):
        from hepstatlim.methods.unified import Unified

        return Unified
    if options.method == "bayes":
        from hepstatlim.methods.bayes.method import Bayes

        return Bayes
    uncertain = next((model for model in models if model.nuisances), None)
    systematics = systematics_of(uncertain, options) if uncertain else None
    if systematics == "shift":
        from hepstatlim.methods.shift import Shifted

        return Shifted
    if options.method == "likelihood":
        from hepstatlim.methods.likelihood_interval import LikelihoodInterval

        return LikelihoodInterval
    if systematics == "profile-pdf":
        from hepstatlim.methods.profiled.pdf import ProfilePdf

        return ProfilePdf
    if options.method in ONE_SIDED and systematics != "projection":
        from hepstatlim.methods.one_sided import OneSided

        return OneSided
    if systematics in ("profile", "projection"):
        from hepstatlim.methods.profiled.construction import FullConstruction

        return FullConstruction
    from hepstatlim.methods.neyman.counting import CountingNeyman

    return CountingNeyman
