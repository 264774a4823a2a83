"""Vocabulary validity, over a change-mapping and the tables that go with it."""

from collections.abc import Iterable

from leadline.core.results import Score
from leadline.studies.harmonization.mappings import checks as mapping_checks
from leadline.studies.harmonization.schema import Schema
from leadline.table_diff import checks as table_checks
from leadline.table_diff.criteria import share_passed


def vocabulary_validity(
    entry: object, profiles: Iterable[table_checks.TableProfile], schema: Schema
) -> Score:
    """The mean, over the mapping and each table that uses controlled terms, of the share that are valid."""
    sources = [mapping_checks.term_verdicts(entry, schema), *map(table_checks.term_verdicts, profiles)]
    scores = [share_passed(verdicts, "") for verdicts in sources]
    values = [score.value for score in scores if score.value is not None]
    if not values:
        return Score.of(0, "no controlled term is used")
    return Score.of(sum(values) / len(values), "; ".join(score.reason for score in scores if score.reason))
