"""A team's own Python environment, as the sandbox shows it."""

import re
from pathlib import Path

from leadline.core.conditions import Python
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json

PACKAGES = "lib/*/*-packages"


def own_python(path: Path, label: str) -> Python:
    """`path` is the environment's folder, or its interpreter.

    Raises:
        InputError: It is no environment, or holds Leadline.
    """
    folder = (path.parent.parent if path.is_file() else path).resolve()
    if not (folder / "bin" / "python").is_file():
        raise InputError(
            f"The study's python, {path}, has no bin/python. Make it with `python -m venv {path}`."
        )
    packages = installed_packages(folder)
    if any(each.startswith("leadline==") for each in packages) or any(folder.glob(f"{PACKAGES}/leadline")):
        raise InputError(
            f"The study's python, {path}, holds Leadline, and so its gold. Make an environment without it."
        )
    return Python(
        folder, label or hash_json(packages)[:12], packages, tuple(installations(folder / "bin" / "python"))
    )


def installed_packages(folder: Path) -> tuple[str, ...]:
    names = (
        re.sub(r"(-py[\d.]+)?\.\w+-info$", "", each.name) for each in folder.glob(f"{PACKAGES}/*.*-info")
    )
    return tuple(sorted({"==".join(name.lower().rsplit("-", 1)) for name in names}))


def installations(interpreter: Path) -> list[Path]:
    """Its own folder, and any that it links to: a virtual environment's installation lies elsewhere."""
    links = [interpreter]
    while links[-1].is_symlink():
        links.append(links[-1].parent.resolve() / links[-1].readlink())
    return sorted({link.parent.parent for link in links} - {Path("/"), Path("/usr")})
