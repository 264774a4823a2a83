"""The quick way to the cells of a file that spells them all as programs do. `parsing` defines the result."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow

from leadline.data.tables.bare_rows import BareRows
from leadline.table_diff.schema import ColumnType
from leadline.table_diff.values import to_arrow

# Arrow looks for a null first and `parsing` for a value, so none of these may be a value of any type.
USUAL_NULLS = ("NA", "NaT", "None", "null", "NULL")
NAN = to_arrow(np.array([np.nan]))[0]


def bare_readings(
    rows: BareRows, columns: Sequence[tuple[int, ColumnType]], missing: Sequence[str]
) -> Iterator[Iterator[list[Any]]]:
    """Ways to read the columns at some positions as numbers or text, in batches. Each may be ArrowInvalid."""
    kinds = dict(columns)
    if not kinds or len(kinds) < len(columns):
        return
    nulls = ["", *(word for word in USUAL_NULLS if word.lower() in map(str.lower, missing))]
    # Arrow wants an offset in every timestamp or in none.
    for zone in (None, "UTC") if "timestamp" in kinds.values() else (None,):
        types = {position: _arrow_type(kind, zone) for position, kind in kinds.items()}
        yield (list(map(_number_or_text, batch.columns)) for batch in rows.batches(types, nulls))


def _arrow_type(kind: ColumnType, zone: str | None) -> Any:
    others = {
        "text": pyarrow.string(),
        "boolean": pyarrow.bool_(),
        "timestamp": pyarrow.timestamp("us", zone),
    }
    return others.get(kind, pyarrow.float64())


def _number_or_text(array: Any) -> Any:
    if pyarrow.types.is_string(array.type):
        return array
    if pyarrow.types.is_timestamp(array.type):
        array = array.view(pyarrow.int64())
    return array.cast(pyarrow.float64(), safe=False).fill_null(NAN)
