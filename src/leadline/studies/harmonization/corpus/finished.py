"""Gold tables as the oracle and the exemplars show them: in the schema's forms, however they were saved."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from leadline.core.disk.cache import built_folder, cached
from leadline.core.evaluations import code_hash
from leadline.core.hashing import hash_json
from leadline.studies.harmonization.corpus.datasets import GoldTable
from leadline.studies.harmonization.programs import TABLE
from leadline.table_diff.reading import read_alone
from leadline.table_diff.schema import TableSchema

ROWS_SHOWN = 20


def plain_copy(table: GoldTable, schema: TableSchema, cache: Path) -> Path:
    """The table as a file that a strict reading takes, with every column of the schema."""

    def fill(folder: Path) -> None:
        read = read_alone(table.path, schema)
        with (folder / TABLE).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(schema.columns), lineterminator="\n")
            writer.writeheader()
            writer.writerows({name: read.value(name, row) for name in read.cells} for row in range(read.size))

    inputs = ["plain", table.digest, schema.model_dump(mode="json"), list(schema.columns), code_hash()]
    return built_folder(cache, inputs, fill) / TABLE


def first_rows(tables: Mapping[str, Path], hidden: Sequence[Path], cache: Path) -> dict[str, str]:
    """The start of each plain copy, without any row that a hidden one has too. They are in paid keys."""

    def choose() -> dict[str, str]:
        starts = {name: list(islice(_rows(path), 1 + ROWS_SHOWN)) for name, path in tables.items()}
        allowed = {row for rows in starts.values() for row in rows}
        allowed.difference_update(*map(_rows, hidden))
        return {
            name: _text([header, *(row for row in rows if row in allowed)])
            for name, (header, *rows) in starts.items()
        }

    # A plain copy's path is named by all that decides its content.
    inputs = [{name: str(path) for name, path in tables.items()}, list(map(str, hidden))]
    return cached(cache / "harmonization" / f"rows-{hash_json(inputs)}.json", dict[str, str], choose)


def _rows(path: Path) -> Iterator[tuple[str, ...]]:
    with path.open(newline="", encoding="utf-8") as file:
        yield from map(tuple, csv.reader(file))


def _text(rows: Sequence[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
