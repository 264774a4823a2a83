"""Scores that are functions of tables."""

from leadline.studies.harmonization.tables.checks import (
    GoldProblem,
    TableProfile,
    gold_problems,
    profile_table,
    schema_conformance,
)
from leadline.studies.harmonization.tables.comparison import compare_tables
from leadline.studies.harmonization.tables.results import Diagnosis, TableComparison, TableScores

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
