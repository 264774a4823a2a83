"""Data releases."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.files import remove_folder
from leadline.core.hashing import files_under, hash_files


@dataclass(frozen=True)
class Release:
    name: str
    digest: str
    files: dict[str, Path]

    def build(self, database: Path) -> None:
        """Write the release as one self-contained DuckDB file."""
        import duckdb

        from leadline.data.tables import load_table

        database.parent.mkdir(parents=True, exist_ok=True)
        for path in self.files.values():
            if path.suffix == ".duckdb":
                shutil.copyfile(path, database)
                return
        with duckdb.connect(database) as connection:
            for name, path in self.files.items():
                if path.suffix != ".md":
                    load_table(connection, name.split(".")[0], path)

    def pin(self, folder: Path) -> None:
        remove_folder(folder)
        folder.mkdir(parents=True)
        for name, path in self.files.items():
            shutil.copyfile(path, folder / name)


def open_release(name: str, source: str, cache: Path) -> Release:
    path = Path(source)
    if not path.exists():
        raise InputError(f"Release '{name}': {source} does not exist.")
    files = files_under(path) if path.is_dir() else {"release.duckdb": path}
    return Release(name, hash_files(files), files)
