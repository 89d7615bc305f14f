"""Import the libraries that only an extra installs."""

import importlib
from types import ModuleType

from hartm_spark.errors import InputError


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that one of this package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"this needs {module}", cure=f"install the {extra} extra: pip install 'hartm-spark[{extra}]'"
        ) from None
