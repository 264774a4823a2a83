"""Finds the class or function that a `_target_` names."""

import pkgutil
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.project_code import class_files, reached_code


def locate(target: object) -> Any:
    try:
        return pkgutil.resolve_name(str(target))
    except (Exception, SystemExit) as error:  # Importing the user's module runs their code.
        raise InputError(
            f"Cannot load {target} ({type(error).__name__}: {error}). "
            "Name it as module.name, with the module installed or in the project's folder."
        ) from None


def own_sources(target: Any) -> list[Path]:
    """The user's files that a function or class can run."""
    return reached_code(class_files(target))
