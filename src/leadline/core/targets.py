"""Finds the class or function that a `_target_` names."""

import pkgutil
from typing import Any

from leadline.core.errors import InputError


def locate(target: object) -> Any:
    try:
        return pkgutil.resolve_name(str(target))
    except (Exception, SystemExit) as error:  # Importing the user's module runs their code.
        raise InputError(
            f"Cannot load {target} ({type(error).__name__}: {error}). "
            "Name it as module.name, with the module installed or in the project's folder."
        ) from None
