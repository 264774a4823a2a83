"""The harmonization study: a curator and a harmonizer, scored by what their code produces."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from leadline.core.agents import is_offline
from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.errors import Impossible, InputError
from leadline.core.findings import Check, Checks
from leadline.core.hashing import hash_json
from leadline.core.records import Json, Record
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.storage.origins import Place
from leadline.core.storage.store import remembered
from leadline.core.studies import AbstractStudy
from leadline.core.targets import locate
from leadline.core.trials import Trial
from leadline.data.yaml_files import load_yaml
from leadline.studies.conditions import make_condition, study_python
from leadline.studies.harmonization import outputs, seals
from leadline.studies.harmonization.config import (
    HarmonizationConfig,
    HarmonizationSetting,
    Ratings,
    Skills,
    read_ratings,
)
from leadline.studies.harmonization.corpus.loading import DATASET_MODULE, Corpus, require_sound_gold
from leadline.studies.harmonization.corpus.packages import AbsentPackage
from leadline.studies.harmonization.folds import Fold, blind_folds, cluster_of, leave_one_out
from leadline.studies.harmonization.leaks import (
    check_exemplars,
    refuse_leaks,
    refuse_packed_gold,
    shared_sites,
)
from leadline.studies.harmonization.programs import BUNDLE
from leadline.studies.harmonization.schema import Schema, load_schema
from leadline.studies.harmonization.scoring.grading import Details, Grader, band_of, require_known_parts
from leadline.studies.harmonization.scoring.measures import Measures
from leadline.studies.harmonization.stages import Materials, Stages
from leadline.studies.harmonization.weights import ScoreWeights
from leadline.studies.passages import Lines
from leadline.studies.skills import Skill, keep_copy, kept_copy, load_skill

REFERENCES = "blind"
SYNTHETIC = "leadline.builtin.soil.synthetic.synthetic_corpus"


class HarmonizationStudy(AbstractStudy[HarmonizationConfig, HarmonizationSetting]):
    config_type = HarmonizationConfig
    setting_type = HarmonizationSetting
    findings_target = "leadline.studies.harmonization.report.sections.findings"
    headline = {"output_equivalence": "equivalence", CORRECT: "success", "curator_composite": "curator"}
    score_ranges = {"interval_error_min": None}
    follows_at_once = True
    gold_mounts = ("exemplars", "bundle", "raw", "skill", "tables")
    version_factors = ("curator", "harmonizer")

    @cached_property
    def schema(self) -> Schema:
        return load_schema(self.project.path(self.config.target))

    @cached_property
    def weights(self) -> ScoreWeights:
        path = self.project.path(self.config.weights)
        weights = load_yaml(path, ScoreWeights)
        require_known_parts(weights, self.schema, path)
        return weights

    @cached_property
    def materials(self) -> Materials:
        return Materials(
            curator=self._skill(self.config.skills.curator),
            harmonizer=self._skill(self.config.skills.harmonizer),
            schema_text=self.schema.brief(),
            cache=self.project.cache,
            condition=partial(make_condition, self),
            python=study_python(self),
            wording=self.config.prompts,
        )

    def _skill(self, path: str) -> Skill:
        skill = load_skill(self.project.path(path), self.project.cache)
        return skill.from_heading(self.config.skills.heading)

    @cached_property
    def corpus(self) -> Corpus:
        config = self.config.corpus or locate(SYNTHETIC)(self.config.synthetic_seed or 0, self.project.cache)
        return Corpus(
            config, self.config.name, self.schema, self.project, self.sandbox, study_python(self), self.only
        )

    @cached_property
    def _references(self) -> Place:
        origin = self.config.blind.references or f"gold/{self.config.name}/blind"
        return Place.find(REFERENCES, origin, self.project, self.config.name)

    @property
    def references(self) -> Path:
        """Where the references of phase B arrive."""
        return self._references.path

    def gold_paths(self) -> Sequence[Path]:
        parts = [path for part, path in self.corpus.sources.paths.items() if part not in ("raw", "folds")]
        return [*parts, self.references]

    def gold_passages(self) -> dict[str, Lines]:
        return {
            f"lines of {name}": Lines.of(code)
            for name, code in self.corpus.modules.items()
            if DATASET_MODULE.fullmatch(name)
        }

    @cached_property
    def folds(self) -> dict[str, Fold]:
        if self.config.phase == "A":
            return {fold.target.id: fold for fold in leave_one_out(self.corpus)}
        new = [self.corpus.new_dataset(name, self.references) for name in self.config.blind.packages]
        require_sound_gold(new)
        return {fold.target.id: fold for fold in blind_folds(self.corpus, new)}

    @cached_property
    def shared_sites(self) -> list[str]:
        return shared_sites(self.corpus)

    @cached_property
    def ratings(self) -> Ratings | None:
        return read_ratings(self.project.path(self.config.rubric.file)) if self.config.rubric else None

    def cases(self) -> Sequence[Case]:
        folds = [fold for case, fold in self.folds.items() if self.only is None or case in self.only]
        refuse_leaks(folds, [self.materials.curator, self.materials.harmonizer])
        _ = self.shared_sites, self.ratings  # So that what is wrong with them shows before anything is spent.
        marking: Json = {
            "weights": self.weights.digest,
            "schema": self.schema.digest,
            "confidence": self.config.deferral.confidence,
        }
        return [
            Case(
                id=fold.target.id,
                input=Input(prompt=fold.target.identifier),
                reference=fold.target.gold.reference if fold.target.gold else None,
                group=fold.cluster,
                tags={"package": fold.target.identifier, "phase": self.config.phase},
                marking=marking,
            )
            for fold in folds
        ]

    def require_sound(self, trials: Sequence[Trial]) -> None:
        folds = [self.folds[case] for case in dict.fromkeys(trial.case.id for trial in trials)]
        refuse_packed_gold(self, folds, [self.materials.curator, self.materials.harmonizer])
        # A single call is shown its exemplar in the prompt, and has no mount of them.
        paid = {
            trial.case.id
            for trial in trials
            if (agent := trial.contestant.agent)
            and agent.costs_money()
            and (
                trial.stage == outputs.SINGLE_CALL
                or any(each.name == "exemplars" for each in trial.condition.mounts)
            )
        }
        packages = (each.package for case in paid for each in self.folds[case].pool)
        if unknown := {
            str(each.folder)
            for each in packages
            if isinstance(each, AbsentPackage) and each.last_headers is None
        }:
            raise InputError.listing(
                "These exemplars' packages are missing, so trials would be bought without their headers, and "
                "again once they arrive. Fetch them, or leave them out with corpus.datasets",
                sorted(unknown),
            )

    def case_ids(self) -> list[str]:
        return list(self.folds)

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        stages = self._stages(cell, case, repeat)
        mode, target, role = stages.setting.mode, stages.fold.target, cell.contestant.role
        if mode == "single-call" and is_offline(role):
            raise Impossible(f"condition={cell.condition} is a control for models, not for offline agents")
        if role == "ceiling" and not target.gold:
            return None
        if mode == "curator":
            return stages.curator()
        if not target.included and (mode == "harmonizer" or self.config.phase == "A"):
            return None
        if mode == "harmonizer":
            return stages.harmonizer_on_gold_bundle()
        return stages.single_call() if mode == "single-call" else stages.curator()

    def follow_up(self, cell: Cell, trial: Trial, record: Record) -> Sequence[Trial]:
        store = self.project.store
        stages = self._stages(cell, trial.case, trial.repeat)
        if trial.stage == outputs.EXECUTION or stages.setting.mode == "curator":
            return []
        if trial.stage != outputs.CURATOR:
            program = outputs.program_of(trial.stage, record, store)
            return [stages.execution(program)] if program else []
        if outputs.bundle_of(record, store, stages.fold.target.identifier).decision in (None, "EXCLUDE"):
            return []
        return [
            stages.harmonizer(
                store.mount("bundle", {BUNDLE: record.outcome.files[BUNDLE]}, self.project.cache)
            )
        ]

    def _stages(self, cell: Cell, case: Case, repeat: int) -> Stages:
        return Stages(self.materials, self.folds[case.id], case, self.setting(cell), cell.contestant, repeat)

    @cached_property
    def _grader(self) -> Grader:
        measures = Measures(self.schema, self.project.store, self.project.cache)
        clusters = {each.index: cluster_of(each, self.corpus) for each in self.corpus.datasets}
        return Grader(measures, self.weights, clusters, self.config.deferral.confidence)

    def grade(self, result: Result) -> Grade:
        return self._grader.grade(result, self.folds[result.case.id], self.setting(result.cell))

    def breakdowns(self, result: Result) -> Json:
        setting = self.setting(result.cell)
        similarity = Details.of(result).similarity if result.grade.details and setting.exemplars else None
        return super().breakdowns(result) | {
            "mode": setting.mode,
            "exemplars": setting.exemplars,
            "similarity": similarity,
            "similarity_band": None if similarity is None else band_of(similarity),
        }

    def data_sources(self) -> dict[str, str]:
        if corpus := self.config.corpus:
            gold = {"Gold mappings": corpus.mapping, "Gold tables": corpus.tables}
            return {"Raw packages": corpus.raw} | {title: path for title, path in gold.items() if path}
        return {"Packages and gold": f"synthetic, from the seed {self.config.synthetic_seed}"}

    def hashes(self) -> dict[str, str]:
        folds = self.folds.items()
        references = [fold.target.gold.reference for _, fold in folds if fold.target.gold]
        return {
            "release": hash_json({case: fold.target.raw.digest for case, fold in folds}),
            "gold": hash_json([self.corpus.digest, references]),
            "folds": hash_json({case: [fold.cluster, *(e.id for e in fold.pool)] for case, fold in folds}),
            "schema": self.schema.digest,
            "weights": self.weights.digest,
            "curator_skill": self.materials.curator.mount.digest,
            "harmonizer_skill": self.materials.harmonizer.mount.digest,
            "analysis": hash_json([self.config.model_dump(include={"deferral", "rubric"}), self.ratings]),
            **({"seals": hash_json(seals.read_seals(self).model_dump())} if self.config.phase == "B" else {}),
        }

    def inputs(self) -> Json:
        prompts = self.config.prompts.model_dump(exclude_defaults=True)
        own: Json = {"prompts": prompts, "heading": self.config.skills.heading}
        return super().inputs() | {name: value for name, value in own.items() if value}

    def factors(self) -> dict[str, str]:
        return {
            "phase": self.config.phase,
            "curator": self.materials.curator.label,
            "harmonizer": self.materials.harmonizer.label,
            "gold": self.corpus.digest[:8],
        }

    def keep_version(self) -> None:
        for skill in (self.materials.curator, self.materials.harmonizer):
            keep_copy(skill, self.project.store)

    def versions(self) -> list["HarmonizationStudy"]:
        store, names = self.project.store, self.version_factors
        own = tuple(self.factors()[name] for name in names)
        tried = {
            tuple(cell.factors.get(name, "") for name in names)
            for cell in remembered(store, self.config.name)
        }
        found = []
        for labels in sorted(tried | {own}):
            copies = [copy for label in labels if (copy := kept_copy(label, store))]
            kept = len(copies) == len(names)
            first_run = max(copy.stat().st_mtime for copy in copies) if kept else math.inf
            if labels == own or kept:
                found.append((first_run, self if labels == own else self._with_skills(*copies)))
        return [study for _, study in sorted(found, key=lambda pair: pair[0])]

    def _with_skills(self, curator: Path, harmonizer: Path) -> "HarmonizationStudy":
        skills = Skills(curator=str(curator), harmonizer=str(harmonizer), heading=self.config.skills.heading)
        other = type(self)(
            self.config.model_copy(update={"skills": skills}), self.project, self.sandbox, self.only
        )
        other.corpus = self.corpus
        return other

    def checks(self, results: Sequence[Result]) -> Checks:
        exposed = [
            f"{result.cell.name} {result.case.id}"
            for result in results
            if result.value("flagged")
            and any(each.environment.get("sandbox") == "none" for each in result.records)
        ]
        reason = f"With no sandbox, these may have reached the gold: {', '.join(exposed)}." if exposed else ""
        checks = {"gold_out_of_reach": Check(not exposed, reason)}
        if any(result.cell.contestant.imported for result in results):
            checks["exemplars_held_out"] = check_exemplars(results, self.folds)
        if self.config.phase == "B":
            checks["sealed_before_reference"] = seals.check_seals(self, results)
        return checks

    def pin(self, folder: Path) -> None:
        self.corpus.pin(folder, [fold.target for fold in self.folds.values()])
        if self.config.phase == "B" and self.references.is_dir():
            self._references.pin(folder)
