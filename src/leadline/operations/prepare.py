"""Freezes or verifies a holdout study's private sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.studies.holdout.report_tables import set_rows
from leadline.studies.holdout.study import HoldoutStudy


@dataclass(frozen=True)
class Preparation:
    facts: dict[str, Any]
    """The freeze's record, and where it lies."""
    problems: Sequence[str]
    """Any one makes the study's results invalid."""
    sets: Sequence[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return {**self.facts, "valid": not self.problems, "problems": self.problems, "sets": self.sets}


def prepare(*overrides: str, project: Path | str = ".", restore: bool = False) -> Preparation:
    """Freeze the private sets, or verify those that are frozen. No agent runs.

    Args:
        restore: Build the sets again from the seed, and replace any that changed.

    Raises:
        InputError: The study has no holdout, or its specification is bad.
    """
    study = select(Project.find(project), Request.parse(overrides)).study
    if not isinstance(study, HoldoutStudy):
        raise InputError(f"study={study.config.name} has no holdout. Name one that has, such as study=beam.")
    if restore:
        study.freeze = study.vault.open(restore=True)
    facts = {
        "study": study.config.name,
        "protocol": study.spec.protocol,
        "spec_hash": study.spec_hash,
        **study.freeze.record.model_dump(exclude={"format", "sets", "seal"}),
        **({"split": study.split} if study.split else {}),
        "record": str(study.vault.record_path),
        "folder": str(study.vault.folder),
        "scorings": study.exposure().scorings,
    }
    return Preparation(facts, study.freeze.problems, list(set_rows(study)))
