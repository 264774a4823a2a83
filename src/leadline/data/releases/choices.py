"""The fair ways to read a table whose reading was guessed: trying one, and declaring it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from leadline.core.disk.files import scratch_folder, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.notes import Doubt, Lines, gathering
from leadline.data.releases.contents import composed, live_parts
from leadline.data.releases.databases import connect
from leadline.data.releases.folder_builds import FolderBuild
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.sql import identifier
from leadline.data.tables.datapackages import PACKAGE, draft, listed_parts, package_content, resource_files
from leadline.data.tables.dialects import TableReading
from leadline.data.tables.formats import DESCRIPTOR


@dataclass(frozen=True)
class Choice:
    """One way to read a table that is in doubt."""

    release: LocalRelease
    reading: TableReading
    lines: Lines
    """What declares it, in the file's resource."""

    @property
    def id(self) -> str:
        return hash_json([self.reading.table, self.lines])[:8]

    def load_into(self, database: Path) -> None:
        """Replace the table in a copy of the release's database.

        Raises:
            InputError: The file cannot be read in this way.
        """
        name, package = self._package()
        with scratch_folder() as folder, connect(database) as connection, gathering():
            connection.execute(f"DROP TABLE {identifier(self.reading.table)}")
            (folder / PACKAGE).write_text(json.dumps(package), encoding="utf-8")
            archives = {each: path for each, path in self.release.contents.items() if path.name == DESCRIPTOR}
            files = self._files() | archives | {name: folder / PACKAGE}
            build = FolderBuild(connection, self.release.source, files)
            build.load()
            if self.reading.table not in (each.table for each in build.readings):
                raise InputError(f"{self.reading.file} cannot be read with {json.dumps(self.lines)}.")

    def declare(self) -> Path:
        """Add it to the release's datapackage.json, which keeps all that it holds."""
        name, package = self._package()
        path = self.release.source / name
        if not self.release.source.is_dir() or self.release.contents.get(name, path) != path:
            raise InputError(f"{path} cannot be written. Put the release's files in a folder, unpacked.")
        write_atomically(path, json.dumps(package, indent=2, ensure_ascii=False) + "\n")
        self.release.contents[name] = path
        return path

    def _files(self) -> dict[str, Path]:
        """The table's file, those that its resource lists, or those in its folder. Inline rows have none."""
        files, file = self.release.contents, self.reading.file
        if file in files:
            names = listed_parts(file, self.reading.dialect) if self.reading.dialect.parts else [file]
            return {name: files[name] for name in names}
        inside = [name for name in files if PurePosixPath(name).is_relative_to(file)]
        # The first live part stands for the table in a package. A Delta log says which are live.
        live = live_parts(file, {name: files[name] for name in inside})
        return {name: files[name] for name in (*live, *inside)}

    def _package(self) -> tuple[str, Lines]:
        """The name and new content of the package that describes the file, or else of the one at the top."""
        file, sheet = next(iter(self._files()), self.reading.file), self.reading.dialect.sheet
        packages = dict(_packages(self.release))
        first_sheet = next(
            each for each in self.release.readings if each.file == self.reading.file
        ).dialect.sheet
        for name, package in reversed(packages.items()):
            for at, resource in enumerate(package["resources"]):
                paths = (PurePosixPath(name).parent / each for each in resource_files(resource, name))
                is_of_sheet = resource.get("dialect", {}).get("sheetName", first_sheet) == sheet
                if is_of_sheet and file in (composed(str(each)) for each in paths):
                    package["resources"][at] = merged(resource, self.lines)
                    return name, package
        [drafted] = draft([self.reading])["resources"]
        # A resource takes the place of a Croissant record's word on the file, so it has to repeat that.
        resource = drafted if self.release.record else {"name": drafted["name"]}
        resource = merged(resource, {"path": file} | ({"dialect": {"sheetName": sheet}} if sheet else {}))
        package = packages.get(PACKAGE) or draft([])
        package["resources"].append(merged(resource, self.lines))
        return PACKAGE, package


def choices(release: LocalRelease, reading: TableReading, doubt: Doubt) -> list[Choice]:
    """The reading that was taken, and then the others."""
    if doubt.as_read:
        return [Choice(release, reading, each) for each in (doubt.as_read, *doubt.others)]
    # A declared layout ends all guessing at rows, so it repeats which were left out, and the units they gave.
    [drafted] = draft([reading])["resources"]
    layout: Lines = {"dialect": drafted.get("dialect", {})}
    units = [{"name": name, "unit": each.unit} for name, each in reading.dialect.fields.items() if each.unit]
    as_read = layout | ({"schema": {"fields": units}} if units else {})
    moves_header = ["headerRows" in each.get("dialect", {}) for each in doubt.others]
    others = [
        merged(layout if moves else as_read, each)
        for each, moves in zip(doubt.others, moves_header, strict=True)
    ]
    return [Choice(release, reading, each) for each in (as_read, *others)]


def merged(resource: Lines, lines: Lines) -> Lines:
    """Fields are matched by name, and comment rows add up. Any other key in `lines` replaces its like."""
    result = dict(resource)
    for key, value in lines.items():
        if isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        elif key == "commentRows":
            result[key] = sorted({*result.get(key, ()), *value})
        elif key == "fields":
            old, new = ({each["name"]: each for each in fields} for fields in (result.get(key, ()), value))
            names = new if old.keys() <= new.keys() else old | new
            result[key] = [old.get(name, {}) | new.get(name, {}) for name in names]
        else:
            result[key] = value
    if result.get("header") is False:
        result.pop("headerRows", None)
    return result


def _packages(release: LocalRelease) -> Iterator[tuple[str, Lines]]:
    """Each datapackage.json of the release, by its name."""
    for name, path in release.contents.items():
        if PurePosixPath(name).name == PACKAGE and path.stat().st_size:
            yield name, package_content(path)
