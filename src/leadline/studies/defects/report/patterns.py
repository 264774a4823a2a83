"""What stands out in one advisor's results, record by record."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from leadline.core.phrases import counted
from leadline.core.results import Result
from leadline.studies.defects.casebook import Expectation
from leadline.studies.defects.registry import Standard

STOPPING_ERRORS = ("stopped_needlessly", "answered_needlessly")


def stopping_errors(results: Sequence[Result]) -> dict[str, Any]:
    """Each error's count and share. A failed run is neither, and is in neither share."""
    counts = Counter(str(result.grade.details["stopping"]) for result in results)
    decided = len(results) - counts["failed"]
    return {
        "runs": len(results),
        "failed": counts["failed"],
        **{name: counts[name] for name in STOPPING_ERRORS},
        **{f"{name}_share": counts[name] / decided if decided else None for name in STOPPING_ERRORS},
    }


def patterns(results: Sequence[Result], standards: Mapping[str, Standard]) -> list[str]:
    return [*_missed(results, standards), *_wrong(results, standards)]


def _missed(results: Sequence[Result], standards: Mapping[str, Standard]) -> Iterator[str]:
    expecting: dict[str, list[Result]] = {}
    for result in results:
        for key in Expectation.model_validate(result.case.reference).include:
            expecting.setdefault(key, []).append(result)
    for key, expected in expecting.items():
        found = [result for result in expected if key in _detail(result, "recommended")]
        missed = [result for result in expected if key not in _detail(result, "recommended")]
        count = len({result.case.id for result in expected})
        start = f"{standards[key].title} is expected in {counted(count, 'case')}, and is"
        if not any(key in _detail(result, "recommended") for result in results):
            yield f"{start} never recommended."
        elif found and len(found) < len(missed):
            yield f"{start} recommended only in {_cases(found)}."
        elif missed:
            yield f"{start} missed in {_cases(missed)}."


def _wrong(results: Sequence[Result], standards: Mapping[str, Standard]) -> Iterator[str]:
    wrong: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        for key, why in _detail(result, "wrong").items():
            wrong.setdefault((key, why), []).append(result)
    for (key, why), found in wrong.items():
        title = standards[key].title if key in standards else key
        yield f"{title} is {why}, yet is recommended in {_cases(found)}."


def _detail(result: Result, name: str) -> Any:
    return result.grade.details[name]


def _cases(results: Iterable[Result]) -> str:
    return ", ".join(dict.fromkeys(result.case.id for result in results))
