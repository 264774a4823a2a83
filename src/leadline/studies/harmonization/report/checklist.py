"""The reporting checklist, filled in from the study and its stored trials."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from leadline.core.agents import is_offline
from leadline.core.findings import Table
from leadline.core.records import Usage
from leadline.core.results import Result
from leadline.report.tables import contestant_name, dollars
from leadline.stats.intervals import SEED
from leadline.studies.harmonization.report.arms import (
    ReportPart,
)

if TYPE_CHECKING:
    from leadline.studies.harmonization.study import HarmonizationStudy

SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "seed")
VERSIONED = ("python", "leadline", "duckdb", "pandas", "version", "sandbox")


def checklist(study: "HarmonizationStudy", results: Sequence[Result]) -> ReportPart:
    contestants = {contestant_name(each.cell.contestant): each.cell.contestant for each in results}
    online = {name: each.identity for name, each in contestants.items() if not is_offline(each.role)}
    skills, seed = study.materials, study.config.synthetic_seed
    items = {
        "Models": "; ".join(
            f"{name}: {online[name]['id']}" if "id" in online.get(name, {}) else name for name in contestants
        ),
        "Sampling settings and seeds": "; ".join(
            f"{name}: {json.dumps(chosen) if chosen else 'none set'}"
            for name, identity in online.items()
            for chosen in [{setting: identity[setting] for setting in SAMPLING if setting in identity}]
        )
        or "No agent samples",
        "Other seeds": f"bootstrap {SEED}" + ("" if seed is None else f", corpus {seed}"),
        "Curator skill": f"{skills.curator.name} {skills.curator.label}",
        "Harmonizer skill": f"{skills.harmonizer.name} {skills.harmonizer.label}",
        "Weights": f"version {study.weights.version}",
        "Repeats": " or ".join(map(str, sorted({result.cell.repeats for result in results}))),
        **_data(study),
        **_resources(results),
    }
    table = Table("Filled in from the study and its stored trials.", ["item", "value"], list(items.items()))
    return ReportPart("Reporting checklist", [table], {"checklist": items})


def _data(study: "HarmonizationStudy") -> dict[str, str]:
    datasets = study.corpus.datasets
    included = sum(dataset.included for dataset in datasets)
    derived = sum(bool(dataset.gold and dataset.gold.derived) for dataset in datasets)
    folds = [fold for fold in study.folds.values() if fold.target.included]
    new = [fold.target for fold in study.folds.values()] if study.config.phase == "B" else []
    return {
        "Gold": study.corpus.config.label,
        "Gold datasets": f"{included} included, {len(datasets) - included} excluded",
        "Gold bundles": f"{len(datasets) - derived} supplied, {derived} derived from the mapping and tables",
        "Folds": "None, in phase B"
        if new
        else f"{len(folds)}, in {len({fold.cluster for fold in folds})} clusters",
        "Prospective datasets": "; ".join(
            f"{each.identifier} ({each.doi or 'no DOI'}, {'scored' if each.gold else 'awaits its reference'})"
            for each in new
        )
        or "None, in phase A",
    }


def _resources(results: Sequence[Result]) -> dict[str, str]:
    """Modes share their trials, so each is counted once."""
    records = {
        record.key: record
        for result in results
        if not is_offline(result.cell.contestant.role)
        for record in result.records
    }.values()
    usage = sum((record.outcome.usage for record in records), Usage())
    seconds = sum(record.outcome.seconds or 0 for record in records)
    software = {
        f"{name} {each.environment[name]}"
        for each in records
        for name in VERSIONED
        if name in each.environment
    }
    return {
        "Software": ", ".join(sorted(software)) or f"leadline {version('leadline')}",
        "Compute, without offline agents": f"{usage.tokens:,} tokens, {dollars(usage.usd)}, {seconds:,.0f} s",
    }
