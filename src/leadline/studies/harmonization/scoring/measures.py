"""The scores that need a table to be read. Each is worked out once for each content."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from leadline.core.errors import InputError
from leadline.core.phrases import counted, quoted
from leadline.core.records import Frozen
from leadline.core.results import Score
from leadline.core.storage.store import Store
from leadline.studies.harmonization.corpus.datasets import GoldTable
from leadline.studies.harmonization.mappings.comparison import declared_types, steps_of
from leadline.studies.harmonization.mappings.entries import (
    Entry,
    Rule,
    as_entry,
    is_excluded,
    rules_of,
)
from leadline.studies.harmonization.memo import memoized
from leadline.studies.harmonization.programs import LOCATIONS, TABLE
from leadline.studies.harmonization.schema import Schema
from leadline.table_diff.checks import (
    Criterion,
    TableProfile,
    profile_table,
    schema_conformance,
    share_passed,
    term_verdicts,
)
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.reading import STRICT_FILE, StrictSchema
from leadline.table_diff.results import TableScores
from leadline.table_diff.schema import TableSchema

NO_TERMS = Score.of(0, "no controlled term is used")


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


def mapping_verdicts(entry: object, schema: Schema) -> Iterator[Criterion]:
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


def vocabulary_validity(entry: object, profiles: Iterable[TableProfile], schema: Schema) -> Score:
    """The mean, over the mapping and each table that uses controlled terms, of the share that are valid."""
    sources = [mapping_verdicts(entry, schema), *map(term_verdicts, profiles)]
    scores = [share_passed(verdicts, "") for verdicts in sources]
    values = [score.value for score in scores if score.value is not None]
    if not values:
        return NO_TERMS
    return Score.of(sum(values) / len(values), "; ".join(score.reason for score in scores if score.reason))


TABLE_SCORES = ("row_precision", "row_recall", "row_f1")


class Measured(Frozen):
    scores: dict[str, Score]
    strict: TableScores | None = None
    repaired: TableScores | None = Field(
        default=None, description="Once slips such as a wrong unit are set aside"
    )
    diagnoses: tuple[str, ...] = ()
    equal: bool = False
    misspelt: tuple[str, ...] = ()
    """For each column in which the candidate alone has values that are not of its type, what is wrong."""


@dataclass(frozen=True)
class Measures:
    schema: Schema
    store: Store
    cache: Path

    @cached_property
    def _schema_hash(self) -> str:
        return self.schema.digest

    def against(self, gold: GoldTable, digest: str | None, name: str, *, strict: bool = True) -> Measured:
        """Compare the output file with this digest, or no file, with a gold table."""
        schema = self.schema.locations if name == LOCATIONS else self.schema
        assert schema, "only a schema with locations has gold locations"

        def compare() -> Measured:
            path = self.store.file(digest) if digest else self.cache / "no-output" / name
            return _compare(gold.path, path, _strictly(schema) if strict else schema, name)

        return memoized(self.cache, Measured, [name, gold.digest, digest, self._schema_hash, strict], compare)

    def reproduces(self, claimed: str, rerun: str | None, name: str) -> bool:
        """Whether the code, run again, gave the table that was claimed, row order and float noise aside."""
        if claimed == rerun or rerun is None:
            return claimed == rerun
        standard = GoldTable(self.store.file(claimed), claimed)
        try:
            return self.against(standard, rerun, name, strict=False).equal
        except InputError:
            return False  # What was claimed is not a table under the schema's key.

    def form(self, files: dict[str, str], entry: Entry | None) -> dict[str, Score]:
        """The scores that need no gold."""
        inputs = ["form", files, entry, self._schema_hash]
        return memoized(self.cache, Measured, inputs, lambda: self._form(files, entry)).scores

    def _form(self, files: dict[str, str], entry: Entry | None) -> Measured:
        profiles = {
            name: profile_table(self.store.file(files[name]), _strictly(schema))
            for name, schema in ((TABLE, self.schema), (LOCATIONS, self.schema.locations))
            if name in files and schema
        }
        readable = TABLE in profiles and not profiles[TABLE].error
        filled = {column for profile in profiles.values() for column in profile.filled_columns}
        conformance = schema_conformance(profiles[TABLE]) if readable else Score.of(0, _no_table(TABLE))
        scores = {
            "schema_conformance": conformance,
            "documentation": documentation_completeness(entry, filled, self.schema),
            "vocabulary": vocabulary_validity(entry, profiles.values(), self.schema),
        }
        return Measured(scores=scores)


def _strictly(schema: TableSchema) -> StrictSchema:
    return StrictSchema(**{field: getattr(schema, field) for field in TableSchema.model_fields})


def _no_table(name: str) -> str:
    return f"the code wrote no {name} that is {STRICT_FILE}"


def _compare(gold: Path, candidate: Path, schema: TableSchema, name: str) -> Measured:
    found = compare_tables(gold, candidate, schema)
    values = {score: getattr(found, score) for score in TABLE_SCORES}
    values |= {"cell_agreement": found.overall_cell_agreement, **found.subscores}
    repaired = found.after_repair or found
    values |= {
        "row_f1_after_repair": repaired.row_f1,
        "cell_agreement_after_repair": repaired.overall_cell_agreement,
    }
    unread = [each for each in found.diagnoses if each.kind == "unreadable_values"]
    in_gold = {each.column for each in unread if each.examples[0].gold}
    return Measured(
        scores={
            score: Score.not_applicable("the gold has no such values") if value is None else Score.of(value)
            for score, value in values.items()
        },
        # A reader's own message holds a path, which would differ from one machine to the next.
        diagnoses=tuple(
            _no_table(name) if each.kind == "unreadable_table" else each.message for each in found.diagnoses
        ),
        equal=found.equal,
        misspelt=tuple(
            f"{each.column} is not in the form of its type in {counted(each.rows, 'row')}"
            for each in unread
            if each.column not in in_gold
        ),
        strict=TableScores(**{field: getattr(found, field) for field in TableScores.model_fields}),
        repaired=found.after_repair,
    )
