"""Importing the packages that only an extra installs."""

import importlib
from typing import Any

from exactmdp.errors import ExactMDPError


def require(module: str, extra: str) -> Any:
    """The module, or an error that says how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ExactMDPError(
            f"this needs {module.partition('.')[0]}, which cannot be imported ({error}); "
            f'in a clone of exactmdp, run: pip install ".[{extra}]"'
        ) from error
