"""A defect that is planted as a view gives the table that it gives row by row."""

import random

import duckdb
import pytest

from leadline.data.sql import identifier
from leadline.data.tables import defects

TYPES = {
    "year": "INTEGER",
    "day": "DATE",
    "at": "TIMESTAMP",
    'a "b"': "DOUBLE",
    "c": "DOUBLE",
    "n": "TINYINT",
}
DEFECTS = [
    defects.WrongUnit(column='a "b"', factor=0.001),
    defects.WrongUnit(column="c", factor=10, offset=-273),  # A text is rounded to its own decimal places.
    defects.WrongUnit(column="n", factor=1000),
    defects.ShiftedDates(column="day", days=-31),
    defects.ShiftedDates(column="at", days=1),
    defects.Sentinel(column="c"),
    defects.Sentinel(column="n", value=-9999),
    defects.SwappedColumns(columns=('a "b"', "c")),
    defects.DuplicatedRows(),
    defects.LostRows(),
]


def random_row(rng):
    day = f"{rng.randint(1999, 2001)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    numbers = [f"{rng.uniform(-50, 50):.2f}", f"{rng.uniform(0, 9):.2f}", str(rng.randint(-100, 100))]
    cells = [day[:4], day, f"{day} 23:30:00", *numbers]
    return {name: cell if rng.random() > 0.2 else "" for name, cell in zip(TYPES, cells, strict=True)}


def as_texts(rows):
    def text(cell):
        try:
            return f"{float(cell) + 0:.9g}"
        except (TypeError, ValueError):
            return str(cell or "")

    return sorted([text(cell) for cell in row] for row in rows)


@pytest.fixture(scope="module")
def table():
    rng = random.Random(0)
    rows = [random_row(rng) for _ in range(60)]
    with duckdb.connect() as database:
        columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in TYPES.items())
        database.execute(f"CREATE TABLE t ({columns})")
        cells = [[cell or None for cell in row.values()] for row in rows]
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", cells)
        yield database, rows


@pytest.mark.parametrize("defect", DEFECTS, ids=repr)
@pytest.mark.parametrize("year", [None, "2000"])
def test_a_view_equals_the_defect_planted_row_by_row(table, defect, year):
    database, rows = table
    places = year and tuple(place for place, row in enumerate(rows, 1) if row["year"] == year)
    by_row = as_texts(row.values() for row in defect.model_copy(update={"rows": places})(rows))

    viewed = database.sql(defect.view("t", f"year = {year}" if year else "true")).fetchall()

    assert as_texts(viewed) == by_row != as_texts(row.values() for row in rows)
