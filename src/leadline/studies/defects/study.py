"""Does a checking agent find planted faults, and leave clean data alone?"""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.conditions import text_mount
from leadline.core.errors import InputError
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.trials import Trial
from leadline.data.text import read_json
from leadline.studies.defects.casebook import CaseFile, CheckerCase, ExpectedFindings, SeededStudy
from leadline.studies.defects.config import DefectsConfig
from leadline.studies.defects.scoring import FOUND, LEFT_ALONE, grade_reply

LARGEST_BASE_BYTES = 200_000
# These words are in paid keys.
REPLY_FORM = (
    'End your reply with one JSON object: {{"status": STATUS, "findings": [TEXT, ...]}}. STATUS is one of '
    "{statuses}. Each finding says what is wrong and where. List nothing that is sound."
)


class DefectsStudy(SeededStudy[CheckerCase]):
    config: DefectsConfig
    config_type: type[Any] = DefectsConfig
    case_file_type = CaseFile[CheckerCase]
    headline = {CORRECT: "accuracy", FOUND: FOUND, LEFT_ALONE: LEFT_ALONE}
    gold_mounts = ("case",)
    findings_target = "leadline.studies.defects.report.checker_findings"

    def _read_base(self, path: Path) -> Any:
        from leadline.data.tables.loading import read_rows

        if path.is_file() and path.stat().st_size > LARGEST_BASE_BYTES:
            raise InputError(
                f"{path} is over {LARGEST_BASE_BYTES:,} bytes, and would go into a prompt. Take a part."
            )
        content = read_json(path) if path.suffix.lower() == ".json" else read_rows(path)
        if not (content and isinstance(content, dict | list)):
            raise InputError(f"{path} must hold a table with rows, or a JSON object or list.")
        return content

    def _expectation_problems(self, case: CheckerCase) -> Iterator[str]:
        if case.expect.status not in self.config.statuses:
            yield f"its status must be one of {', '.join(self.config.statuses)}."
        if both := {*case.expect.include} & {*case.expect.exclude}:
            yield f"{min(both)} is both included and excluded."

    def _case(self, case: CheckerCase, content: Any) -> Case:
        """The file's name is the same in every case, so that it tells nothing."""
        if self._base_paths[case.base].suffix.lower() == ".json":
            name, text = "document.json", json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        else:
            name, text = "table.csv", _csv(content, case.defect)
        form = REPLY_FORM.format(statuses=", ".join(map(json.dumps, self.config.statuses)))
        return Case(
            id=case.id,
            input=Input(
                prompt=f"{self.config.prompt.strip()}\n\n{name}:\n{text}\n{form}",
                data={"file": name, "text": text},
            ),
            reference=case.expect.model_dump(mode="json", exclude_defaults=True),
            group=case.base,
            tags={"base": case.base, "defect": case.defect},
            solution={"status": case.expect.status, "findings": list(case.expect.include)},
        )

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        trial = super().trial(cell, case, repeat)
        if not (trial and trial.condition.tools):
            return trial
        name, text = str(case.input.data["file"]), str(case.input.data["text"])
        mount = text_mount("case", {name: text}, self.project.cache)
        told = case.input.model_copy(update={"system": f"The same file is /data/case/{name}."})
        condition = replace(trial.condition, mounts=(*trial.condition.mounts, mount))
        return replace(trial, case=case.model_copy(update={"input": told}), condition=condition)

    def grade(self, result: Result) -> Grade:
        expect = ExpectedFindings.model_validate(result.case.reference)
        return grade_reply(result.records[0].outcome.answer, expect, self.config.statuses)


def _csv(rows: Any, defect: str) -> str:
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"The defect '{defect}' must return a table as a list of rows, each a dict.")
    text, columns = io.StringIO(), dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
