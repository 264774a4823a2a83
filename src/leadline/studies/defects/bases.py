"""The files that a checker gets from a base, which is a table, a JSON document or a folder."""

import csv
import io
import json
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.core.privacy import shown_files
from leadline.data.text import encoding_of, read_json
from leadline.studies.defects.config import Recipe
from leadline.studies.defects.delimited import Delimited
from leadline.studies.defects.mutations import Defect

Files = dict[str, bytes]

PROMPT_BYTES = 200_000
TABLE_SUFFIXES = (".csv", ".tsv")


def as_text(content: bytes) -> str:
    """As a prompt shows it. Bytes that are not UTF-8 text become replacement characters."""
    return content.decode(errors="replace").replace("\0", "\ufffd")


def is_text(files: Files) -> bool:
    return all(as_text(content).encode() == content for content in files.values())


class Base:
    """A folder keeps its names and bytes. A single file gets a fixed name and form, which tell nothing."""

    def __init__(self, path: Path) -> None:
        from leadline.data.tables.loading import read_rows

        self.path, self.is_folder = path, path.is_dir()
        self._table = cache(self._read_table)
        if self.is_folder:
            self._content: Any = shown_files(path)
            self.files = {name: file.read_bytes() for name, file in self._content.items()}
        else:
            is_json = path.suffix.lower() == ".json"
            self._content = read_json(path) if is_json else read_rows(path)
        if not (self._content and isinstance(self._content, dict | list)):
            raise InputError(f"{path} must hold a table with rows, a JSON object or list, or some files.")
        if not self.is_folder:
            self.files = (
                {"document.json": _json(self._content)} if is_json else {"table.csv": _csv(self._content)}
            )
        size = sum(map(len, self.files.values()))
        # It is decided before any defect, so that every case of a base is asked alike.
        self.fits_prompt = is_text(self.files) and (
            size <= PROMPT_BYTES or (not self.is_folder and path.stat().st_size <= PROMPT_BYTES)
        )

    def broken(self, recipe: Recipe, change: Defect) -> Files:
        """`change` puts in a defect of rows or of a document.

        Raises:
            ValueError, LookupError: The defect does not suit this base.
        """
        name = self._chosen(recipe.file)
        if name.lower().endswith(".json"):
            if recipe.of_bytes:
                raise ValueError("it needs a table")
            content = _json(change(read_json(self.path / name) if self.is_folder else self._content))
        elif recipe.of_bytes:
            content = recipe.of_bytes(self._table(name)).encoded()
            if content == self.files[name]:
                raise ValueError("it changes no byte of this base, so the case would test nothing")
        elif self.is_folder:
            table = self._table(name)
            content = table.with_rows(_grid(change(table.rows()))).encoded()
        else:
            content = _csv(change(self._content))
        return self.files | {name: content}

    def _chosen(self, pattern: str | None) -> str:
        names = list(self.files)
        if self.is_folder:
            names = [
                each
                for each in names
                if (fnmatchcase(each, pattern) if pattern else each.lower().endswith(TABLE_SUFFIXES))
            ]
        if len(names) != 1:
            raise ValueError(f"its `file` must name one of {some(self.files)}")
        return names[0]

    def _read_table(self, name: str) -> Delimited:
        from leadline.data.tables.table_files import open_table

        if not self.is_folder:
            return Delimited.parse(self.files[name])
        with open_table(self.path / name) as file:
            encoding = encoding_of(io.BytesIO(self.files[name]), file.path, file.layout.dialect.encoding)
            return Delimited.parse(self.files[name], file.separator, encoding)


def _json(document: Any) -> bytes:
    return (json.dumps(document, indent=1, ensure_ascii=False) + "\n").encode()


def _grid(rows: Any) -> list[list[str]]:
    """The header and the rows as text, or nothing if there are no rows."""
    if not all(isinstance(row, dict) for row in rows):
        raise ValueError("it must return a table as a list of rows, each a dict")
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [["" if row.get(name) is None else str(row[name]) for name in names] for row in rows]
    return [names, *cells] if rows else []


def _csv(rows: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_grid(rows) or [[]])
    return text.getvalue().encode()
