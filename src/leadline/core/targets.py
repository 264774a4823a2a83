"""Finds the class or function that a `_target_` names."""

import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError

_NOT_THE_USERS = {"leadline", "pydantic", *sys.stdlib_module_names}


def locate(target: object) -> Any:
    try:
        return pkgutil.resolve_name(str(target))
    except (Exception, SystemExit) as error:  # Importing the user's module runs their code.
        raise InputError(
            f"Cannot load {target} ({type(error).__name__}: {error}). "
            "Name it as module.name, with the module installed or in the project's folder."
        ) from None


def own_sources(target: Any) -> list[Path]:
    """The files in which the user wrote a function, or a class and its bases. Leadline's are left out."""
    modules = (inspect.getmodule(each) for each in getattr(target, "__mro__", [target]))
    own = [each for each in modules if each and each.__name__.split(".")[0] not in _NOT_THE_USERS]
    return list(dict.fromkeys(Path(file) for each in own if (file := getattr(each, "__file__", None))))
