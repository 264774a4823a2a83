"""The commands that only a readiness study has. Each opens the study, and leaves the work to it."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.errors import InputError
from leadline.core.phrases import counted
from leadline.core.plans import AnyStudy
from leadline.core.privacy import revealing
from leadline.core.storage.project import Project
from leadline.core.studies import ReferenceMove
from leadline.data.releases.extracts import Extract
from leadline.data.releases.local_releases import LocalRelease
from leadline.operations.compare import compared
from leadline.operations.config.files import edited
from leadline.operations.config.release_names import as_yaml_text
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, open_study, restore_pulled, select
from leadline.operations.evidence import confirming_results
from leadline.operations.init import patterns, release_source, uninterpolated
from leadline.operations.running import Display, no_display, run_errand, spending
from leadline.results.scoresheets import Header
from leadline.studies.readiness.accepted import Reason
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.explain.explanations import Explanation
from leadline.studies.readiness.explaining import explained
from leadline.studies.readiness.release_tables import ReleaseTables, declare, files_at, files_under_test
from leadline.studies.readiness.releases import AddedRelease, admit, admit_in_place, decide
from leadline.studies.readiness.review import (
    Judging,
    ReviewedAnswer,
    Suggestions,
    is_worth_reviewing,
    reviewed_answers,
    rule_on,
)
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.tracing import traced_moves

log = logging.getLogger(__name__)


def list_references(
    *overrides: str, project: Path | str = ".", held_out: bool = False
) -> list[ReferenceMove]:
    """Each reference that differs between releases, with its causes and its decision or `undecided`.

    With `release=NAME`, only those that this release moves.

    Args:
        held_out: Also give the values, causes and reasons of held-out questions.

    Raises:
        InputError: The study has no releases, or its data or gold are bad.
    """
    request = Request.parse(overrides)
    with revealing(held_out):
        study = readiness_study(Project.find(project), request)
        study.require_questions()
        return traced_moves(study, request.get("release"))


def decide_references(
    cases: Sequence[str] | None,
    *overrides: str,
    reason: Reason,
    why: str,
    causes: Sequence[str] = (),
    project: Path | str = ".",
) -> tuple[list[str], Path]:
    """Record why a release moved these references, in place of any earlier decision. It buys nothing.

    Args:
        cases: Their ids, or None for all that are undecided on the release.
        overrides: `release=NAME` names the release, which is otherwise the one under test.
        reason: `corrected` if the earlier data was wrong, `defect` if this release is, `grown` if neither.
        causes: With None for `cases`, take only those that have no cause but these `table.column` or `table`.

    Returns:
        The cases, and the path to commit.

    Raises:
        InputError: The release does not move one of the cases, or the decision would leave no reference.
    """
    study = readiness_study(Project.find(project), Request.parse(overrides))
    study.require_questions()
    return decide(
        study,
        [cases] if isinstance(cases, str) else cases,
        reason,
        why,
        [causes] if isinstance(causes, str) else causes,
    )


def readiness_study(project: Project, request: Request) -> ReadinessStudy:
    study = open_study(project, request)
    if not isinstance(study, ReadinessStudy):
        raise InputError(
            f"study={study.config.name} has no releases. Name a readiness study with study=NAME."
        )
    study.require_cases(study.only)
    return study


def add_release(
    name: str,
    source: Path | str,
    *overrides: str,
    rev: str | None = None,
    exclude: Sequence[str] = (),
    replace: bool = False,
    project: Path | str = ".",
    held_out: bool = False,
) -> AddedRelease:
    """List a release after the others, make it the one under test, and say what it moves.

    Args:
        source: A DuckDB file, a folder of tables, or a catalog's path or URL.
        rev: A tag, branch or commit of the git repository that holds the source. Its checkout is not touched.
        exclude: Files to leave out, as in a `.gitignore`. They add to those that the last release left out.
        replace: Take the place of the release of this name, which stays listed as `NAME.replaced-1`.
        held_out: Also give the values that it moves for held-out questions.

    Raises:
        InputError: The name is taken, or the data or the questions are bad. Nothing is changed.
    """
    found = Project.find(project)
    with revealing(held_out):
        study = readiness_study(found, Request.parse(overrides))
        located = release_source(name, str(source), rev)
        extract = Extract.of(located, rev, [*study.sources.last_excluded(), *patterns(exclude)])
        place = _portable(located, found)
        # The references go first. Otherwise a kill in between would leave the new release to supply them.
        added = (admit_in_place if replace else admit)(study, name, place, extract)
    _list_release(found, study.config.name, name, uninterpolated(place), added.previous)
    return added


def _portable(source: str, project: Project) -> str:
    """A path inside the project is kept relative, so that a clone finds it."""
    inside = "://" not in source and Path(source).is_relative_to(project.root)
    return Path(source).relative_to(project.root).as_posix() if inside else source


def _list_release(project: Project, study: str, name: str, source: str, previous: str) -> None:
    """`params.yaml` overlays the study's file, so whichever of the two decides is the one that is edited."""
    conf = project.root / "conf" / "study" / f"{study}.yaml"
    with edited(project.root / "params.yaml") as params, edited(conf) as own:
        studies = params.get("studies") or {}
        if study in studies and not studies[study]:
            studies[study] = {}
        overlay = studies.get(study, own)
        listed = (overlay if "releases" in overlay else own).setdefault("releases", {})
        for each in (own.get("releases", {}), overlay.get("releases", {})):
            if (key := _key_of(each, name)) is not None:
                listed = each
                if previous != name and previous not in each:
                    each.insert(list(each).index(key), previous, each[key])
        listed[as_yaml_text(name) if (key := _key_of(listed, name)) is None else key] = source
        overlay["release"] = as_yaml_text(name)


def _key_of(listed: Iterable[object], name: str) -> object | None:
    """A name that was listed by hand may be a number or a date to YAML."""
    return next((key for key in listed if str(key) == name), None)


def read_tables(
    *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> ReleaseTables:
    """How the release under test is read. Each guess gets a note.

    Args:
        source: A folder or file to read in its place, which needs no project.

    Raises:
        InputError: A file cannot be read in any way, or the release is a catalog.
    """
    with _opened(Request.parse(overrides), source, project) as release:
        return ReleaseTables.of(release)


def declare_readings(
    ids: Sequence[str], *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> list[Path]:
    """Write readings that a refused question offered into the release's `datapackage.json`.

    Returns:
        The files that were written.

    Raises:
        InputError: No doubt offers one of the ids, or the release is not a folder.
    """
    with _opened(Request.parse(overrides), source, project) as release:
        return declare(release, ids)


def _opened(
    request: Request, source: Path | str | None, project: Path | str
) -> AbstractContextManager[LocalRelease]:
    if source is not None:
        return files_at(Path(source))
    return nullcontext(files_under_test(readiness_study(Project.find(project), request)))


def explain(before: str | Path, after: str | Path, *overrides: str, project: Path | str = ".") -> Explanation:
    """Trace each reference that moved to its tables and columns, and each flipped case to a tool call.

    It takes the arguments of `compare`, and needs no model and no stored trial.

    Raises:
        InputError: As for `compare`.
    """
    found = Project.find(project)
    comparison, studies = compared(before, after, Request.parse(overrides), Path(project))
    restore_pulled(found, comparison.after.header.study)

    def reopen(side: Header) -> AnyStudy:
        return open_study(found, Request().choosing(study=side.study, release=f"'{side.factors['release']}'"))

    return explained(comparison, studies, reopen, found.store)


def review(*overrides: str, project: Path | str = ".", held_out: bool = False) -> list[ReviewedAnswer]:
    """Each distinct answer of the stored trials, the doubtful ones first.

    An offline agent's answers are given only if they are doubtful, or the agent is named.

    Args:
        held_out: Also give the answers to held-out questions.

    Raises:
        InputError: The study is not one of questions, or its data or gold are bad.
    """
    with revealing(held_out):
        study, answers = _answers(Project.find(project), Request.parse(overrides))
    shown = [each for each in answers if held_out or not study.answer_key[each.case][0].held_out]
    if hidden := len(answers) - len(shown):
        log.info("Left out: %s to held-out questions, which --held-out lists.", counted(hidden, "answer"))
    return shown


def rule(ids: Sequence[str], *overrides: str, correct: bool, why: str, project: Path | str = ".") -> Path:
    """Rule these answers right or wrong, in place of any earlier ruling, and return the path to commit.

    Args:
        ids: Those that `review` gives. A ruling holds for every trial with that answer and that reference.

    Raises:
        InputError: No stored answer has one of the ids, or `why` is empty.
    """
    study, answers = _answers(Project.find(project), Request.parse(overrides))
    return rule_on(study, answers, ids, correct, why)


def suggest_rulings(
    *overrides: str, project: Path | str = ".", max_usd: float | None = None, display: Display = no_display
) -> Suggestions:
    """Have the model that `model=` names rule on the doubtful marks of every agent.

    Each ruling is a trial that is paid for once. It counts until a person rules on that answer.

    Args:
        max_usd: The same as the override `max_usd=`. Without it or LEADLINE_MAX_USD, nothing is spent.
        display: Shows the progress.

    Raises:
        InputError: The overrides do not name one model, or a ruling would cost money unasked.
    """
    found, request = Project.find(project), Request.parse(overrides, max_usd)
    chosen = one_model(found, request, "rule")
    study, answers = _answers(found, request.without_groups("model", "effort"))
    judging = Judging(study, [each for each in answers if each.doubtful])
    cell = judging.cell(chosen.cells[0].contestant)
    with spending(found, request) as ledger:
        run_errand(Selection(judging, chosen.options, [cell]), ledger, display, "ruling")
    return judging.record_rulings(cell, ledger.spend().usd)


def one_model(project: Project, request: Request, job: str) -> Selection:
    """The cells of the model that the user has named to do a job, such as `rule`."""
    chosen = select(project, request, running=True, reads_gold=False)
    named = {cell.contestant.model + cell.contestant.effort: cell.contestant for cell in chosen.cells}
    if not request.get("model") or len(named) != 1:
        raise InputError(f"Name the one model that is to {job}, as in model=sonnet-5-5 max_usd=1.")
    [agent] = named.values()
    if is_offline(agent.role):
        raise InputError(f"model={agent.model} is an offline {agent.role}, and cannot {job}. Name a model.")
    return chosen


def _answers(project: Project, request: Request) -> tuple[QuestionStudy[Any], list[ReviewedAnswer]]:
    selection = select(project, request)
    if not isinstance(study := selection.study, QuestionStudy):
        raise InputError(
            f"study={study.config.name} has no questions. Name a readiness study with study=NAME."
        )
    stored = selection.stored()
    every = (*stored.results, *confirming_results(stored))
    results = [each for each in every if request.get("model") or is_worth_reviewing(each)]
    return study, reviewed_answers(study, results)
