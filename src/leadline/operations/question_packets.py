"""Writes the questions' wording alone, for a second author or a human baseline."""

from dataclasses import dataclass
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.readiness.packets import write_sheet


@dataclass(frozen=True)
class Packet:
    study: str
    file: str
    questions: list[str]
    """Their ids, which the sheet does not show."""


def write_question_packet(
    sheet: Path | str, *overrides: str, project: Path | str = ".", held_out: bool = False
) -> Packet:
    """Write a sheet with nothing but the questions' wording. `import_runs` takes it back.

    Args:
        sheet: A new CSV file.
        overrides: `cases=`, `tier=` and `tag=` choose among the questions.
        held_out: Also write the held-out questions.

    Raises:
        InputError: The file exists, or no question is left to write.
    """
    study = readiness_study(Project.find(project), Request.parse(overrides))
    study.require_questions()
    asked = study.key.asked_on(study.questions, study.config.release)
    if not (shown := [each for each in asked if held_out or not each.held_out]):
        raise InputError("There is no question to write. Held-out ones need --held-out.")
    write_sheet(shown, Path(sheet))
    return Packet(study.config.name, str(sheet), [each.id for each in shown])
