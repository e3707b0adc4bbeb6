"""Warnings that point at the user's line, however deep they arise."""

import inspect
import traceback
import warnings


def warn(message: str) -> None:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())]
    outermost = max(level for level, module in enumerate(modules, 1) if module.split(".")[0] == __package__)
    warnings.warn(message, stacklevel=outermost + 1)
