"""From options to the method that they name."""

from collections.abc import Sequence
from dataclasses import replace

from hepstatlim.methods.method import Method
from hepstatlim.methods.one_sided import OneSided
from hepstatlim.methods.selection import choose_calculator
from hepstatlim.methods.users import UsersMethod
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options


def resolved(models: Sequence[Model], options: Options, *, discovery: bool = False) -> Options:
    """Settle what the options leave open, in one way for all the models, or refuse them by name."""
    if callable(options.method):
        return options
    return replace(options, calculator=choose_calculator(models, options, discovery=discovery))


def method_for(options: Options) -> Method:
    """Return a new method for options that are `resolved`."""
    return UsersMethod(options) if callable(options.method) else OneSided(options)
