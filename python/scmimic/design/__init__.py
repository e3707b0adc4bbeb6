"""Plan experiments: simulate each design many times, analyse it, and score the analysis against the truth."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
