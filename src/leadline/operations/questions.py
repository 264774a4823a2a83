"""Writing a study's questions: drafting them, accepting drafts, and listing them."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import locked
from leadline.core.errors import InputError
from leadline.core.phrases import counted
from leadline.core.privacy import revealing
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.model_drafts import ModelWork, draft_with_model
from leadline.operations.readiness import readiness_study
from leadline.operations.running import Display, no_display
from leadline.studies.readiness import accepting
from leadline.studies.readiness.accepting import AcceptedDrafts
from leadline.studies.readiness.doubts import DoubtFinder
from leadline.studies.readiness.drafts import Draft, DraftsFile
from leadline.studies.readiness.listing import ListedQuestion, listed_questions
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import as_observed
from leadline.studies.readiness.study import ReadinessStudy

log = logging.getLogger(__name__)


def list_questions(
    *overrides: str, project: Path | str = ".", held_out: bool = False
) -> list[ListedQuestion]:
    """Each question beside its reference, its doubts and who checked it. It runs no trial.

    Args:
        overrides: `release=`, `cases=`, `tier=` and `tag=` choose what is listed.
        held_out: Also give the held-out questions.

    Raises:
        InputError: The study has no releases or no questions, or its data or questions cannot be read.
    """
    with revealing(held_out):
        study = readiness_study(Project.find(project), Request.parse(overrides))
        study.require_questions()
        shown = list(listed_questions(study))
    if not held_out and (hidden := sum(each.held_out for each in study.questions)):
        log.info("Left out: %s, which --held-out lists.", counted(hidden, "held-out question"))
    return shown


@dataclass(frozen=True)
class Drafted:
    drafts: list[Draft]
    """The new ones, without any that were held out."""
    file: Path
    acceptance: AcceptedDrafts | None = None
    by_model: ModelWork | None = None


def draft_questions(
    *overrides: str,
    count: int,
    seed: int = 0,
    accept: bool = False,
    hold_out: float = 0,
    file_format: str | None = None,
    project: Path | str = ".",
    max_usd: float | None = None,
    display: Display = no_display,
) -> Drafted:
    """Add checked questions to the study's file of drafts. None repeats an earlier draft or a question.

    Args:
        overrides: With `model=NAME` that model writes them, in trials that are paid for once.
        count: How many. Templates give flagged drafts on top of these. Small data may give fewer.
        seed: The same data and seed give the same drafts.
        accept: Take the new drafts that have no flag into the study, as `accept_questions` does.
        hold_out: With `accept`, the share to hold out.
        file_format: `yml`, `csv` or `xlsx`. The default is that of the waiting drafts, or else `yml`.
        max_usd: The same as the override `max_usd=`. Without it or LEADLINE_MAX_USD, nothing is spent.
        display: Shows the progress of a model's trials.

    Raises:
        InputError: The study has no releases, or its data, gold or file of drafts are bad.
    """
    _require_share(hold_out)
    if count < 1 or (hold_out and not accept):
        raise InputError("--count must be 1 or more." if count < 1 else "--hold-out goes with --accept.")
    found, request = Project.find(project), Request.parse(overrides, max_usd)
    with _turn(found):
        study = readiness_study(found, request)
        file = DraftsFile(found, study.config.name, file_format)
        file.read()  # A broken file is refused before any work is done.
        if request.get("model"):
            drafts, work = draft_with_model(study, file, request, count, seed, display)
        else:
            drafts, work = _from_templates(study, file, count, seed), None
        file.add(drafts)
        if not (accept and (ids := [each.id for each in drafts if not each.flags])):
            return Drafted(drafts, file.path, by_model=work)
        done = accepting.accept(study, file, ids, hold_out, seed, is_named=False)
    return Drafted([each for each in drafts if each.id not in done.held_out], file.path, done, work)


def _from_templates(study: ReadinessStudy, file: DraftsFile, count: int, seed: int) -> list[Draft]:
    from leadline.studies.readiness.coverage.choosing import gap_filling_drafts  # It loads DuckDB.

    waiting = file.read()
    taken = {*file.offered(), *study.case_ids(), *(each.id for each in waiting)}
    # A model's SQL runs only in the sandbox until it is accepted.
    earlier = [each for each in waiting if each.origin == "template" and not each.flags]
    with closing(gap_filling_drafts(study, count, seed, earlier, taken)) as questions:
        return _with_doubts(study, questions, count)


def _with_doubts(study: ReadinessStudy, questions: Iterable[Question], count: int) -> list[Draft]:
    """The first `count` that are in no doubt, and as flagged drafts the others among them."""
    drafts, release = [], study.key.anchor
    with DoubtFinder(study, release) as doubts:
        for question in questions:
            [result] = study.key.results([question], release)
            flags = list(doubts.of(question, result))
            drafts.append(Draft.of(question, "template", as_observed(question, result), flags))
            if not (count := count - (not flags)):
                break
    return drafts


def accept_questions(
    ids: Sequence[str] | None = None,
    *overrides: str,
    hold_out: float = 0,
    seed: int = 0,
    project: Path | str = ".",
) -> AcceptedDrafts:
    """Check waiting drafts again, add them to the study's questions, and accept their references.

    Args:
        ids: The drafts to take, flagged or not. None takes all that have no flag and pass the checks.
        hold_out: The share of them to hold out, from 0 to 1. Whole groups are drawn at random.
        seed: For that draw.

    Raises:
        InputError: No drafts wait, or one that is named is absent or fails a check. Nothing is changed.
    """
    _require_share(hold_out)
    found = Project.find(project)
    with _turn(found):
        study = readiness_study(found, Request.parse(overrides))
        named = [ids] if isinstance(ids, str) else ids
        file = DraftsFile(found, study.config.name)
        return accepting.accept(study, file, named, hold_out, seed, is_named=ids is not None)


def _require_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"--hold-out is a share from 0 to 1, such as 0.2. It is {share}.")


def _turn(project: Project) -> AbstractContextManager[bool]:
    """Two commands that edit the drafts at once would lose one's work."""
    return locked(project.state / "drafts.lock")
