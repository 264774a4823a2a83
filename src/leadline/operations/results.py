"""Reads stored trials: all as a table, or one in full."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.cases import Input
from leadline.core.cells import DATA
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.phrases import counted, printable
from leadline.core.plans import AnyStudy
from leadline.core.privacy import WITHHELD, is_hidden, revealing
from leadline.core.records import Json, Outcome, Record
from leadline.core.results import Result
from leadline.core.running.workspace import cut
from leadline.core.storage.project import Project
from leadline.operations.config.files import choices, pipeline_studies
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study, select, select_all
from leadline.report.tables import cell_text, dollars
from leadline.sandbox.actions import code_listing

if TYPE_CHECKING:
    import pandas


TYPES = {
    **dict.fromkeys(("doubtful", "held_out", "valid", "replayed"), "bool"),
    "correct": "boolean",
    "cost_usd": "float",
    "spent_usd": "float",
    "seconds": "float",
}


def load_results(*overrides: str, project: Path | str = ".", held_out: bool = False) -> "pandas.DataFrame":
    """A row for each stored trial that fits the study's current cases and data, and the overrides.

    Args:
        held_out: Also give the answers and references of held-out cases, which are otherwise empty.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    import pandas

    with revealing(held_out):
        columns, rows = result_rows(Project.find(project), Request.parse(overrides))
    has_partial_marks = any(isinstance(row["correct"], float) for row in rows)
    types = TYPES | {"correct": "float"} if has_partial_marks else TYPES
    return pandas.DataFrame(rows, columns=columns).astype(types)


def result_rows(project: Project, request: Request) -> tuple[list[str], list[Json]]:
    """The columns, and rows that each have them all."""
    from leadline.results.listing import ROW_COLUMNS, listed_rows  # They load pandas.
    from leadline.results.table import ResultsTable

    planned = [ResultsTable.of(each.stored()) for each in select_all(project, request, multirun=True)]
    tables = [table.keep([bool(result.records) for result in table.results]) for table in planned]
    listings = list(map(listed_rows, tables))
    taken = {*ROW_COLUMNS, *(name for listing in listings for row in listing for name in row)}
    rows: list[Json] = []
    for table, listing in zip(tables, listings, strict=True):
        header = table.header
        shared: Json = {"release": header.data_version, "valid": not header.failed_checks}
        # With several selections, as in a sweep over a skill's versions, each row must say which is its own.
        factors = header.factors if len(tables) > 1 else {}
        shared |= _named_apart(factors, taken, "factor.", already="release")
        for row, result, breakdowns in zip(listing, table.results, table.breakdowns(), strict=True):
            own = _named_apart(breakdowns, {*taken, *factors}, "by.", already="tier")
            rows.append((_withheld(row) if is_hidden(result.case) else row) | shared | own)
    names = dict.fromkeys([*ROW_COLUMNS, *(name for row in rows for name in row)])
    columns = [*(name for name in names if name != "trial"), "trial"]
    return columns, [{name: row.get(name) for name in columns} for row in rows]


def _withheld(row: dict[str, Any]) -> dict[str, Any]:
    """A held-out trial keeps its row, so that the table's totals are the report's."""
    failed, error = dict.fromkeys(row["scorer_errors"], WITHHELD), WITHHELD if row["error"] else None
    return row | {"answer": None, "reference": None, "scorer_errors": failed, "error": error}


def _named_apart(values: Mapping[str, Any], taken: Collection[str], prefix: str, *, already: str) -> Json:
    """A name that is taken gets the prefix. The one that `already` has its own column is left out."""
    return {
        prefix + name if name in taken else name: each for name, each in values.items() if name != already
    }


SHOWN_CHARACTERS = 2000
"""Of each tool's output, without --full."""


@dataclass(frozen=True)
class FoundTrial:
    record: Record
    result: Result | None
    """None if the trial no longer fits a study's cases and data."""
    study: AnyStudy | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        from leadline.results.listing import listed_rows  # They load pandas.
        from leadline.results.table import ResultsTable

        row = None
        if self.study and self.result:
            [row] = listed_rows(ResultsTable.of(Evaluation(self.study, [self.result])))
        return {
            **self.record.model_dump(mode="json"),
            "result": row,
            "grade": self.result.grade.model_dump(mode="json") if self.result else None,
        }


def show(trial: str, *overrides: str, project: Path | str = ".", held_out: bool = False) -> FoundTrial:
    """One stored trial with its scores. `trial` is its key, or the start of it.

    Args:
        held_out: Show it even if its case is held out.

    Raises:
        InputError: No stored trial's key starts so, or several do, or its case is held out.
    """
    with revealing(held_out):
        found = find_trial(Project.find(project), trial, Request.parse(overrides))
    if not held_out and _may_be_held_out(Project.find(project), found):
        raise InputError(f"Trial {trial} may be of a held-out case. Add --held-out to show it.")
    return found


def _may_be_held_out(project: Project, found: FoundTrial) -> bool:
    """A trial that fits no current case is shown only if it is known to be of one that is not held out."""
    if found.result:
        return found.result.case.held_out
    # A trial of `STUDY~review` or `STUDY~drafts` may quote a case of STUDY.
    named, case = (
        found.record.labels.get("study", "").partition("~")[0],
        found.record.labels.get("case"),
    )
    for name in [named] if named in choices(project, "study") else pipeline_studies(project):
        study = open_study(project, Request().choosing(study=name))
        if (hidden := study.held_out_ids()) and (case in hidden or case not in study.case_ids()):
            return True
    return False


def find_trial(project: Project, prefix: str, request: Request) -> FoundTrial:
    store = project.store
    keys = store.keys(prefix) if re.fullmatch("[0-9a-f]+", prefix) else []
    keys = [key for key in keys if store.latest(key) or store.partial_transcript(key)]
    if len(keys) != 1:
        cause = f"{len(keys)} trials start" if keys else "No stored trial starts"
        raise InputError(f"{cause} with '{prefix}'. Take a key from the last column of `leadline results`.")
    key = keys[0]
    if record := store.latest(key):
        return _with_current_result(project, record, request)
    steps = tuple(store.partial_transcript(key))
    unfinished = Outcome(status="error", reason="It is still running, or was killed.", transcript=steps)
    return FoundTrial(Record(key=key, keyed={}, labels={}, outcome=unfinished), None)


def _with_current_result(project: Project, record: Record, request: Request) -> FoundTrial:
    if "~" in record.labels.get("study", ""):  # A judge's or a drafter's trial is in no study's results.
        return FoundTrial(record, None)
    named = request.get("study") or record.labels.get("study")
    for study in [named] if named in choices(project, "study") else pipeline_studies(project):
        for stored in _where_it_may_be(project, record, request.choosing(study=study)):
            for result in stored.results:
                if any(stage.trial.key == record.key for stage in result.stages):
                    return FoundTrial(record, result, stored.study)
    return FoundTrial(record, None)


def _where_it_may_be(project: Project, record: Record, request: Request) -> Iterator[Evaluation]:
    """The results on the release under test, and then on the one that the trial ran on."""
    yield (stored := select(project, request).stored())
    ran_on = record.labels.get(DATA, "")
    if not request.get(DATA) and ran_on in stored.study.listed_versions():
        yield select(project, request.choosing(release=ran_on)).stored()


def describe(found: FoundTrial, *, full: bool) -> str:
    return "\n\n".join(f"# {title}\n{text}" for title, text in _parts(found, full) if text)


def _parts(found: FoundTrial, full: bool) -> Iterator[tuple[str, str]]:
    record, result = found.record, found.result
    outcome = record.outcome
    labels = record.labels | ({**result.cell.labels, "case": result.case.id} if result else {})
    cost = dollars(outcome.usage.usd) if outcome.priced else "cost unknown"
    facts = [
        " ".join(f"{name}={value}" for name, value in labels.items() if value),
        f"status: {outcome.status}" + (f" ({outcome.reason})" if outcome.reason else ""),
        f"{cost}, {outcome.usage.tokens:,} tokens, {outcome.turns} turns, "
        f"{outcome.tool_calls} tool calls, {cell_text(outcome.seconds)} s, "
        f"sandbox: {record.environment.get('sandbox', 'not recorded')}",
        *(
            f"{counted(count, 'step')} replayed from release {name}"
            for name, count in outcome.replayed_from.items()
        ),
        f"{dollars(outcome.spent_usd)} of its cost was spent here" if outcome.replayed_from else "",
        f"redo {record.redo}" if record.redo else "",
    ]
    yield f"Trial {record.key}", "\n".join(filter(None, facts))
    if "input" in record.keyed:
        task = Input.model_validate(record.keyed["input"])
        yield "System prompt", task.system
        yield "Prompt", task.prompt
    if full:
        for step in outcome.transcript:
            call = f"{json.dumps(step.arguments, ensure_ascii=False)}\n" if step.kind == "tool" else ""
            yield f"{step.kind} {step.tool}".strip(), call + step.text
    else:
        yield "Code", code_listing(outcome, imported=record.imported)
        for number, step in enumerate((step for step in outcome.transcript if step.kind == "tool"), start=1):
            yield f"Output of call {number} ({step.tool})", cut(step.text, SHOWN_CHARACTERS) or "(no output)"
    yield "Answer", outcome.answer
    yield "Files", "\n".join(f"{name}  sha256 {digest}" for name, digest in outcome.files.items())
    yield "Scores", _scores(result, outcome)
    if result and not result.withheld and isinstance(faults := result.grade.details.get("diagnoses"), list):
        yield "Diagnoses", "\n".join(printable(str(each)) for each in faults)


def _scores(result: Result | None, outcome: Outcome) -> str:
    if outcome.status == "error":
        return "None: an error is not scored, and the next run tries again."
    if not result:
        return "None: it does not fit the current cases and data. Add its run's overrides, such as release=."
    if result.withheld:
        return "None yet: a replay is scored once all its cell's trials have ended."
    lines = [
        f"{name}: {'scorer error' if score.error else cell_text(score.value)}. {score.reason}".strip()
        for name, score in result.grade.scores.items()
    ]
    later = [
        f"{stage.trial.stage} trial: {stage.trial.key}" for stage in result.stages if len(result.stages) > 1
    ]
    return "\n".join([f"reference: {json.dumps(result.case.reference, ensure_ascii=False)}", *lines, *later])
