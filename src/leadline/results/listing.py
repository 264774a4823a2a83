"""The table of results as users get it: from `results`, `load_results`, `show`, archives and MLflow."""

from leadline.core.records import Json
from leadline.core.results import CORRECT, DOUBTFUL, Result
from leadline.results.table import SCORE, ResultsTable

ROW_COLUMNS = (
    *("study", "case", "model", "effort", "condition", "repeat", "status", "answer", "reference", CORRECT),
    *("cost_usd", "seconds", DOUBTFUL, "group", "tier", "tags", "release", "version", "held_out", "valid"),
    *("replayed", "bought_on", "spent_usd", "error", "scorer_errors", "trial"),
)
"""The columns that `leadline results` always has. A score with one of these names becomes `score.NAME`."""


def listed_rows(table: ResultsTable) -> list[Json]:
    """Each row, with the answers and messages that the frame leaves out, also those of held-out cases."""
    return [_listed(row, result) for row, result in zip(table.records(), table.results, strict=True)]


def _listed(row: Json, result: Result) -> Json:
    correct, scores = row.get(SCORE + CORRECT), result.grade.scores
    return {
        "study": result.cell.study,
        **{name: row[name] for name in ("model", "effort", "condition", "case", "repeat", "status")},
        "answer": result.grade.answer,
        "reference": result.case.reference,
        CORRECT: bool(correct) if correct in (0, 1) else correct,  # A partial mark keeps its number.
        "cost_usd": row["cost_usd"],
        "seconds": row["clock_seconds"],
        DOUBTFUL: bool(row.get(SCORE + DOUBTFUL)),
        "group": row["group"],
        "tier": result.case.tags.get("tier"),
        "tags": dict(result.case.tags),
        "version": row["version"] or None,
        **{name: row[name] for name in ("held_out", "replayed", "bought_on", "spent_usd")},
        "error": result.error,
        "scorer_errors": {name: score.reason for name, score in scores.items() if score.error},
        **{_score_column(name): row[SCORE + name] for name in scores if name not in (CORRECT, DOUBTFUL)},
        "trial": result.answering_trial.key,
    }


def _score_column(name: str) -> str:
    is_taken = name in ROW_COLUMNS or name.startswith(("score.", "factor.", "by."))
    return f"score.{name}" if is_taken else name
