"""The checks that a table must pass beside its composite score, in which a wrong part could hide."""

from leadline.core.phrases import counted
from leadline.studies.harmonization.weights import PassMarks
from leadline.table_diff.results import TableScores

ROWS = "rows"
PLACES = "locations"


def shortfalls(table: TableScores, marks: PassMarks) -> dict[str, str]:
    """What falls short, `ROWS` or a column, each with the reason."""
    rows = []
    if table.row_recall < marks.row_recall:
        missing = table.gold_rows - table.matched_rows
        rows.append(f"{missing:,} of the gold's {counted(table.gold_rows, 'row')} missing")
    if table.repeated_rows > marks.repeated_rows:
        rows.append(f"{counted(table.repeated_rows, 'row')} with a repeated key")
    if table.candidate_rows and table.row_precision < marks.row_precision:
        rows.append(f"{counted(table.candidate_rows - table.matched_rows, 'row')} that the gold lacks")
    if rows:
        return {ROWS: f"it has {', and '.join(rows)}"}
    found = {}
    for column, share in table.cell_agreement.items():
        if share is not None and share < marks.column_agreement:
            found[column] = f"{column} agrees in {share:.1%} of matched rows"
        elif (filled := table.filled_agreement.get(column, 1)) < marks.column_agreement:
            found[column] = f"{column} agrees in {filled:.1%} of the rows that have a value"
    return found
