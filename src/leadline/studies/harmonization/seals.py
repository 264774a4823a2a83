"""The seals of phase B: the hash of each output, from before its reference came."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from leadline.core.cells import file_name
from leadline.core.errors import validated
from leadline.core.findings import Check
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Record
from leadline.core.results import Result
from leadline.core.studies import AbstractStudy
from leadline.data.text import read_json
from leadline.studies.harmonization.config import HarmonizationConfig, HarmonizationSetting
from leadline.studies.harmonization.outputs import EXECUTION

SealedStudy = AbstractStudy[HarmonizationConfig, HarmonizationSetting]


class Seal(Frozen):
    package: str
    output: str
    """The hash of the trial's last message and files."""
    at: str


class Seals(Frozen):
    format: Literal[1] = 1
    trials: dict[str, Seal] = {}


def seals_path(study: SealedStudy) -> Path:
    return study.project.root / "seals" / f"{file_name(study.config.name)}.json"


def check_seals(study: SealedStudy, results: Sequence[Result]) -> Check:
    sealed = {key: (each.package, each.output) for key, each in read_seals(study).trials.items()}
    scored = blind_outputs(study, [result for result in results if result.case.reference is not None])
    if broken := sorted({found[0] for key, found in scored.items() if sealed.get(key) != found}):
        return Check(False, f"Some output for {', '.join(broken)} was not sealed before its reference came.")
    return Check(True, f"{len(scored)} scored outputs match their seals.")


def blind_outputs(study: SealedStudy, results: Sequence[Result]) -> dict[str, tuple[str, str]]:
    """A trial that is given part of the reference can only follow it, so it has no seal."""
    return {
        stage.record.key: (result.case.id, _output_hash(stage.record))
        for result in results
        if result.cell.contestant.role != "ceiling" and study.setting(result.cell).mode != "harmonizer"
        for stage in result.stages
        if stage.record and stage.complete and stage.trial.stage != EXECUTION
    }


def _output_hash(record: Record) -> str:
    return hash_json([record.outcome.answer, record.outcome.files])


def read_seals(study: SealedStudy) -> Seals:
    path = seals_path(study)
    return validated(Seals, read_json(path), path) if path.exists() else Seals()
