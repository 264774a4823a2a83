"""Does a checking agent find planted faults, and leave clean data alone?"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.conditions import Mount, text_mount
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.core.phrases import some
from leadline.core.records import Json
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.trials import Trial
from leadline.studies.defects.bases import PROMPT_BYTES, Base, Files, as_text, is_text
from leadline.studies.defects.casebook import CaseFile, CheckerCase, ExpectedFindings, SeededStudy
from leadline.studies.defects.config import DefectsConfig
from leadline.studies.defects.scoring import FOUND, LEFT_ALONE, grade_reply

# These words are in paid keys.
REPLY_FORM = (
    'End your reply with one JSON object: {{"status": STATUS, "findings": [TEXT, ...]}}. STATUS is one of '
    "{statuses}. Each finding says what is wrong and where. List nothing that is sound."
)
FILES_TOLD = "The files are in /data/case."


class DefectsStudy(SeededStudy[CheckerCase]):
    config: DefectsConfig
    config_type: type[Any] = DefectsConfig
    case_file_type = CaseFile[CheckerCase]
    headline = {CORRECT: "accuracy", FOUND: FOUND, LEFT_ALONE: LEFT_ALONE}
    gold_mounts = ("case",)
    findings_target = "leadline.studies.defects.report.checker_findings"

    @cached_property
    def _mounts(self) -> dict[str, Mount]:
        """Each case's files, by its id."""
        return {}

    @cached_property
    def _beyond_prompt(self) -> set[str]:
        """The cases whose prompts do not hold their files exactly."""
        return set()

    def _read_base(self, path: Path) -> Base:
        base = Base(path)
        if self._path.read_bytes() in base.files.values():
            raise InputError(f"{path} holds {self._path.name}, which names the defects. Move one of them.")
        return base

    def _expectation_problems(self, case: CheckerCase) -> Iterator[str]:
        if case.expect.status not in self.config.statuses:
            yield f"its status must be one of {', '.join(self.config.statuses)}."
        if both := {*case.expect.include} & {*case.expect.exclude}:
            yield f"{min(both)} is both included and excluded."

    def _broken_files(self, case: CheckerCase, base: Base) -> Files:
        if not (recipe := self.config.defects.get(case.defect)):
            self._broken(case, {})  # It refuses any name but `none`.
            return base.files
        try:
            return base.broken(recipe, partial(self._broken, case))
        except (ValueError, LookupError) as fault:
            raise InputError(
                f"{self._path}, case {case.id}: the defect '{case.defect}' failed: {fault}."
            ) from None

    def _case(self, case: CheckerCase, base: Base) -> Case:
        files = self._broken_files(case, base)
        self._mounts[case.id] = text_mount("case", files, self.project.cache)
        if not (base.fits_prompt and is_text(files)):
            self._beyond_prompt.add(case.id)
        texts = {name: as_text(content) if base.fits_prompt else None for name, content in files.items()}
        shown = "".join(f"{name}\n" if text is None else f"{name}:\n{text}\n" for name, text in texts.items())
        first = next(iter(texts))
        data: Json = {"files": {**texts}} if base.is_folder else {"file": first, "text": texts[first]}
        form = REPLY_FORM.format(statuses=", ".join(map(json.dumps, self.config.statuses)))
        return Case(
            id=case.id,
            input=Input(prompt=f"{self.config.prompt.strip()}\n\n{shown}{form}", data=data),
            reference=case.expect.model_dump(mode="json", exclude_defaults=True),
            group=case.base,
            tags={"base": case.base, "defect": case.defect},
            solution={"status": case.expect.status, "findings": list(case.expect.include)},
        )

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        trial = super().trial(cell, case, repeat)
        if not (trial and trial.condition.tools):
            return trial
        is_quoted = case.input.data.get("text") is not None
        place = f"The same file is /data/case/{case.input.data['file']}." if is_quoted else FILES_TOLD
        told = case.input.model_copy(update={"system": place})
        condition = replace(trial.condition, mounts=(*trial.condition.mounts, self._mounts[case.id]))
        return replace(trial, case=case.model_copy(update={"input": told}), condition=condition)

    def require_sound(self, trials: Sequence[Trial]) -> None:
        unseen = [
            each.case.id
            for each in trials
            if each.case.id in self._beyond_prompt and not each.condition.tools
        ]
        if unseen:
            raise InputError(
                f"A prompt holds only UTF-8 text of up to {PROMPT_BYTES:,} bytes, so a checker with no tools "
                f"would not get the files of {some(unseen)}. Use a condition with `tools: [bash]`."
            )

    def hashes(self) -> dict[str, str]:
        usual = super().hashes()
        files = {case: self._mounts[case].digest for case in self._beyond_prompt}
        return {"gold": hash_json([usual, files])} if files else usual

    def grade(self, result: Result) -> Grade:
        expect = ExpectedFindings.model_validate(result.case.reference)
        return grade_reply(result.records[0].outcome.answer, expect, self.config.statuses)
