"""What every public function does first and last: open the model, check options, warn."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from hepstatlim.api.loading import AnySource, Source, as_model
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError, StatisticsWarning, nearest
from hepstatlim.model.options import Options

Warned = TypeVar("Warned")


@overload
def prepared(
    source: Source, given: Mapping[str, Any], *, needs_signal: bool = True
) -> tuple[Model, Options]: ...
@overload
def prepared(
    source: AnySource, given: Mapping[str, Any], *, needs_signal: bool = True
) -> tuple[Model | CostModel, Options]: ...
def prepared(
    source: AnySource, given: Mapping[str, Any], *, needs_signal: bool = True
) -> tuple[Model | CostModel, Options]:
    """Return the model, blinded if asked, and its own options overridden by those given."""
    if isinstance(source, CostModel):
        if needs_signal and not source.has_signal:
            raise InputError(f"The cost does not depend on {source.poi!r} at its start.")
        return source, _cost_options(given)
    model = as_model(source)
    options = Options.parse({**model.defaults, **given})
    if given.get("control") and not options.blind:
        raise InputError("control names the channels that stay visible, so it needs blind=True.")
    whole, model = model, _edited(model, options)
    if needs_signal and not model.has_signal:
        if options.mask and whole.has_signal:
            raise InputError("The channels that mask leaves hold no signal. Mask fewer.")
        raise InputError(f"The model expects no signal. {_why_no_signal(model)}")
    if options.blind and (not model.blind or given.get("control")):
        model = model.blinded([name for name in options.control if name not in options.mask])
    return model, options


def _edited(model: Model, options: Options) -> Model:
    """Return the model masked, fixed and injected, each at most once, and say so in its record."""
    fix, inject = options.fix or (), options.inject
    held = (f"{name} = {fix[name]:g}" if isinstance(fix, Mapping) else name for name in fix)
    edits: dict[str, tuple[str, Callable[[Model], Model]]] = {
        "masked": (", ".join(options.mask), lambda model: model.masked(options.mask)),
        "fixed": (", ".join(held), lambda model: model.fixed(fix)),
        "injected": (
            "" if inject is None else f"mu = {inject:g}",
            lambda model: model.injected(inject or 0.0),
        ),
    }
    for name, (record, edit) in edits.items():
        if record and model.conventions.get(name) != record:
            model = edit(model)._changed(conventions={**model.conventions, name: record})
    return model


def _cost_options(given: Mapping[str, Any]) -> Options:
    options = Options.parse(given)
    if options.blind or options.control:
        raise InputError("A CostModel has no channels to blind. Leave blind and control out.")
    if options.fix or options.mask or options.inject is not None:
        raise InputError("fix, mask and inject are for binned models. CostModel takes fixed=.")
    if callable(options.method) and options.error != "none":
        raise InputError("Your own method gets no error on a CostModel. Give error=None.")
    return options


def _why_no_signal(model: Model) -> str:
    names = [p.name for p in model.parameters]
    if model.poi in names:
        return "Every signal yield is 0: check the sensitivity, or the cuts of an analysis file."
    free = [p.name for p in model.nuisances if p.constraint is None]
    return (
        f"Its poi {model.poi!r} multiplies no sample. A background-only workspace needs a patch. "
        f"If the name is wrong: {nearest(model.poi, free)}"
    )


def announced(result: Warned) -> Warned:
    """Raise a result's warnings at the caller of the public function."""
    for message in getattr(result, "warnings", ()):
        warnings.warn(message, StatisticsWarning, stacklevel=3)
    return result
