"""Dependencies that a plain install leaves out."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {module}, which comes with the extra "{extra}" of scmimic: pip install "scmimic[{extra}]"'
        ) from error
