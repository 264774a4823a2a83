"""A readiness study's data, questions and references: all that tracing and marking again need of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from leadline.core.cases import Case
from leadline.core.cells import DATA
from leadline.core.errors import InputError
from leadline.studies.readiness.accepted import Timeline, Value
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.base import QuestionStudy, solution
from leadline.studies.readiness.config import ReadinessConfig
from leadline.studies.readiness.questions import Question, QuestionFile
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.set_aside import open_questions
from leadline.studies.readiness.sources import Sources


class StudyOnRelease(QuestionStudy[ReadinessConfig]):
    config_type = ReadinessConfig
    version_factors = (DATA,)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.config, self.project)

    @cached_property
    def file(self) -> QuestionFile:
        return open_questions(self.project, self.config.name, self.project.path(self.config.questions))

    def all_questions(self) -> Sequence[Question]:
        return self.file.questions

    def require_questions(self) -> None:
        if not self.all_questions():
            raise InputError(
                f"study={self.config.name} has no questions yet. Run `leadline questions draft` and then "
                f"`leadline questions accept`, or write your own in {self.config.questions}."
            )

    @cached_property
    def key(self) -> AnswerKey:
        return AnswerKey(self.config, self.project, self.file, self.sources, self.sandbox)

    def data_sources(self) -> dict[str, str]:
        config = self.config
        sources = {f"Release {config.release}": config.releases[config.release], "Raw files": config.raw}
        named = {
            title: each if isinstance(each, str) else f"made by {each.function}"
            for title, each in sources.items()
            if each
        }
        if network := config.raw_network:
            named[f"Raw sources, as of {network.as_of}"] = ", ".join(network.allow)
        subject = {"The data, as described to the agents": config.subject} if config.subject else {}
        return subject | named | {"Questions": config.questions}

    def at_version(self, name: str) -> Self:
        if name not in self.config.releases:
            return super().at_version(name)
        other = type(self)(
            self.config.model_copy(update={"release": name}), self.project, self.sandbox, self.only
        )
        other.sources, other.file, other.key = self.sources, self.file, self.key
        return other

    def case_on(
        self,
        release: str,
        question: Question,
        reference: Reference,
        timeline: Timeline | None,
        observed: Value,
    ) -> Case:
        """The question as it stands on a release, which gives the value `observed`."""
        standing = {
            "solution": solution(question, question.sql_on(release, self.key.order)),
            "undecided": bool(timeline and timeline.is_undecided(release, observed)),
            "follows_release": not timeline or timeline.has_grown,
        }
        return super()._case(question, reference).model_copy(update=standing)
