"""The analyses that studies run by default: small callables in the style of published programs, not the programs.

Each takes an AnnData of counts, or of imputed values on their scale, and finds its seed in `uns["seed"]`, or uses 0.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
