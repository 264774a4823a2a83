"""The files of a new project. The repository runs on the same ones, and the wheel holds a copy."""

from pathlib import Path


def template_path(relative: str = "") -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "_template"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / relative


def is_project(folder: Path) -> bool:
    return (folder / "conf" / "config.yaml").is_file()
