"""Scores of one change-mapping that need no gold."""

from collections.abc import Collection, Iterator

from leadline.core.results import Score
from leadline.studies.harmonization.mappings.comparison import declared_types, steps_of
from leadline.studies.harmonization.mappings.entries import (
    Rule,
    as_entry,
    is_excluded,
    rules_of,
)
from leadline.studies.harmonization.schema import Schema
from leadline.table_diff.criteria import Criterion, quoted, share_passed


def documentation_completeness(entry: object, filled_columns: Collection[str], schema: Schema) -> Score:
    """Whether the mapping covers all that the code did, and only that.

    `filled_columns` are those in which the code's tables hold a value. Each needs a rule that says how it
    was made, and each rule that claims to fill a column must have done so.
    """
    entry = as_entry(entry)
    rules = rules_of(entry)
    claimed = {
        category for category, _ in steps_of(entry, schema) if all(map(_explains, rules[category].values()))
    }
    verdicts = []
    for category, column in schema.mapping.categories.items():
        if column in filled_columns:
            verdicts.append(Criterion(category in claimed, f"{column} has values, but no rule says how"))
        elif category in claimed:
            verdicts.append(Criterion(False, f"the rule for {category} describes values that {column} lacks"))
    if not verdicts and schema.mapping.categories and not is_excluded(entry):
        return Score.of(0, "there are no rules and no values")
    return share_passed(verdicts, "there is nothing to document")


def _explains(rule: Rule) -> bool:
    prose = rule.get("transformation")
    return isinstance(prose, str) and bool(prose.strip())


def term_verdicts(entry: object, schema: Schema) -> Iterator[Criterion]:
    """Whether each category, destination and declared type is a term of the schema."""
    categories = schema.mapping.categories
    for category, patterns in rules_of(as_entry(entry)).items():
        # A column with no category of its own may be documented under its name.
        column = categories.get(category, category if category in schema.columns else None)
        for rule in patterns.values():
            destination = rule.get("destination_variable")
            if column is None:
                yield Criterion(False, f"{quoted(category)} is not a category")
            else:
                yield Criterion(
                    destination == column, f"{category} goes to {column}, not {quoted(destination)}"
                )
            for kind in declared_types(rule):
                yield Criterion(
                    kind in schema.mapping.transformations, f"{quoted(kind)} is not a transformation type"
                )
