"""The harmonization study: a curator and a harmonizer, scored by what their code produces."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from leadline.core.agents import is_offline
from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.errors import Impossible
from leadline.core.findings import Check, Checks, Findings
from leadline.core.hashing import files_under, hash_json
from leadline.core.records import Record
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.studies import Study
from leadline.core.trials import Trial
from leadline.data.text import read_text
from leadline.data.yaml_files import load_yaml
from leadline.studies.harmonization import blind, outputs
from leadline.studies.harmonization.config import HarmonizationConfig, HarmonizationSetting
from leadline.studies.harmonization.corpus.loading import Corpus, require_sound_gold
from leadline.studies.harmonization.folds import (
    Fold,
    blind_folds,
    cluster_of,
    leave_one_out,
    refuse_leaks,
    shared_sites,
)
from leadline.studies.harmonization.programs import BUNDLE
from leadline.studies.harmonization.schema import Schema, load_schema
from leadline.studies.harmonization.scoring.grading import Grader, require_known_parts
from leadline.studies.harmonization.scoring.measures import Measures
from leadline.studies.harmonization.skills import load_skill
from leadline.studies.harmonization.stages import Materials, Stages
from leadline.studies.harmonization.synthetic import synthetic_corpus
from leadline.studies.harmonization.weights import Weights


class HarmonizationStudy(Study[HarmonizationConfig, HarmonizationSetting]):
    config_type = HarmonizationConfig
    setting_type = HarmonizationSetting
    headline = {"output_equivalence": "equivalence", CORRECT: "success", "curator_composite": "curator"}
    score_ranges = {"interval_error_min": None}

    @cached_property
    def schema(self) -> Schema:
        return load_schema(self.project.path(self.config.target))

    @cached_property
    def weights(self) -> Weights:
        path = self.project.path(self.config.weights)
        weights = load_yaml(path, Weights)
        require_known_parts(weights, self.schema, path)
        return weights

    @cached_property
    def materials(self) -> Materials:
        project, skills = self.project, self.config.skills
        return Materials(
            curator=load_skill(project.path(skills.curator), project.cache),
            harmonizer=load_skill(project.path(skills.harmonizer), project.cache),
            schema_text=read_text(project.path(self.config.target)).replace("\r\n", "\n"),
            cache=project.cache,
        )

    @cached_property
    def corpus(self) -> Corpus:
        config = self.config.corpus or synthetic_corpus(self.config.synthetic_seed or 0, self.project.cache)
        return Corpus(config, self.config.name, self.schema, self.project, self.sandbox)

    @property
    def references(self) -> Path:
        """Where the references of phase B arrive."""
        return self.project.path(self.config.blind.references or f"gold/{self.config.name}/blind")

    @cached_property
    def folds(self) -> dict[str, Fold]:
        if self.config.phase == "A":
            folds = leave_one_out(self.corpus)
        else:
            new = [self.corpus.new_dataset(name, self.references) for name in self.config.blind.packages]
            require_sound_gold(new)
            folds = blind_folds(self.corpus, new)
        skills = (self.materials.curator, self.materials.harmonizer)
        paths = [path for skill in skills for path in files_under(skill.folder).values()]
        refuse_leaks(folds, {str(path): path.read_bytes().decode(errors="replace") for path in paths})
        return {fold.target.id: fold for fold in folds}

    @cached_property
    def shared_sites(self) -> list[str]:
        return shared_sites(self.corpus)

    @cached_property
    def _cases(self) -> list[Case]:
        _ = self.weights, self.shared_sites  # So that their faults show before anything is spent.
        return [
            Case(
                id=fold.target.id,
                input=Input(prompt=fold.target.identifier),
                reference=fold.target.gold.reference if fold.target.gold else None,
                group=fold.cluster,
                tags={"package": fold.target.identifier, "phase": self.config.phase},
                marking={"weights": hash_json(self.weights.model_dump())},
            )
            for fold in self.folds.values()
        ]

    def cases(self) -> Sequence[Case]:
        return self._cases

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        stages = self._stages(cell, case, repeat)
        mode, target, role = stages.setting.mode, stages.fold.target, cell.contestant.role
        if mode == "single-call" and is_offline(role):
            raise Impossible(f"condition={cell.condition} is a control for models, not for offline agents")
        if role == "ceiling" and not (target.gold and (mode == "curator" or target.gold.program)):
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

    def hashes(self) -> dict[str, str]:
        folds = self.folds.values()
        return {
            "release": hash_json({fold.target.id: fold.target.raw.digest for fold in folds}),
            "gold": self._gold_hash,
            "folds": hash_json(
                {fold.target.id: [fold.cluster, *(each.id for each in fold.pool)] for fold in folds}
            ),
            "schema": hash_json(self.schema.model_dump(mode="json")),
            "weights": hash_json(self.weights.model_dump()),
            "curator_skill": self.materials.curator.mount.digest,
            "harmonizer_skill": self.materials.harmonizer.mount.digest,
            "analysis": hash_json(self.config.deferral.model_dump()),
        }

    @cached_property
    def _gold_hash(self) -> str:
        datasets = [*self.corpus.datasets, *(fold.target for fold in self.folds.values())]
        return hash_json(
            [{each.id: each.gold.reference for each in datasets if each.gold}, self.corpus.modules]
        )

    def factors(self) -> dict[str, str]:
        skills = self.materials
        return {
            "phase": self.config.phase,
            "curator": skills.curator.label,
            "harmonizer": skills.harmonizer.label,
        }

    def checks(self, results: Sequence[Result]) -> Checks:
        exposed = [
            f"{result.cell.name} {result.case.id}"
            for result in results
            if result.value("flagged")
            and any(each.environment.get("sandbox") == "none" for each in result.records)
        ]
        reason = f"With no sandbox, these may have reached the gold: {', '.join(exposed)}." if exposed else ""
        checks = {"gold_out_of_reach": Check(not exposed, reason)}
        if self.config.phase == "B":
            checks["sealed_before_reference"] = blind.check_seals(self, results)
        return checks

    def pin(self, folder: Path) -> None:
        packages = [
            each.package for each in (*self.corpus.datasets, *(f.target for f in self.folds.values()))
        ]
        packages += [self.corpus.registry] if self.corpus.registry else []
        files = [
            path for each in packages for path in (*each.shown.values(), each.pin_path) if path.is_file()
        ]
        self.corpus.sources.pin(folder, files)
        if self.config.phase == "B" and self.references.is_dir():
            shutil.copytree(self.references, folder / "blind", dirs_exist_ok=True)

    def findings(self, results: Sequence[Result]) -> Findings:
        from leadline.studies.harmonization.analysis.findings import findings

        return findings(self, results)
