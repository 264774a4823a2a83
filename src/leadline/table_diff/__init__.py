"""Scores that are functions of tables."""

from leadline.table_diff.checks import (
    GoldProblem,
    TableProfile,
    gold_problems,
    profile_table,
    schema_conformance,
)
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.results import Diagnosis, TableComparison, TableScores

__all__ = [
    "Diagnosis",
    "GoldProblem",
    "TableComparison",
    "TableProfile",
    "TableScores",
    "compare_tables",
    "gold_problems",
    "profile_table",
    "schema_conformance",
]
