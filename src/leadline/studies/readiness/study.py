"""Plans and grades a readiness study."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from leadline.agents.tools import Sql
from leadline.core.cases import HELD_OUT, Case
from leadline.core.cells import Cell
from leadline.core.conditions import Condition, Mount
from leadline.core.disk.files import locked
from leadline.core.errors import Impossible, InputError
from leadline.core.faults import Fault
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json, hash_source
from leadline.core.phrases import some
from leadline.core.privacy import held_out_part
from leadline.core.records import Json
from leadline.core.results import Result
from leadline.core.storage.store import remembered
from leadline.core.studies import ReferenceMove
from leadline.core.trials import Trial
from leadline.results.scoresheets import ScoreSheet, unsealed
from leadline.studies.conditions import make_condition
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness import prompts
from leadline.studies.readiness.accepted import AcceptedFile, Timeline, accepted_path
from leadline.studies.readiness.config import REPLACED, ReadinessSetting
from leadline.studies.readiness.drafts import drafts_folder, waiting_queries
from leadline.studies.readiness.faults import safe_advice
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question, script_path
from leadline.studies.readiness.references import (
    QueryResult,
    as_marked,
    as_observed,
    as_reference,
    warn_of_doubts,
)
from leadline.studies.readiness.remarking import accepted_values, remarked, with_stored_answers
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.second_checks import SecondCheck, second_checks
from leadline.studies.readiness.second_references import (
    SecondReference,
    SecondReferences,
    second_references_path,
)
from leadline.studies.readiness.set_aside import save
from leadline.studies.readiness.sources import is_fixed

log = logging.getLogger(__name__)


class ReadinessStudy(StudyOnRelease):
    def accept(self, references: AcceptedFile) -> Path:
        """Write the accepted references, and return what there is to commit."""
        return save(self.project, self.key.path, references, self.all_questions())

    def accept_first_references(self) -> None:
        """For a project that has just been made."""
        self.accept(self.key.as_file())
        for name in self.config.releases:
            self.keep_release(name)
        if moved := [question.id for question, move in self.key.moves(self.questions) if not move.decision]:
            log.warning(
                "The reference of %s differs between the releases. Run `leadline references`.", some(moved)
            )

    @property
    def reference_release(self) -> str:
        """It gives new questions their references, whichever release is under test."""
        return self.key.anchor

    def references(self) -> dict[str, Reference]:
        self.require_questions()
        release, references = self.config.release, {}
        asked, timelines = self.key.asked_on(self.questions, release), self._timelines
        self.key.require_sound(asked, release)
        self.require_agreement(self.second_references.references, self.second_references_path)
        for question, cell in zip(asked, self.key.results(asked, release), strict=True):
            timeline, observed = timelines.get(question.id), self.key.value(question, release)
            try:
                references[question.id] = (
                    as_marked(question, timeline.mark(release, observed))
                    if timeline
                    else as_reference(question, cell)
                )
            except ValueError as problem:
                log.warning("%s has no reference on %s, and is left out: %s.", question.id, release, problem)
            else:
                warn_of_doubts(question, cell)
        return references

    @cached_property
    def _timelines(self) -> dict[str, Timeline]:
        return self.key.timelines(self.key.asked_on(self.questions, self.config.release))

    def _case(self, question: Question, reference: Reference) -> Case:
        release, timeline = self.config.release, self._timelines.get(question.id)
        return self.case_on(release, question, reference, timeline, self.key.value(question, release))

    def notes(self) -> Sequence[str]:
        return self.sources.release(self.config.release).notes

    def croissant_mount(self) -> Mount:
        return self.sources.croissant_mount(self.config.release)

    def observed(self) -> Json:
        asked = [question for question, _ in self.answer_key.values()]
        cells = self.key.results(asked, self.config.release)
        return {each.id: as_observed(each, cell) for each, cell in zip(asked, cells, strict=True)}

    def inputs(self) -> Json:
        config = self.config
        files = {"readme": config.readme, "traps": config.traps}
        return {
            **super().inputs(),
            **config.model_dump(mode="json", include={"subject", "raw_network"}),
            **({"system": config.system} if config.system else {}),
            **{name: path and hash_source(self.project.path(path)) for name, path in files.items()},
        }

    def raw_values(self) -> dict[str, QueryResult]:
        coded = [each.model_copy(update={"sql": each.raw_sql}) for each in self.questions if each.raw_sql]
        results = zip(coded, self.key.raw_results(coded), strict=True)
        # For an unanswerable question it counts rows, as the question's own SQL does.
        return {
            each.id: QueryResult() if each.kind == "none" and as_observed(each, result) == 0 else result
            for each, result in results
        }

    @property
    def second_references_path(self) -> Path:
        return second_references_path(self.project, self.config.name)

    @cached_property
    def second_references(self) -> SecondReferences:
        self.all_questions()  # Refuses a clone that lacks the held-out part.
        return SecondReferences.read(self.second_references_path)

    @cached_property
    def second_checks(self) -> dict[str, list[SecondCheck]]:
        asked = self.key.asked_on(self.questions, self.config.release)
        checks = second_checks(self.key, asked, self.second_references.references, self.config.release)
        return grouped(checks, lambda each: each.case)

    def require_agreement(self, seconds: Sequence[SecondReference], where: object) -> None:
        """Refuse these second references, unless each agrees with its question's own."""
        asked = self.key.asked_on(self.questions, self.config.release)
        checks = second_checks(self.key, asked, seconds, self.config.release)
        if problems := [f"{each.case}: {each}" for each in checks if not each.agrees]:
            heading = (
                f"{where} has second references that differ from the first, so nothing was done. For each, "
                "mend the code that is wrong, or reword the question so that it allows one answer"
            )
            raise InputError.listing(heading, problems)

    def add_second_references(self, seconds: Sequence[SecondReference]) -> Path:
        """Save them, and return what there is to commit."""
        with locked(self.project.state / "reviews.lock"):
            self.second_references = SecondReferences.read(self.second_references_path).with_added(seconds)
            return save(
                self.project, self.second_references_path, self.second_references, self.all_questions()
            )

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial:
        setting, condition = self._condition(cell)
        data = None if setting.data == "raw" and not self.sources.raw_mount else setting.data
        files = data in ("release", "documented") and bool(self.sources.release(self.config.release).others)
        task = prompts.task(
            case.input.prompt, self.config.subject, data, condition.network, files, self.config.system
        )
        return Trial(case.model_copy(update={"input": task}), condition, cell.contestant, repeat)

    def hashes(self) -> dict[str, str]:
        asked = sorted(
            each.model_dump_json(exclude_defaults=True, exclude={"mistakes"}) for each in self.all_questions()
        )
        accepted = self.key.stored or self.sources.release(self.reference_release)
        hashes = {
            "release": self.sources.release(self.config.release).digest,
            "gold": hash_json([asked, accepted.digest, *self.rulings.digests]),
        }
        return hashes | ({"raw": raw.digest} if (raw := self.sources.raw_mount) else {})

    def scoring_basis(self, cells: Sequence[Cell]) -> Json | None:
        """It holds only what bears on this release, so that a decision on a later one leaves it as it is."""
        if self.config.scorers or type(self) is not ReadinessStudy:
            return None
        release, key = self.config.release, self.key
        asked = key.asked_on(self.questions, release)
        key.require_sound(asked, release)
        return {
            "questions": [
                [
                    each.model_dump_json(exclude={"mistakes"}),
                    each.sql_on(release, key.order),
                    repr(result),
                    self._standing(each),
                ]
                for each, result in zip(asked, key.results(asked, release), strict=True)
            ],
            "rulings": self.rulings.model_dump_json(),
            "second references": self.second_references.model_dump_json(),
            "inputs": self.inputs(),
            "conditions": list(map(self._reach, cells)),
            "units": version("pint"),
        }

    def _standing(self, question: Question) -> JsonValue:
        if not (timeline := self._timelines.get(question.id)):
            return None
        release, observed = self.config.release, self.key.value(question, self.config.release)
        return [
            timeline.mark(release, observed),
            timeline.is_undecided(release, observed),
            timeline.has_grown,
        ]

    def _reach(self, cell: Cell) -> JsonValue:
        try:
            _, condition = self._condition(cell)
        except InputError as error:
            return str(error)
        return [condition.identity(), condition.additions.is_earlier]

    def gold_paths(self) -> Sequence[Path]:
        paths = (self.config.questions, self.config.notes, accepted_path(self.project, self.config.name))
        file, root = self.project.path(self.config.questions), self.project.root
        scripts = [script_path(each, file, root) for each in self.all_questions() if each.python]
        files = [*(self.project.path(path) for path in paths if path), self.rulings_path, *scripts]
        files += [self.second_references_path, drafts_folder(self.project)]
        return [*files, *{held_out_part(each).parent for each in (file, self.rulings_path)}]

    def gold_passages(self) -> dict[str, list[str]]:
        questions, file = self.all_questions(), self.config.questions
        return {
            f"queries of {file}": [sql for each in questions for sql in each.queries],
            f"`python` scripts of {file}": [each.script for each in questions],
            f"`raw_sql` of {file}": [each.raw_sql or "" for each in questions],
            f"`mistakes` of {file}": [mistake.sql for each in questions for mistake in each.mistakes],
            "queries of the drafts": waiting_queries(self.project, self.config.name),
            "second references": [each.code for each in self.second_references.references],
            f"questions of {file} that have an `answer`": [each.text for each in questions if each.answer],
        }

    def given_paths(self) -> Sequence[Path]:
        texts = [self.project.path(path) for path in (self.config.readme, self.config.traps) if path]
        return [*texts, *getattr(self.sources.release(self.config.release), "files", {}).values()]

    def factors(self) -> dict[str, str]:
        return {"release": self.config.release}

    def keep_release(self, name: str) -> None:
        """Take its snapshot, if it is still read from its source."""
        if self.sources.is_unkept(name):
            refuse_given_gold(self.at_version(name))
            self.sources.keep(name)

    def keep_version(self) -> None:
        # A published version cannot change, and these trials may not need its tables.
        if not is_fixed(str(self.config.releases[self.config.release])):
            self.keep_release(self.config.release)

    def require_current(self) -> None:
        self.sources.require_unchanged()

    def pin(self, folder: Path) -> None:
        needed = {self.config.release, self.reference_release, *self.config.earlier}
        for name in self.config.releases:
            try:
                self.keep_release(name)
            except InputError as error:
                if name in needed:
                    raise
                log.warning("Release %s is not pinned: %s", name, error)
        self.sources.pin(folder, needed)

    def versions(self) -> list["ReadinessStudy"]:
        tried = {cell.factors.get("release") for cell in remembered(self.project.store, self.config.name)}
        # A replaced release's trials were run under the name that it had then.
        wanted = {self.config.release, *tried, *filter(REPLACED.search, self.config.releases)}
        return [
            self if name == self.config.release else self.at_version(name)
            for name in self.config.releases
            if name in wanted
        ]

    def pipeline_versions(self) -> list["ReadinessStudy"]:
        earlier = [name for name in self.config.releases if name in self.config.earlier]
        return [self.at_version(name) for name in earlier if name != self.config.release]

    def past_versions(self) -> list["ReadinessStudy"]:
        run = {self.config.release, *self.config.earlier}
        kept = [name for name in self.config.releases if name not in run and self.sources.snapshot(name)]
        return list(map(self.at_version, kept))

    def listed_versions(self) -> list[str]:
        return list(self.config.releases)

    def touched_since(self, earlier: Self) -> list[str]:
        from leadline.studies.readiness.tracing import touched  # It loads DuckDB.

        return touched(earlier, self)

    def faults(self, wrong: Sequence[Result]) -> Sequence[Sequence[Fault]]:
        from leadline.studies.readiness.why.slips import find_slips  # It loads DuckDB.

        traced = find_slips(self, wrong)
        known = list(self.key.every_reference(self.config.release)) if any(traced) else []
        advice = {each: safe_advice(each.advice, each.columns, known) for each in {*chain(*traced)}}
        plain = iter(super().faults([each for each, slips in zip(wrong, traced, strict=True) if not slips]))
        return [
            [
                Fault(each.kind, each.sentence, advice[each], each.columns, each.sql, is_from_value=True)
                for each in slips
            ]
            or next(plain)
            for slips in traced
        ]

    def regrade(self, sheet: ScoreSheet) -> ScoreSheet:
        opened = unsealed(super().regrade(sheet), accepted_values(self))
        return remarked(self, with_stored_answers(self, opened))

    def open_decisions(self) -> list[ReferenceMove]:
        from leadline.studies.readiness.tracing import traced_moves  # It loads DuckDB.

        # A replaced version holds no gate back. A move that its successor shares is undecided there too.
        held_out = self.held_out_ids()
        return [
            replace(each, case=HELD_OUT, before="", after="", why="") if each.case in held_out else each
            for each in traced_moves(self)
            if each.release == self.config.release
            or (each.is_undecided and not REPLACED.search(each.release))
        ]

    @cached_property
    def _conditions(self) -> dict[str, tuple[ReadinessSetting, Condition]]:
        return {}

    def _condition(self, cell: Cell) -> tuple[ReadinessSetting, Condition]:
        if (known := self._conditions.get(name := repr(cell.setting))) is None:
            setting = self.setting(cell)
            sql = Sql(f"/data/release/{prompts.DATABASE}")
            network = self.config.raw_network if setting.data == "raw" else None
            condition = make_condition(self, setting, self._mounts(setting.data), [sql], network)
            if setting.data == "raw" and not (self.sources.raw_mount or condition.network):
                raise Impossible(
                    f"condition={cell.condition} needs raw files, and {self.config.name} has none"
                )
            known = self._conditions[name] = setting, condition
        return known

    def _mounts(self, data: str) -> tuple[Mount, ...]:
        if data == "none":
            return ()
        if data == "raw":
            return (raw,) if (raw := self.sources.raw_mount) else ()
        release = self.sources.release_mount(self.config.release)
        return (
            (release,)
            if data == "release"
            else (release, self.sources.documentation_mount(self.config.release))
        )
