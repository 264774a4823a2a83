"""What a study of questions does wherever its references come from: cases, marks and the report."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from leadline.core.cases import Case, Input
from leadline.core.findings import Findings
from leadline.core.results import Grade, Result
from leadline.core.studies import AbstractStudy
from leadline.studies.readiness.config import ReadinessSetting, ReportedConfig
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import FirstCell
from leadline.studies.readiness.scoring import Reference, mark

ConfigT = TypeVar("ConfigT", bound=ReportedConfig)


class QuestionStudy(AbstractStudy[ConfigT, ReadinessSetting]):
    setting_type = ReadinessSetting

    @abstractmethod
    def all_questions(self) -> Sequence[Question]: ...

    @abstractmethod
    def references(self) -> dict[str, Reference]:
        """For each of `questions` that is asked on the data under test."""

    def raw_values(self) -> dict[str, FirstCell]:
        """What the second SQL gives on the raw files, for each question that has one."""
        return {}

    def results_by_release(self) -> dict[str, list[Result]]:
        """The stored results of the other releases."""
        return {}

    @cached_property
    def questions(self) -> list[Question]:
        return [each for each in self.all_questions() if self.only is None or each.id in self.only]

    def case_ids(self) -> list[str]:
        return [question.id for question in self.all_questions()]

    def grade(self, result: Result) -> Grade:
        question, reference = self.answer_key[result.case.id]
        return mark(result.records[0].outcome.answer, question.kind, reference, question.tol)

    def findings(self, results: Sequence[Result]) -> Findings:
        from leadline.studies.readiness.report.sections import findings

        return findings(self, results)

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
            input=Input(prompt=question.text),
            reference=reference,
            group=question.group or question.id,
            tags={"tier": question.tier},
            held_out=question.held_out,
            marking={"kind": question.kind, **question.tol.model_dump()},
            solution={"sql": question.sql, "kind": question.kind},
        )
