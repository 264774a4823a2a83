"""Scores that are functions of change-mappings."""

from leadline.studies.harmonization.mappings.checks import documentation_completeness
from leadline.studies.harmonization.mappings.comparison import (
    MappingComparison,
    compare_mappings,
    mapping_problems,
)
from leadline.studies.harmonization.mappings.entries import read_entry

__all__ = [
    "MappingComparison",
    "compare_mappings",
    "documentation_completeness",
    "mapping_problems",
    "read_entry",
]
