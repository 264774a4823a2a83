"""A harmonizer's scores, and the checks that its tables must pass to succeed."""

from dataclasses import dataclass, field
from statistics import fmean

from leadline.core.phrases import counted
from leadline.core.records import Record
from leadline.core.results import Score
from leadline.studies.harmonization.corpus.datasets import Gold
from leadline.studies.harmonization.mappings.comparison import compare_mappings, steps_of
from leadline.studies.harmonization.mappings.entries import Entry, is_unmapped
from leadline.studies.harmonization.programs import LOCATIONS, RAN, TABLE
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.scoring.measures import Measured, Measures
from leadline.studies.harmonization.weights import PassMarks, ScoreWeights, composite
from leadline.table_diff.results import TableScores

ROWS = "rows"
PLACES = "locations"
NO_MAPPING = Score.not_applicable("the gold has no change-mapping")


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


@dataclass(frozen=True)
class Submission:
    """All empty if the harmonizer handed in nothing, or never started."""

    entry: Entry | None = None
    claimed: dict[str, str] = field(default_factory=dict)
    """The tables that it left in its workspace."""
    execution: Record | None = None
    supplied: bool = False
    """It was imported with no program, so its claimed tables are all that there is to score."""

    @property
    def tables(self) -> dict[str, str]:
        if self.supplied:
            return {name: self.claimed[name] for name in (TABLE, LOCATIONS) if name in self.claimed}
        return self.execution.outcome.files if self.execution else {}


@dataclass(frozen=True)
class Equivalence:
    scores: dict[str, Score]
    success: Score
    diagnoses: tuple[str, ...]
    unexplained: frozenset[str] = frozenset()
    """What still falls short once the harmonizer's own slips are set aside: `ROWS`, `PLACES` or columns."""


def own_scores(submission: Submission, measures: Measures) -> dict[str, Score]:
    """Those that need no gold."""
    if submission.supplied:
        no_program = Score.not_applicable("no program was imported")
        form = measures.form(submission.tables, submission.entry) if TABLE in submission.tables else {}
        return dict.fromkeys(("code_runs", "code_reproduces", "executability"), no_program) | form
    code = {"code_runs": _runs(submission), "code_reproduces": _reproduces(submission, measures)}
    executability = fmean(score.value for score in code.values() if score.value is not None)
    return (
        code | {"executability": Score.of(executability)} | measures.form(submission.tables, submission.entry)
    )


def _runs(submission: Submission) -> Score:
    if submission.execution is None:
        return Score.of(0, "no code was handed in")
    outcome = submission.execution.outcome
    if outcome.answer != RAN:
        return Score.of(0, outcome.answer or outcome.reason)
    return Score.of(1) if TABLE in outcome.files else Score.of(0, f"it ran, but wrote no {TABLE}")


def _reproduces(submission: Submission, measures: Measures) -> Score:
    names = [TABLE, LOCATIONS] if measures.schema.locations else [TABLE]
    claimed = {name: submission.claimed[name] for name in names if name in submission.claimed}
    if not claimed:
        return Score.not_applicable("no output was claimed")
    other = [
        name for name in claimed if not measures.reproduces(claimed[name], submission.tables.get(name), name)
    ]
    return Score.of(not other, f"run again, the code does not give its {' or '.join(other)}" if other else "")


def equivalence(submission: Submission, gold: Gold, measures: Measures, weights: ScoreWeights) -> Equivalence:
    assert gold.table, "only an included dataset is harmonized"
    if submission.supplied and TABLE not in submission.tables:
        no_table = Score.not_applicable("no table was imported")
        return Equivalence({"output_equivalence": no_table}, no_table, ())
    marks, table = weights.pass_marks, measures.against(gold.table, submission.tables.get(TABLE), TABLE)
    scores, diagnoses = dict(table.scores), table.diagnoses
    reasons, unexplained = _shortfalls(table, marks)
    left_out = submission.supplied and LOCATIONS not in submission.tables
    if gold.locations and measures.schema.locations and not left_out:
        places = measures.against(gold.locations, submission.tables.get(LOCATIONS), LOCATIONS)
        scores = places.scores | scores
        diagnoses += tuple(f"Locations: {message}" for message in places.diagnoses)
        misplaced, still = _shortfalls(places, marks)
        reasons += [f"in its locations, {reason}" for reason in misplaced]
        unexplained |= {PLACES} if still else set()
    overall = composite(weights.output_equivalence, scores)
    if (value := overall.value or 0.0) < marks.output_equivalence:
        reasons.insert(0, f"output equivalence is {value:.3f}, under {marks.output_equivalence:g}")
    scores |= {"output_equivalence": overall, "table_equal": Score.of(table.equal)}
    return Equivalence(scores, Score.of(not reasons, "; ".join(reasons)), diagnoses, frozenset(unexplained))


def _shortfalls(table: Measured, marks: PassMarks) -> tuple[list[str], set[str]]:
    """The reasons why it fails, and the parts that would fail even after repair."""
    assert table.strict, "it was compared"
    strict, repaired = shortfalls(table.strict, marks), shortfalls(table.repaired or table.strict, marks)
    return [*table.misspelt, *strict.values()], set(repaired)


def mapping_scores(entry: Entry | None, gold: Gold, schema: Schema) -> dict[str, Score]:
    if is_unmapped(gold.entry):
        return {f"mapping_{name}": NO_MAPPING for name in ("exact", "precision", "recall", "f1")}
    found = compare_mappings(gold.entry, entry, schema)
    matches, fields = (sum(counts) for counts in zip(*found.exact.values(), strict=True))
    blank = not steps_of(gold.entry, schema)
    no_label = Score.not_applicable("the gold's rules do nothing" if blank else "the schema has no types")
    scores = {"mapping_exact": no_label if blank else Score.of(matches / fields)}
    for name in ("precision", "recall", "f1"):
        scores[f"mapping_{name}"] = Score.of(getattr(found.semantic, name)) if found.semantic else no_label
    return scores
