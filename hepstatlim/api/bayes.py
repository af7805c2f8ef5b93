"""Posteriors, their sensitivity to the prior, and the comparison of models."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from hepstatlim.api.limits import upper_limit
from hepstatlim.api.loading import Source
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.bayes.credible import ImproperError
from hepstatlim.methods.bayes.evidence import log_evidence
from hepstatlim.methods.bayes.method import Bayes
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.bayes.summary import summarised
from hepstatlim.model.bayes_results import ModelComparison, Posterior, PriorSensitivity
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import non_negative
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.results import UpperLimit

_USUAL_PRIORS = ("flat", "jeffreys", -0.5)


def posterior(model: Source, **options: Any) -> Posterior:
    """Return the posterior of the signal strength, with the nuisances marginalised.

    Parameters
    ----------
    model
        A `Counting`, a model from `load`, or anything that `load` opens.
    **options
        prior
            ``"flat"`` (default), ``"jeffreys"`` (1 / sqrt of the expected count), a power of the
            signal strength, or a function of it that returns a density.
        mu_max
            The end of the prior's range. By default it has none.
        calculator
            ``"auto"`` (default), ``"exact"`` for quadrature or ``"toys"`` for sampling.
        seed, precision, toys, workers, executor
            As for `upper_limit`, where the posterior is sampled.

    Examples
    --------
    >>> from hepstatlim import Counting
    >>> posterior(Counting(n=3))
    Posterior mean 4.0 ± 2.0 (prior flat)
    """
    model, method = _method(model, options)
    with method.running():
        return announced(summarised(method, model))


def prior_sensitivity(
    model: Source,
    priors: Iterable[Any] | Mapping[str, Any] = _USUAL_PRIORS,
    cl: float | None = None,
    **options: Any,
) -> PriorSensitivity:
    """Return the upper limit and the posterior under each of a class of priors.

    ``priors`` lists values of the option ``prior``, or maps names of your own to them. Those that
    leave the posterior improper are listed in the result's ``refused``.

    >>> from hepstatlim import Counting
    >>> prior_sensitivity(Counting(n=3, background=2))
    Limits from 4.687 to 5.983 at 95% CL over 3 priors
    """
    if "prior" in options or isinstance(priors, str) or not isinstance(priors, Iterable):
        raise InputError('List the priors to compare, as in priors=["flat", "jeffreys", -0.5].')
    options |= {} if cl is None else {"cl": cl}
    named = priors.items() if isinstance(priors, Mapping) else [(None, p) for p in priors]
    limits: dict[str, UpperLimit] = {}
    posteriors: dict[str, Posterior] = {}
    refused: dict[str, str] = {}
    for given, prior in named:
        chosen: dict[str, Any] = {"method": "bayes", "systematics": None, **options, "prior": prior}
        model, method = _method(model, chosen)
        name = Prior.of(model, method.options).name if given is None else str(given)
        if name in limits or name in refused:
            name += f" ({len(limits) + len(refused) + 1})"
        try:
            with method.running():
                posteriors[name] = summarised(method, model)
        except ImproperError as error:
            refused[name] = str(error)
        else:
            limits[name] = upper_limit(model, **chosen)
    if not limits:
        raise InputError(next(iter(refused.values()), "priors is empty. List at least one."))
    return PriorSensitivity(
        cl=method.options.cl, limits=limits, posteriors=posteriors, refused=refused
    )


def compare_models(
    models: Mapping[str, Source],
    probabilities: Mapping[str, float] | None = None,
    **options: Any,
) -> ModelComparison:
    """Return the evidence and the posterior probability of each of some models of the same data.

    Parameters
    ----------
    models
        The models by name. One without signal stands for background only.
    probabilities
        Their prior probabilities by name, equal by default. They need not add up to 1.
    **options
        Those of `posterior`. ``prior`` and ``mu_max`` may map names to each model's own. Every
        prior must be proper, or else a Bayes factor would hold an arbitrary constant.

    Examples
    --------
    >>> from hepstatlim import Counting
    >>> models = {"signal": Counting(8, 3), "none": Counting(8, 3, sensitivity=0)}
    >>> round(compare_models(models, mu_max=10).bayes_factor("signal", "none"), 2)
    11.07
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError('Give two or more models by name, as in {"signal": a, "background": b}.')
    own = ("prior", "mu_max")
    by_model = {key: options[key] for key in own if isinstance(options.get(key), Mapping)}
    for given in (probabilities or {}, *by_model.values()):
        for name in given.keys() - models.keys():
            raise InputError(f"No model is named {name!r}. {nearest(name, map(str, models))}")
    before = _normalised(models, probabilities)
    common = {key: given for key, given in options.items() if key not in by_model}
    ready = {
        name: _method(
            source,
            common | {key: given[name] for key, given in by_model.items() if name in given},
            needs_signal=False,
        )
        for name, source in models.items()
    }
    if len({tuple(model.counts) for model, _ in ready.values()}) > 1:
        raise InputError("The models hold different counts. Evidence compares them on the same.")
    found = {name: _evidence(name, *pair) for name, pair in ready.items()}
    with np.errstate(divide="ignore"):
        after = softmax(np.log([*before.values()]) + [value for value, _ in found.values()])
    sampled = [m.options.seed for _, m in ready.values() if m.options.calculator == "toys"]
    return ModelComparison(
        log_evidence={name: value for name, (value, _) in found.items()},
        mc_errors={name: noise for name, (_, noise) in found.items()},
        prior_probabilities=before,
        probabilities=dict(zip(models, after.tolist(), strict=True)),
        priors={
            name: Prior.of(model, method.options).name if model.has_signal else None
            for name, (model, method) in ready.items()
        },
        seed=sampled[0] if sampled else None,
    )


def _method(
    source: Source, given: Mapping[str, Any], *, needs_signal: bool = True
) -> tuple[Model, Bayes]:
    if given.get("method", "bayes") != "bayes":
        raise InputError(f"A posterior has no method={given['method']!r}. Leave that option out.")
    if given.get("shortest"):
        raise InputError("shortest belongs to an interval: use .interval(cl, shortest=True).")
    # An analysis file's treatment of systematics is meant for its own method.
    chosen = {"systematics": None, **given, "method": "bayes", "error": "none"}
    model, options = prepared(source, chosen, needs_signal=needs_signal)
    if not isinstance(model, Model):
        raise InputError("A posterior needs a counting or a binned model, not a cost function.")
    return model, Bayes(Bayes.resolved([model], options))


def _normalised(names: Iterable[str], given: Mapping[str, float] | None) -> dict[str, float]:
    sizes = {
        name: non_negative(1 if given is None else given.get(name), f"The probability of {name!r}")
        for name in names
    }
    if not (total := math.fsum(sizes.values())):
        raise InputError("Every prior probability is 0. Give some model a positive one.")
    return {name: size / total for name, size in sizes.items()}


def _evidence(name: str, model: Model, method: Bayes) -> tuple[float, float | None]:
    with method.running():
        belief = method.belief(model, method.options.cl) if model.has_signal else None
        found = log_evidence(model, method.calculator(model), belief)
    if isinstance(found, str):
        raise InputError(f"The evidence of {name!r}, and so a Bayes factor, is undefined: {found}.")
    return found
