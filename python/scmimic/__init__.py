"""Learn a transparent model from single-cell counts, and simulate realistic cells from it."""

import lazy_loader

# The names are those of __init__.pyi. Loading them on first use keeps the command line quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
