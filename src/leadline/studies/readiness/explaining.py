"""Says why two sets of scores differ: the tables, the references that they move, and the trials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from leadline.core.errors import InputError
from leadline.core.plans import AnyStudy
from leadline.core.records import Outcome
from leadline.core.storage.store import Store
from leadline.results.comparisons import Comparison
from leadline.results.scoresheets import Header, ScoreRow
from leadline.studies.readiness.explain.explanations import Explanation, Flip, MovedReference
from leadline.studies.readiness.explain.reads import Reads
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.tracing import trace


def explained(
    comparison: Comparison,
    studies: Sequence[AnyStudy | None],
    reopen: Callable[[Header], AnyStudy],
    store: Store,
) -> Explanation:
    """`studies` has that of each side. For a side from git or a log it has None, and `reopen` is called."""
    flips = list(_flips(comparison, store, _queries(comparison.after.header, studies, reopen)))
    drift = [MovedReference(each.name, each.before, each.after, []) for each in comparison.drift]
    sheets = (comparison.before.header, comparison.after.header)
    if not all("release" in sheet.factors for sheet in sheets):
        return Explanation([], drift, flips)
    try:
        old, new = (
            _as_scored(study or reopen(sheet), sheet) for sheet, study in zip(sheets, studies, strict=True)
        )
    except InputError as error:
        return Explanation([], drift, flips, [f"The tables are not compared. {error}"])
    moved = {each.case for each in drift}
    traced = trace(old, new, [question for question in new.questions if question.id in moved])
    causes = {each.case: each.causes for each in traced.cases}
    cases = [replace(each, causes=causes.get(each.case, [])) for each in drift]
    warnings = [each for each in comparison.warnings if "held-out" in each]
    if edited := sorted(moved - set(causes)):
        warnings.append(f"The data did not move {', '.join(edited)}: the question's SQL differs.")
    return Explanation(traced.tables, cases, flips, warnings)


def _as_scored(study: AnyStudy, sheet: Header) -> ReadinessStudy:
    release = sheet.factors["release"]
    digest = sheet.hashes.get("release")
    if not isinstance(study, ReadinessStudy) or study.sources.release(release).digest != digest:
        cure = "List its old data as a release."
        raise InputError(f"Release {release} has changed since it was scored. {cure}")
    return study


def _queries(
    sheet: Header, studies: Sequence[AnyStudy | None], reopen: Callable[[Header], AnyStudy]
) -> dict[str, list[str]]:
    """Each question's SQL, on any release. Empty if the questions are not at hand."""
    with suppress(InputError):
        study = next(filter(None, studies), None) or ("release" in sheet.factors and reopen(sheet))
        if isinstance(study, ReadinessStudy):
            return {each.id: each.queries for each in study.all_questions()}
    return {}


def _flips(comparison: Comparison, store: Store, queries: Mapping[str, Sequence[str]]) -> Iterator[Flip]:
    for pair in comparison.pairs:
        score = next((name for name in comparison.headline if name in pair.scores), "")
        for flip in pair.flips:
            old, new = (_stored(side.rows, flip.name, store) for side in (pair.before, pair.after))
            differing = [(a, b) for a in old for b in new if a[0].value(score) != b[0].value(score)]
            if differing:
                (_, was), (row, now) = min(
                    differing, key=lambda both: abs(both[0][0].repeat - both[1][0].repeat)
                )
                yield Flip.between(
                    row.cell, row.case, row.repeat, was, now, Reads.of(queries.get(row.case, ()))
                )


def _stored(rows: Sequence[ScoreRow], case: str, store: Store) -> list[tuple[ScoreRow, Outcome]]:
    own = (row for row in rows if row.case == case and row.value() is not None and row.trial.isalnum())
    return [
        (row, record.outcome) for row in own for key in store.keys(row.trial) if (record := store.result(key))
    ]
