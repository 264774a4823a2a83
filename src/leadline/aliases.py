"""Keeps the import paths and `_target_` strings of earlier releases working.

Users' own modules are hashed into paid keys, so they can never be asked to change an import.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType

# From an old path under `leadline.` to the new one. A path is a package, a module or a name in a module.
# `a.{x y}: b` moves a.x and a.y into b, and `a.x: b.y` gives a new name.
# A name is listed under the path that its module has today.
MOVES = {
    # core
    "core.running.attempts.Bench": "core.running.attempts.RunContext",
    "core.studies.Study": "core.studies.AbstractStudy",
    "core.{files inventories scratch}": "core.disk",
    "core.{origins packs project store}": "core.storage",
    "core.{attempts budget runner workspace}": "core.running",
    "core.storage.store.{STORE_FORMAT require_known_format}": "core.records",
    "core.cells.{remember remembered}": "core.storage.cell_notes",
    # agents
    "agents.models.replies.{encodable}": "core.records",
    "agents.{calls faults loop prices providers replies responses served streams}": "agents.models",
    "agents.{coding_cli programs relay}": "agents.coding_clis",
    # sandbox
    "sandbox.{backend bubblewrap guardian output process quota sandbox_runtime}": "sandbox.backends",
    "sandbox.{selection unconfined visibility}": "sandbox.backends",
    "sandbox.{allow_list proxy}": "sandbox.network",
    "sandbox.audit.{DENIAL_MESSAGES ABSENCE Forbidden Audit audit}": "sandbox.audit.checking",
    "sandbox.{code_listing reaches steps}": "sandbox.audit",
    # data
    "data.releases.local_releases.{TABLE_FILE MAYBE_PROSE DOCUMENT}": "data.releases.contents",
    "data.releases.local_releases.{PINNED_DATABASE}": "data.releases.contents",
    "data.tables.layout.{TOTAL}": "data.tables.bodies",
    "data.tables.layout.{LOGGER_FORMAT}": "data.tables.formats",
    "data.tables.{NumberedRows load_table load_respelled read_table read_rows}": "data.tables.loading",
    "data.tables.{read_numbered_rows}": "data.tables.loading",
    "data.tables.{match_columns}": "data.tables.headers",
    "data.{bare_rows column_types decimal_marks delimited headers layout scans sheets}": "data.tables",
    "data.{spellings staging table_files workbooks}": "data.tables",
    "data.catalogs.{Model PLACEHOLDER NULL_PARTITIONS BucketPath Name Part}": "data.catalogs.catalog",
    "data.catalogs.{Manifest Catalog Retirement parse published_versions}": "data.catalogs.catalog",
    "data.catalogs.{draw_manifest}": "data.catalogs.catalog",
    "data.{buckets listings}": "data.catalogs",
    "data.downloads.{has_checksum}": "data.checksums",
    "data.releases.{Release open_release}": "data.releases.opening",
    "data.{catalog_builds catalog_releases databases foreign_keys local_releases pins}": "data.releases",
    # tracking and comparison
    "tracking.foreign": "tracking.imported",
    "tracking.imported.ForeignTrial": "tracking.imported.ImportedTrial",
    "tracking.imported.read_foreign": "tracking.imported.read_imported",
    "comparison.gate.baselines.Baseline": "comparison.gate.baselines.GateBaseline",
    "comparison.gate.differences.InputChange": "comparison.comparisons.Change",
    "comparison.comparisons.{FLOAT_NOISE}": "core.cases",
    "tracking.mlflow.location.{without_passwords}": "core.secrets",
    "comparison.gate.baselines.{git_revision}": "core.git",
    "tracking.{comparisons gate scoresheets}": "comparison",
    "tracking.mlflow_export": "tracking.mlflow.export",
    "tracking.mlflow_location": "tracking.mlflow.location",
    "tracking.mlflow_runs": "tracking.mlflow.runs",
    "tracking.mlflow_server": "tracking.mlflow.server",
    "tracking.mlflow_spans": "tracking.mlflow.spans",
    "tracking.mlflow_traces": "tracking.mlflow.traces",
    "tracking.mlflow_writer": "tracking.mlflow.writer",
    "tracking.inspect_export": "tracking.inspect.export",
    "tracking.inspect_extra": "tracking.inspect.extra",
    "tracking.inspect_scores": "tracking.inspect.scores",
    "tracking.inspect_transcripts": "tracking.inspect.transcripts",
    "tracking.inspect_import": "tracking.inspect.reading",
    "cli.comparison_tables": "comparison.tables",
    "cli.gate_report": "comparison.gate.wording",
    # cli and operations
    "cli.{building composition overrides selection}": "operations.config",
    "cli.{launching running}": "operations",
    "cli.sweeps": "operations.run",
    "operations.config.composition.{quoted search_path hydra_settings}": "operations.config.hydra_calls",
    "operations.config.composition.{choices}": "operations.config.files",
    "cli.planning": "operations.plan",
    "cli.pipeline": "operations.pipeline",
    "operations.pipeline.{run report summary}": "cli.stage",
    "operations.run.{run_sweep}": "cli.run",
    "operations.run.{warn_of_spend}": "operations.running",
    "cli.results.{COLUMNS result_rows}": "operations.results",
    "api": "operations",
    "operations.{load_results}": "operations.results",
    "operations.{compare_runs}": "operations.compare",
    "operations.{compare_tables}": "operations.diff",
    "cli.importing": "operations.import_trials",
    "cli.sides": "cli.compare",
    "cli.compare.{WORKSPACE}": "operations.compare",
    "cli.gating": "operations.gate",
    "cli.diagnosis": "operations.doctor",
    "cli.inspection": "operations.show",
    "cli.scaffold": "operations.init",
    "cli.inspect_running": "operations.inspect_task",
    # harmonization, table_diff and soil
    "studies.harmonization.{skills}": "studies",
    "studies.harmonization.memo.{built_folder}": "core.disk.cache",
    "studies.harmonization.memo.{write_texts}": "core.disk.files",
    "studies.harmonization.memo.{text_mount}": "core.conditions",
    "studies.harmonization.report.findings": "studies.harmonization.report.sections",
    "studies.harmonization.report.arms.Agent": "studies.harmonization.report.arms.AgentArms",
    "builtin.soil.baseline.matching.Table": "builtin.soil.baseline.matching.RawTable",
    "table_diff.verdicts": "table_diff.criteria",
    "table_diff.criteria.Verdict": "table_diff.criteria.Criterion",
    "table_diff.cells": "table_diff.values",
    "table_diff.values.Table": "table_diff.values.TypedTable",
    "studies.harmonization.corpus.pins": "core.storage.origins",
    "studies.harmonization.tables": "table_diff",
    "studies.harmonization.{verdicts}": "table_diff",
    "studies.harmonization.schema.{ColumnType NonNegative Tolerance Column TableSchema}": "table_diff.schema",
    "studies.harmonization.analysis": "studies.harmonization.report",
    "studies.harmonization.{synthetic}": "builtin.soil",
    "studies.harmonization.baselines.{agents curating harmonizing matching runtime}": "builtin.soil.baseline",
    "builtin.soil.baseline.agents.{Oracle}": "studies.harmonization.baselines",
    "studies.harmonization.baselines.{StringMatching}": "builtin.soil.baseline.agents",
    "builtin.soil.synthetic.{common}": "builtin.soil.synthetic.keyed",
    # readiness and climate
    "studies.readiness.answers.{names}": "studies.readiness.names",
    "studies.readiness.report.findings": "studies.readiness.report.sections",
    "studies.readiness.asking": "studies.readiness.base",
    "studies.readiness.report.view.{spread}": "report.cells",
    "studies.readiness.climate": "builtin.climate.records",
    "studies.readiness.marking": "studies.readiness.scoring",
    # holdout and beam
    "studies.holdout.report.findings": "studies.holdout.report.sections",
    "studies.holdout.beam": "builtin.beam.task",
    "studies.holdout.beam_xsuite": "builtin.beam.task",
    "studies.holdout.{comparisons curves findings numbers}": "studies.holdout.report",
    "studies.holdout.grading": "studies.holdout.scoring",
    "studies.holdout.study.{HoldoutConfig HoldoutSetting}": "studies.holdout.config",
    # defects and standards
    "studies.defects.variables.{HIDDEN}": "core.secrets",
    "studies.defects.report.findings": "studies.defects.report.sections",
    "studies.defects.conductor.Verdict": "studies.defects.conductor.LintedReply",
    "builtin.standards.ranking.{is_for_dates kind_of}": "studies.defects.advising",
    "builtin.standards.advisor.{Query search success}": "studies.defects.advising",
    "studies.defects.{advisor ranking}": "builtin.standards",
    "studies.defects.{findings patterns}": "studies.defects.report",
    "studies.defects.scorers": "studies.defects.scoring",
    "studies.defects.study.{DefectsConfig DefectsSetting}": "studies.defects.config",
}


def _expanded(old: str, new: str) -> dict[str, str]:
    parent, _, names = old.removesuffix("}").partition("{")
    moved = {parent + name: f"{new}.{name}" for name in names.split()} or {old: new}
    return {f"leadline.{old}": f"leadline.{new}" for old, new in moved.items()}


_NEW_PATHS = {path: moved for old, new in MOVES.items() for path, moved in _expanded(old, new).items()}
_LEFT_MODULES = {path.rpartition(".")[0] for path in _NEW_PATHS}


def current_path(path: str) -> str:
    """Where a dotted path leads today. The longest part of it that has moved decides."""
    parts = path.split(".")
    for length in range(len(parts), 1, -1):
        if new := _NEW_PATHS.get(".".join(parts[:length])):
            return current_path(".".join([new, *parts[length:]]))
    return path


def moved_attribute(module: str, name: str) -> object:
    """A module's `__getattr__`, which finds the names and submodules that have left it."""
    if f"{module}.{name}" not in _NEW_PATHS:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    path = current_path(f"{module}.{name}")
    owner, _, new_name = path.rpartition(".")
    parent = import_module(owner)
    is_submodule = hasattr(parent, "__path__") and find_spec(path)
    return import_module(path) if is_submodule else getattr(parent, new_name)


class _MovedModuleLoader(SourceFileLoader):
    """Answers an old import with the very module that lies at the new path."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(current_path(self.name))


class _MovedNamesLoader(SourceFileLoader):
    """Loads a module as usual, and lets it find the names that have left it."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).setdefault("__path__", [])  # It may once have been a package.
        vars(module)["__getattr__"] = partial(moved_attribute, self.name)


class AliasFinder:
    """The entry in `sys.meta_path` that applies `MOVES`."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if (new := current_path(name)) != name:
            return find_spec(new) and ModuleSpec(name, _MovedModuleLoader(name, new))
        if name in _LEFT_MODULES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _MovedNamesLoader(name, spec.origin)
            return spec
        return None
