"""Figures of finished results, in mplhep."""

import lazy_loader

# The public names are listed in __init__.pyi. Matplotlib loads with the first of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
