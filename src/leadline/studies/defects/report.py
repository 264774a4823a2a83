"""The reports of the two seeded-defect studies, and what stands out in an advisor's results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leadline.core.evaluations import Evaluation
from leadline.core.findings import Bullets, Findings, Paragraph, Section, Table
from leadline.core.phrases import counted
from leadline.core.results import Result
from leadline.report.build import STATUSES, build_findings, default_declaration
from leadline.report.declaration import Declaration, cell_columns
from leadline.report.tables import cell_name, percent
from leadline.report.trials import trial_detail
from leadline.results.causes import causes_of
from leadline.results.table import ResultsTable
from leadline.studies.defects.casebook import Expectation
from leadline.studies.defects.registry import Standard
from leadline.studies.defects.scoring import FOUND, LEFT_ALONE, NAMES
from leadline.studies.defects.standards import StandardsStudy
from leadline.studies.defects.study import DefectsStudy

STOPPING_ERRORS = ("stopped_needlessly", "answered_needlessly")


def stopping_errors(results: Sequence[Result]) -> dict[str, Any]:
    """Each error's count and share. A failed run is neither, and is in neither share."""
    counts = Counter(str(result.grade.details["stopping"]) for result in results)
    decided = len(results) - counts["failed"]
    return {
        "runs": len(results),
        "failed": counts["failed"],
        **{name: counts[name] for name in STOPPING_ERRORS},
        **{f"{name}_share": counts[name] / decided if decided else None for name in STOPPING_ERRORS},
    }


def patterns(results: Sequence[Result], standards: Mapping[str, Standard]) -> list[str]:
    return [*_missed(results, standards), *_wrong(results, standards)]


def _missed(results: Sequence[Result], standards: Mapping[str, Standard]) -> Iterator[str]:
    expecting: dict[str, list[Result]] = {}
    for result in results:
        for key in Expectation.model_validate(result.case.reference).include:
            expecting.setdefault(key, []).append(result)
    for key, expected in expecting.items():
        found = [result for result in expected if key in _detail(result, "recommended")]
        missed = [result for result in expected if key not in _detail(result, "recommended")]
        count = len({result.case.id for result in expected})
        start = f"{standards[key].title} is expected in {counted(count, 'case')}, and is"
        if not any(key in _detail(result, "recommended") for result in results):
            yield f"{start} never recommended."
        elif found and len(found) < len(missed):
            yield f"{start} recommended only in {_cases(found)}."
        elif missed:
            yield f"{start} missed in {_cases(missed)}."


def _wrong(results: Sequence[Result], standards: Mapping[str, Standard]) -> Iterator[str]:
    wrong: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        for key, why in _detail(result, "wrong").items():
            wrong.setdefault((key, why), []).append(result)
    for (key, why), found in wrong.items():
        title = standards[key].title if key in standards else key
        yield f"{title} is {why}, yet is recommended in {_cases(found)}."


def _detail(result: Result, name: str) -> Any:
    return result.grade.details[name]


def _cases(results: Iterable[Result]) -> str:
    return ", ".join(dict.fromkeys(result.case.id for result in results))


ADVISOR_SCORES = {name: name.replace("_", " ") for name in NAMES}


def checker_findings(study: DefectsStudy, results: Sequence[Result]) -> Findings:
    evaluation = Evaluation(study, results)
    usual = default_declaration(evaluation)
    numbers = {"defects": list(_tallies(usual.table)), **usual.numbers}
    limitations = [study.config.labels] if study.config.labels else []
    report = replace(usual, breakdowns=["defect"], numbers=numbers, limitations=limitations)
    return build_findings(report, causes_of(evaluation))


def _tallies(table: ResultsTable) -> Iterator[dict[str, Any]]:
    """For each cell and defect, how many trials found the fault, and how many left sound data alone."""
    for cell in table.cells:
        for defect, same in cell.split("defect").items():
            row = cell_columns(cell) | {"defect": defect}
            for score in (FOUND, LEFT_ALONE):
                marks = [mark for mark in same.values(score) if mark is not None]
                row[score] = {"right": int(sum(marks)), "of": len(marks)}
            yield row


def advisor_findings(study: StandardsStudy, results: Sequence[Result]) -> Findings:
    table = ResultsTable.of(Evaluation(study, results))
    scored = table.keep(["stopping" in result.grade.details for result in results])
    cells = {cell.results[0].cell.name: cell.results for cell in scored.cells}
    titles = {name: cell_name(own[0].cell) for name, own in cells.items()}
    stopping = {name: stopping_errors(own) for name, own in cells.items()}
    found = {name: patterns(own, study.registry.standards) for name, own in cells.items()}
    nothing = Paragraph("Every expected record is recommended, and no wrong one.")
    return build_findings(
        Declaration(
            title=study.config.title or f"Seeded defects: {study.config.name}",
            table=table,
            scores=ADVISOR_SCORES,
            plotted=len(NAMES),
            breakdowns=["defect"],
            mapped=NAMES,
            trial_row=_trial_row,
            trial_filters=["outcome", "outcome matches"],
            sections=[
                Section("Stopping", [_stopping_table({titles[name]: stopping[name] for name in cells})]),
                *(
                    Section(titles[name], [Bullets(lines) if lines else nothing])
                    for name, lines in found.items()
                ),
            ],
            numbers={"stopping": stopping, "findings": found},
            limitations=[
                *filter(None, [study.config.labels]),
                "Seeded defects are faults that were put in on purpose. They do not show how real deposits "
                "fare.",
                f"The cases come from {counted(len(table.split('group')), 'base profile')}. Each base is one "
                "cluster, so intervals are wide, and one base alone gives none.",
            ],
        )
    )


def _stopping_table(stopping: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = []
    for agent, counts in stopping.items():
        errors = (f"{counts[name]} ({percent(counts[f'{name}_share'])})" for name in STOPPING_ERRORS)
        rows.append([agent, counts["runs"], *errors, counts["failed"]])
    return Table(
        "The two ways to stop wrongly. A failed run is neither, and is left out of both shares.",
        ["agent", "runs", "stopped needlessly", "answered needlessly", "failed"],
        rows,
    )


def _trial_row(result: Result) -> dict[str, Any]:
    notes = f"defect: {result.case.tags['defect']}\n{result.grade.details.get('reasons', '')}"
    # The reason stands apart, so that a filter for `abstained` finds every abstention.
    outcome, _, reason = str(result.grade.answer or STATUSES[result.status]).partition(" (")
    return {
        "case": trial_detail(result, result.case.id, notes.strip()),
        "outcome": (outcome, reason.removesuffix(")")) if reason else outcome,
        **{title: result.value(name) for name, title in ADVISOR_SCORES.items()},
    }
