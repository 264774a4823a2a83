"""`gold/STUDY/reviews.yml`: a person's rulings on single answers, which stand in for the scorer's marks."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from leadline.core.cases import same_value
from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.held_out import held_out_part
from leadline.core.records import Frozen, require_readable
from leadline.core.results import CORRECT, Grade, Score
from leadline.core.storage.project import Project
from leadline.data.yaml_files import load_yaml, read_yaml, yaml_text
from leadline.studies.readiness.scoring import UNREADABLE, Reference

FORMAT = 1
HEADING = "# Rulings on answers. `leadline review` writes this file. Each holds while its reference does.\n"
RULED = "ruled"


class Ruling(Frozen):
    case: str
    answer: str
    reference: Reference
    correct: bool
    why: str
    date: str = ""

    def fits(self, case: str, answer: object, reference: Reference) -> bool:
        return (self.case, self.answer) == (case, answer) and same_value(self.reference, reference)


class Rulings(Frozen):
    format: int = FORMAT
    rulings: tuple[Ruling, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Rulings":
        """With its held-out part."""
        parts = filter(None, map(cls.read_part, (path, held_out_part(path))))
        return cls(rulings=tuple(dict.fromkeys(ruling for part in parts for ruling in part.rulings)))

    @classmethod
    def read_part(cls, path: Path) -> "Rulings | None":
        if not path.exists():
            return None
        require_readable(path, read_yaml(path), FORMAT)
        return load_yaml(path, cls)

    def write(self, path: Path) -> None:
        text = yaml_text(self.model_dump(mode="json"))
        write_atomically(path, HEADING + text)

    def with_ruling(self, ruling: Ruling) -> "Rulings":
        """In place of any earlier one on that answer."""
        kept = (each for each in self.rulings if not each.fits(ruling.case, ruling.answer, ruling.reference))
        return Rulings(rulings=(*kept, ruling))

    def only(self, keep: Callable[[str], bool]) -> "Rulings":
        return Rulings(rulings=tuple(each for each in self.rulings if keep(each.case)))

    @property
    def digests(self) -> list[str]:
        return sorted(hash_json(each.model_dump(exclude={"why", "date"})) for each in self.rulings)

    def covers(self, case: str) -> bool:
        return case in self._by_case

    def find(self, case: str, answer: object, reference: Reference) -> Ruling | None:
        return next(
            (each for each in self._by_case.get(case, ()) if each.fits(case, answer, reference)), None
        )

    def applied(self, grade: Grade, case: str, reference: Reference) -> Grade:
        if not (ruling := self.find(case, grade.answer, reference)):
            return grade
        reason = f"A person ruled it {'right' if ruling.correct else 'wrong'}: {ruling.why}"
        scores = {
            CORRECT: Score.of(ruling.correct, reason),
            UNREADABLE: Score.of(False),
            RULED: Score.of(True),
        }
        shares = {
            name: Score.of(1) for name in ("precision", "recall") if name in grade.scores and ruling.correct
        }
        return grade.model_copy(update={"scores": grade.scores | scores | shares})

    @cached_property
    def _by_case(self) -> dict[str, list[Ruling]]:
        return grouped(self.rulings, lambda each: each.case)


def rulings_path(project: Project, study: str) -> Path:
    return project.path(Path("gold", file_name(study), "reviews.yml"))
