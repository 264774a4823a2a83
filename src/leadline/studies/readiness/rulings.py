"""`gold/STUDY/reviews.yml`: rulings on single answers, by people and models, which stand in for marks."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from leadline.core.cases import same_value
from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.privacy import held_out_part
from leadline.core.records import Frozen
from leadline.core.results import CORRECT, DOUBTFUL, RULED_BY_MODEL, Grade, Score
from leadline.core.storage.project import Project
from leadline.data.yaml_files import load_stored, yaml_text
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import SHARES, UNREADABLE, Reference

FORMAT = 2
HEADING = "# Rulings on answers. `leadline review` writes this file. Each holds while its reference does.\n"
RULED = "ruled"


class Ruling(Frozen):
    case: str
    answer: str
    reference: Reference
    correct: bool
    why: str
    date: str = ""
    model: str = ""
    """The model that ruled. It is empty for a person."""
    question: str = ""
    """For a model's ruling, the `question_hash` of what it was shown."""

    def fits(self, case: str, answer: object, reference: Reference) -> bool:
        return (self.case, self.answer) == (case, answer) and same_value(self.reference, reference)


class Rulings(Frozen):
    format: int = FORMAT
    rulings: tuple[Ruling, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Rulings":
        """With its held-out part."""
        parts = filter(None, (load_stored(each, cls) for each in (path, held_out_part(path))))
        return cls(rulings=tuple(dict.fromkeys(ruling for part in parts for ruling in part.rulings)))

    def write(self, path: Path) -> None:
        rulings = [each.model_dump(mode="json", exclude_defaults=True) for each in self.rulings]
        write_atomically(path, HEADING + yaml_text({"format": FORMAT, "rulings": rulings}))

    def with_rulings(self, rulings: Iterable[Ruling]) -> "Rulings":
        """An answer keeps a person's latest ruling and a model's, so that the two can be compared."""
        new = Rulings(rulings=tuple(rulings))
        kept = (
            each
            for each in self.rulings
            if not new.find(each.case, each.answer, each.reference, by_model=bool(each.model))
        )
        return Rulings(rulings=(*kept, *new.rulings))

    def only(self, keep: Callable[[str], bool]) -> "Rulings":
        return Rulings(rulings=tuple(each for each in self.rulings if keep(each.case)))

    @property
    def digests(self) -> list[str]:
        held = (each.model_dump(exclude={"why", "date"}, exclude_defaults=True) for each in self.rulings)
        return sorted(map(hash_json, held))

    @property
    def agreements(self) -> list[tuple[str, bool]]:
        """For each answer that both a model and a person ruled on: the model, and whether they agreed."""
        return [
            (each.model, each.correct == person.correct)
            for each in self.rulings
            if each.model and (person := self.find(each.case, each.answer, each.reference))
        ]

    def covers(self, case: str) -> bool:
        return case in self._by_case

    def find(self, case: str, answer: object, reference: Reference, by_model: bool = False) -> Ruling | None:
        fitting = (each for each in self._by_case.get(case, ()) if each.fits(case, answer, reference))
        return next((each for each in fitting if bool(each.model) == by_model), None)

    def deciding(self, grade: Grade, question: Question, reference: Reference) -> Ruling | None:
        """A person's always decides. A model's decides a doubtful mark, while the question is unchanged."""
        if ruling := self.find(question.id, grade.answer, reference):
            return ruling
        ruling = self.find(question.id, grade.answer, reference, by_model=True)
        is_doubtful = DOUBTFUL in grade.scores and grade.scores[DOUBTFUL].value
        return ruling if ruling and is_doubtful and ruling.question == question_hash(question) else None

    def applied(self, grade: Grade, question: Question, reference: Reference) -> Grade:
        if not (ruling := self.deciding(grade, question, reference)):
            return grade
        who = f"The model {ruling.model}" if ruling.model else "A person"
        reason = f"{who} ruled it {'right' if ruling.correct else 'wrong'}: {ruling.why}"
        scores = {
            CORRECT: Score.of(ruling.correct, reason),
            UNREADABLE: Score.of(False),
            DOUBTFUL: Score.of(False),
            RULED_BY_MODEL if ruling.model else RULED: Score.of(True, ruling.model),
        }
        shares = {name: Score.of(1) for name in SHARES.get(question.kind, ()) if ruling.correct}
        return grade.model_copy(update={"scores": grade.scores | scores | shares})

    @cached_property
    def _by_case(self) -> dict[str, list[Ruling]]:
        return grouped(self.rulings, lambda each: each.case)


def question_hash(question: Question) -> str:
    return hash_json([question.prompt, question.marking])[:12]


def rulings_path(project: Project, study: str) -> Path:
    return project.path(Path("gold", file_name(study), "reviews.yml"))
