"""One run of a reasoner: its research trial, and the inference trial of its predictor."""

from dataclasses import dataclass
from functools import cached_property

from leadline.core.hashing import hash_json
from leadline.core.records import Record
from leadline.core.results import Result
from leadline.core.storage.store import Store
from leadline.studies.holdout.inference import Inferred

RESEARCH = "research"
INFERENCE = "inference"
SHORT_ID = 12


@dataclass(frozen=True)
class Run:
    result: Result

    @property
    def id(self) -> str:
        """What `leadline show` takes."""
        return self.result.trial.key[:SHORT_ID]

    @property
    def budget(self) -> int:
        return int(str(self.result.case.input.data["budget"]))

    @property
    def seed(self) -> int:
        return int(str(self.result.case.input.data["seed"]))

    @property
    def slot(self) -> tuple[int, int]:
        """Runs with the same slot and budget are paired."""
        return self.seed, self.result.trial.repeat

    @property
    def research(self) -> Record | None:
        return self.result.stages[0].record

    @property
    def inference(self) -> Record | None:
        return next((stage.record for stage in self.result.stages[1:] if stage.complete), None)

    @property
    def predictor(self) -> str | None:
        """The hash under which the reasoner's files were frozen when its trial ended."""
        return hash_json(self.research.outcome.files) if self.research else None

    @cached_property
    def inferred(self) -> Inferred | None:
        return Inferred.model_validate_json(self.inference.outcome.answer) if self.inference else None

    @property
    def failure(self) -> str | None:
        """The category, if the run ended without success."""
        if self.result.status == "error":
            return "error"
        failure = self.result.grade.details.get("failure")
        return str(failure) if failure else None


def changed_files(research: Record, store: Store) -> list[str]:
    """The predictor's files that no longer have their frozen hashes."""
    return [name for name, digest in research.outcome.files.items() if not store.has_file(digest)]
