"""Each question beside its reference, its doubts and who checked it. Bad gold is shown, not refused."""

from collections.abc import Iterator
from dataclasses import dataclass

from leadline.core.errors import InputError
from leadline.core.privacy import is_hidden
from leadline.studies.readiness.doubts import DoubtFinder
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_marked, as_reference, unsound
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.study import ReadinessStudy


@dataclass(frozen=True)
class ListedQuestion:
    id: str
    tier: str
    kind: str
    text: str
    reference: Reference | None
    """What answers on this release are held to. None if the question has no usable one."""
    unit: str | None
    tolerance: str
    group: str | None
    origin: str
    checked_by: list[str]
    """The second references that agree."""
    doubts: list[str]
    held_out: bool


def listed_questions(study: ReadinessStudy) -> Iterator[ListedQuestion]:
    """Those that are asked on the release under test, and are not hidden."""
    release, key = study.config.release, study.key
    asked = [each for each in key.asked_on(study.questions, release) if not is_hidden(each)]
    with DoubtFinder(study, release) as doubts:
        for question, result in zip(asked, key.results(asked, release), strict=True):
            reference, causes = _standing(study, question, result)
            causes += doubts.of(question, result)
            checks = study.second_checks.get(question.id, [])
            yield ListedQuestion(
                **question.model_dump(
                    include={"id", "tier", "kind", "text", "unit", "group", "origin", "held_out"}
                ),
                reference=reference,
                tolerance=str(question.tol),
                checked_by=[each.by for each in checks if each.agrees],
                doubts=[*causes, *(str(each) for each in checks if not each.agrees)],
            )


def _standing(
    study: ReadinessStudy, question: Question, result: QueryResult
) -> tuple[Reference | None, list[str]]:
    """Its reference, and what is amiss with it."""
    release, key = study.config.release, study.key
    causes = unsound(question, result, [result.text] * (release == key.anchor))
    if result.more_rows:
        causes.append("the SQL gives several rows, and the first is the reference")
    try:
        if not (timeline := key.timelines([question]).get(question.id)):
            return as_reference(question, result), causes
        observed = key.value(question, release)
        if timeline.is_undecided(release, observed):
            causes.append(f"{release} gives {observed or 'no value'}, and nobody has decided why it moved")
        return as_marked(question, timeline.mark(release, observed)), causes
    except (ValueError, InputError) as problem:
        cause = str(problem).rpartition(f"{question.id}: ")[2]
        return None, [cause] if result.unsound else [*causes, cause]
