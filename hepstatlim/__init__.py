"""Confidence limits for particle physics, each with its error."""

from importlib import import_module

import lazy_loader

# The public names are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

# The first import of the subpackage `fit` binds that name here, which would hide the function.
import_module("hepstatlim.fit")
del globals()["fit"]
