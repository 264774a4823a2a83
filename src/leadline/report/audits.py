"""A report's count of the tool calls that reached outside their condition."""

from collections.abc import Collection, Sequence

from leadline.core.findings import Table
from leadline.core.results import Result
from leadline.report.declaration import cell_columns
from leadline.results.table import ResultsTable
from leadline.sandbox.audit import audit

AUDIT_COUNTS = {"calls": "tool calls", "forbidden": "forbidden calls", "denials": "sandbox denials"}


def audit_counts(results: Sequence[Result], private: Collection[str] = ()) -> dict[str, int | None]:
    """Over each result's first trial. None where an import did not say. `private` is as for `audit`."""
    counts = [_audited(result, private) for result in results if result.records]
    return {
        name: sum(each[name] for each in counts) if all(name in each for each in counts) else None
        for name in AUDIT_COUNTS
    }


def _audited(result: Result, private: Collection[str]) -> dict[str, int]:
    record = result.records[0]
    if isinstance(imported := record.environment.get("audit"), dict):
        return {name: count for name, count in imported.items() if isinstance(count, int)}
    found = audit(record.outcome, result.trial.condition, private)
    return {"calls": found.calls, "forbidden": len(found.forbidden), "denials": found.denials}


def audit_table(cells: Sequence[ResultsTable], counts: Sequence[dict[str, int | None]]) -> Table:
    rows = [
        cell_columns(cell) | {title: count[name] for name, title in AUDIT_COUNTS.items()}
        for cell, count in zip(cells, counts, strict=True)
    ]
    return Table.of("A forbidden call names something outside its condition, whether or not it got it.", rows)
