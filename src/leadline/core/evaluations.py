"""A study's scored results, with all that they rest on. Reports and trackers take one of these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from leadline.core.findings import Check
from leadline.core.hashing import hash_json, hash_source
from leadline.core.labels import version_numbers
from leadline.core.plans import AnyStudy, by_cell
from leadline.core.results import Result


@dataclass(frozen=True, eq=False)
class Evaluation:
    study: AnyStudy
    results: Sequence[Result] = field(repr=False)

    @cached_property
    def cells(self) -> list[list[Result]]:
        return by_cell(self.results)

    def oldest_first(self) -> "Evaluation":
        """With the versions of skills and servers in order of number, and then of when they first ran."""

        def age(results: list[Result]) -> tuple[list[int], float]:
            labels = results[0].cell.versions
            starts = [record.started or 0 for each in results for record in each.records if labels]
            return version_numbers(labels), min(starts, default=0)

        return Evaluation(self.study, [each for cell in sorted(self.cells, key=age) for each in cell])

    @property
    def has_labels(self) -> bool:
        """Some cell has a skill or a server."""
        return any(cell[0].cell.versions for cell in self.cells)

    @property
    def has_versions(self) -> bool:
        return bool(self.study.version_factors) or self.has_labels

    @cached_property
    def checks(self) -> dict[str, Check]:
        return dict(self.study.checks(self.results))

    @property
    def valid(self) -> bool:
        return all(check.passed for check in self.checks.values())

    @property
    def complete(self) -> bool:
        """Every planned trial is scored, and no scorer failed."""
        return bool(self.results) and all(
            result.complete and not any(score.error for score in result.grade.scores.values())
            for result in self.results
        )

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {**self.study.hashes(), "code": code_hash()}


@cache
def code_hash() -> str:
    """The hash of the installed package's source."""
    package = Path(__file__).parents[1]
    sources = [*package.rglob("*.py"), *package.glob("report/page.*"), *package.glob("sandbox/inside/*.sh")]
    named = {path.relative_to(package).as_posix(): path for path in sources}
    # Only a wheel holds the files of a new project.
    return hash_json(
        {name: hash_source(path) for name, path in named.items() if not name.startswith("_template/")}
    )
