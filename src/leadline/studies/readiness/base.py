"""What a study of questions does wherever its references come from: cases, marks and the report."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from pydantic import JsonValue

from leadline.core.cases import Case, CaseLabels, Input
from leadline.core.disk.files import locked
from leadline.core.faults import Fault, plain_faults
from leadline.core.records import Json
from leadline.core.results import CORRECT, Grade, Result, Score
from leadline.core.studies import AbstractStudy
from leadline.results.scoresheets import ScoreSheet, with_held_out
from leadline.studies.readiness.config import ReadinessSetting, ReportedConfig
from leadline.studies.readiness.faults import shared_answer
from leadline.studies.readiness.questions import AUTHOR, Question
from leadline.studies.readiness.references import QueryResult
from leadline.studies.readiness.rulings import Ruling, Rulings, rulings_path
from leadline.studies.readiness.scoring import Reference, mark_answer
from leadline.studies.readiness.second_checks import SecondCheck
from leadline.studies.readiness.set_aside import save

ConfigT = TypeVar("ConfigT", bound=ReportedConfig)


class QuestionStudy(AbstractStudy[ConfigT, ReadinessSetting]):
    setting_type = ReadinessSetting
    findings_target = "leadline.studies.readiness.report.sections.findings"

    @abstractmethod
    def all_questions(self) -> Sequence[Question]: ...

    @abstractmethod
    def references(self) -> dict[str, Reference]:
        """For each of `questions` that is asked on the data under test."""

    def raw_values(self) -> dict[str, QueryResult]:
        """What `raw_sql` gives on the raw files, for each question that has one."""
        return {}

    @cached_property
    def second_checks(self) -> dict[str, list[SecondCheck]]:
        """By question, how each of its second references compares with its own."""
        return {}

    @cached_property
    def questions(self) -> list[Question]:
        return [each for each in self.all_questions() if self.only is None or each.id in self.only]

    def case_ids(self) -> list[str]:
        return [question.id for question in self.all_questions()]

    def case_labels(self) -> dict[str, CaseLabels]:
        return {each.id: CaseLabels(_tags(each), each.held_out) for each in self.all_questions()}

    @cached_property
    def origins(self) -> dict[str, str]:
        """By id. It is empty unless some question was drafted."""
        origins = {each.id: each.origin for each in self.all_questions()}
        return origins if set(origins.values()) - {AUTHOR} else {}

    def breakdowns(self, result: Result) -> Json:
        origin = self.origins.get(result.case.id)
        return super().breakdowns(result) | ({"origin": origin} if origin else {})

    def held_out_ids(self) -> list[str]:
        return [question.id for question in self.all_questions() if question.held_out]

    def grade(self, result: Result) -> Grade:
        question, reference = self.answer_key[result.case.id]
        if result.cell.contestant.role == "ceiling" and not question.has_code:
            return Grade(
                scores={CORRECT: Score.not_applicable("The question has no code for the oracle to run.")}
            )
        return self.mark(result.records[0].outcome.answer, question, reference)

    def faults(self, wrong: Sequence[Result]) -> Sequence[Sequence[Fault]]:
        key = self.answer_key
        return plain_faults(wrong, self.checked_cases, lambda own: shared_answer(own, key[own[0].case.id][0]))

    def mark(self, message: str, question: Question, reference: Reference) -> Grade:
        return self.rulings.applied(mark_answer(message, question, reference), question, reference)

    @property
    def rulings_path(self) -> Path:
        return rulings_path(self.project, self.config.name)

    @cached_property
    def rulings(self) -> Rulings:
        self.all_questions()  # Refuses a clone that lacks the held-out part.
        return Rulings.read(self.rulings_path)

    def record_rulings(self, new: Iterable[Ruling]) -> Path:
        """Save them, in place of earlier rulings on the same answers, and return what to commit."""
        with locked(self.project.state / "reviews.lock"):
            rulings = Rulings.read(self.rulings_path).with_rulings(new)
            return save(self.project, self.rulings_path, rulings, self.all_questions())

    def regrade(self, sheet: ScoreSheet) -> ScoreSheet:
        return with_held_out(sheet, self.held_out_ids())

    @cached_property
    def answer_key(self) -> dict[str, tuple[Question, Reference]]:
        references = self.references()
        return {
            question.id: (question, references[question.id])
            for question in self.questions
            if question.id in references
        }

    def cases(self) -> Sequence[Case]:
        return [self._case(question, reference) for question, reference in self.answer_key.values()]

    def _case(self, question: Question, reference: Reference) -> Case:
        return Case(
            id=question.id,
            input=Input(prompt=question.prompt),
            reference=reference,
            group=question.group or question.id,
            tags=_tags(question),
            held_out=question.held_out,
            marking=question.marking,
            solution=solution(question, question.sql),
        )


def _tags(question: Question) -> dict[str, str]:
    return {"tier": question.tier, **question.tags}


def solution(question: Question, sql: str | dict[str, str]) -> Json:
    """What the oracle is given. A published answer is not."""
    code: Json = {"python": question.script} if question.python else {"sql": cast(JsonValue, sql)}
    return code | {"kind": question.kind}
