"""What a harmonization study declares about its report, with its reporting checklist."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Block, Bullets, Findings, Paragraph, Section, Table
from leadline.core.records import Usage
from leadline.core.results import CORRECT, Result
from leadline.report.build import STATUSES, build_findings
from leadline.report.declaration import Declaration, NamedContrast, cell_labels
from leadline.report.scores import means_table
from leadline.report.sentences import cost_text, result_sentences
from leadline.report.tables import contestant_name, decimals, dollars
from leadline.report.trials import trial_detail
from leadline.results.contrasts import Contrast, contrast
from leadline.results.table import ResultsTable
from leadline.stats.intervals import SEED
from leadline.studies.harmonization.config import KEY_SHOWN, Deferral
from leadline.studies.harmonization.mappings.entries import is_unmapped
from leadline.studies.harmonization.report.arms import (
    EQUIVALENCE,
    AgentArms,
    ReportPart,
    agents_of,
    arm_name,
    compared,
    contenders,
    detailed,
)
from leadline.studies.harmonization.report.errors import (
    Cause,
    causes,
    decisions,
    macro_f1,
    taxonomy,
)
from leadline.studies.harmonization.report.generalization import (
    deferral,
    generalization,
    mixed_models,
    similarity_threshold,
)
from leadline.studies.harmonization.report.rubric import rubric_agreement
from leadline.studies.harmonization.scoring.grading import Details
from leadline.studies.harmonization.study import HarmonizationStudy

SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "seed")
VERSIONED = ("python", "leadline", "duckdb", "pandas", "version", "sandbox")


def checklist(study: HarmonizationStudy, results: Sequence[Result]) -> ReportPart:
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


def _data(study: HarmonizationStudy) -> dict[str, str]:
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


CURATOR = "curator_composite"
SCORES = {EQUIVALENCE: "output equivalence", CURATOR: "curator composite", CORRECT: "success"}
CONTRASTS = {
    "gap": "end to end → gold bundle (the gap)",
    "over_single_call": "single call → end to end",
    "over_no_exemplars": "no exemplars → end to end",
    "over_baseline": "offline baseline → end to end",
}
"""By key in the JSON. The gap is what the curator's errors cost the harmonizer."""


def findings(study: HarmonizationStudy, results: Sequence[Result]) -> Findings:
    config, table = study.config, ResultsTable.of(Evaluation(study, results))
    agents = agents_of(table)
    baseline = next((agent for agent in agents if agent.role == "baseline"), None)
    contrasts = {agent.name: _contrasts(agent, baseline) for agent in agents}
    parts = [
        _thresholds(agents, contrasts, config.deferral),
        _flagged(agents),
        taxonomy(agents),
        decisions(agents),
        generalization(table, agents),
        deferral(agents, config.deferral),
        mixed_models(agents),
    ]
    if config.rubric and study.ratings:
        parts.append(rubric_agreement(agents, study.ratings, config.rubric.pass_mark))
    parts += [_every_score(table, agents), checklist(study, results)]
    blamed = {arm.first.cell: causes(agent, arm) for agent in agents for arm in agent.arms}
    found = build_findings(
        Declaration(
            title=config.title or config.name,
            table=table,
            noun="dataset",
            scores=SCORES,
            plotted=len(SCORES),
            contrasts=[
                NamedContrast(agent, CONTRASTS[key], each)
                for agent, own in contrasts.items()
                for key, each in own.items()
            ],
            trial_row=partial(_trial_row, blamed),
            trial_filters=["outcome"],
            summary=[_design(study)],
            sections=[Section(part.title, part.blocks) for part in parts],
            numbers={name: value for part in parts for name, value in part.numbers.items()},
            limitations=list(_limitations(study)),
            result=_result(table),
        )
    )
    # A fitted model's last digits differ between machines, and a clone should give the same report.
    rounded = json.loads(json.dumps(found.data), parse_float=lambda text: round(float(text), 6) + 0)
    return replace(found, data=rounded)


def _contrasts(agent: AgentArms, baseline: AgentArms | None) -> dict[str, Contrast]:
    whole = agent.arm("end-to-end")
    sides = {
        "gap": (whole, agent.arm("harmonizer")),
        "over_single_call": (agent.arm("single-call", exemplars=None), whole),
        "over_no_exemplars": (agent.arm("end-to-end", exemplars=False), whole),
        "over_baseline": (baseline.arm("end-to-end") if baseline and baseline is not agent else None, whole),
    }
    return {
        key: found
        for key, (before, after) in sides.items()
        if before and after and (found := contrast(before, after, EQUIVALENCE))
    }


def _result(table: ResultsTable) -> str:
    """A curator's success is a right decision, so it is not set against a harmonizer's."""
    harmonized = compared(table)
    scores = {CORRECT: "success"} | ({EQUIVALENCE: "equivalence"} if harmonized else {CURATOR: "curator"})
    return f"{result_sentences(harmonized or table, scores, 'dataset')} {cost_text(table.results)}"


def _main_results(agent: AgentArms, contrasts: Mapping[str, Contrast], marks: Deferral) -> dict[str, Any]:
    whole, alone, gap = agent.arm("end-to-end"), agent.arm("harmonizer"), contrasts.get("gap")
    return {
        **agent.labels,
        "end_to_end": whole.mean(EQUIVALENCE) if whole else None,
        "gold_bundle": alone.mean(EQUIVALENCE) if alone else None,
        "gap_bootstrap": gap.bootstrap if gap else None,
        "gap_p": gap.p_new_cases if gap else None,
        "task_success": whole.mean() if whole else None,
        "decision_f1": macro_f1(agent.arm("curator")),
        **{key: contrasts[key].difference if key in contrasts else None for key in CONTRASTS},
        "similarity_threshold": similarity_threshold(whole, marks.target_success),
        "verdicts": {key: each.verdict_new_cases for key, each in contrasts.items()},
    }


def _thresholds(
    agents: Sequence[AgentArms], contrasts: Mapping[str, Mapping[str, Contrast]], marks: Deferral
) -> ReportPart:
    """The JSON holds all of each agent's main results. The page shows the two that no other table has."""
    found = {agent.name: _main_results(agent, contrasts[agent.name], marks) for agent in agents}
    table = Table(
        "The curator's F1 is the mean over decisions. The similarity threshold is the lowest similarity at "
        f"and above which three or more datasets succeed in {marks.target_success:.0%} of end-to-end trials, "
        "and n/a if there is none. It is read off these same trials, so it is optimistic.",
        ["agent", "curator decision F1", "similarity threshold"],
        [
            [name, decimals(own["decision_f1"]), decimals(own["similarity_threshold"])]
            for name, own in found.items()
        ],
    )
    return ReportPart("Decision F1 and similarity threshold", [table], {"results": list(found.values())})


def _every_score(table: ResultsTable, agents: Sequence[AgentArms]) -> ReportPart:
    blocks: list[Block] = [
        Paragraph("A composite is the weighted mean of those of its parts that apply. n/a: no trial has it.")
    ]
    for agent in contenders(agents):
        own = table.where(cell={arm.first.cell for arm in agent.arms})
        blocks.append(means_table(own, {name: name for name in own.score_names}))
    return ReportPart("Every score", blocks)


def _flagged(agents: Sequence[AgentArms]) -> ReportPart:
    lines, numbers = [], []
    for arm in (arm for agent in agents for arm in agent.arms):
        for result, details in detailed(arm):
            if details.forbidden:
                case, repeat, reasons = result.case.id, result.trial.repeat, list(details.forbidden)
                lines.append(f"{arm_name(arm)}, {case}, repeat {repeat}: {'; '.join(reasons)}")
                numbers.append({**cell_labels(arm), "case": case, "repeat": repeat, "reasons": reasons})
    note = Paragraph(
        "These trials reached for what their fold hides. A sandbox holds none of it, so the scores of those "
        "that ran in one stand."
    )
    return ReportPart("Flagged trials", [note, Bullets(lines)] if lines else [], {"flagged": numbers})


def _trial_row(blamed: Mapping[str, Mapping[tuple[str, int], Cause]], result: Result) -> dict[str, Any]:
    if not result.grade.details:
        outcome = "scorer error" if result.complete else STATUSES[result.status]
        empty = dict.fromkeys(("trial", "similarity", "equivalence"))
        return {"dataset": trial_detail(result, result.case.id), **empty, "outcome": outcome}
    details, score = Details.of(result), result.grade.scores[CORRECT]
    outcome = score.reason if score.value is None else "success" if score.value else "failure"
    cause = blamed[result.cell.name].get((result.case.id, result.trial.repeat))
    notes = "\n".join(filter(None, [score.reason, *details.diagnoses]))
    return {
        "dataset": trial_detail(result, result.case.id, notes),
        "trial": (details.harmonizer_trial or result.trial.key)[:KEY_SHOWN],
        "similarity": decimals(details.similarity),
        "equivalence": decimals(result.value(EQUIVALENCE)),
        "outcome": (outcome, f"cause: {cause}") if cause else outcome,
    }


def _design(study: HarmonizationStudy) -> Paragraph:
    marks = study.weights.pass_marks
    phase = {
        "A": "Phase A: each dataset is harmonized with its whole cluster hidden from the exemplars.",
        "B": "Phase B: new packages are harmonized with every gold dataset as an exemplar, and sealed.",
    }[study.config.phase]
    text = (
        f"{phase} The gold is {study.corpus.config.label}. The agent's code is run again in the sandbox, and "
        "its table is compared with the gold table. A trial succeeds at an output equivalence of "
        f"{marks.output_equivalence:g}, if each of its tables is also written in the schema's forms and has "
        f"{marks.row_recall:.0%} of the gold's rows, "
        f"{marks.row_precision:.0%} of its own rows are the gold's, "
        f"{f'at most {marks.repeated_rows} repeat' if marks.repeated_rows else 'none repeats'} a key, and "
        f"each column agrees in {marks.column_agreement:.0%} of the rows that have a value. "
        "For a curator alone, success is a right decision."
    )
    return Paragraph(text)


def _limitations(study: HarmonizationStudy) -> Iterator[str]:
    if study.config.synthetic_seed is not None:
        yield (
            "The corpus is synthetic. Its packages are smaller and tidier than real ones. One model wrote "
            "its generator, its gold and the string-matching baseline."
        )
    golds = {fold.target.id: fold.target.gold for fold in study.folds.values() if fold.target.gold}
    if derived := sum(gold.derived for gold in golds.values()):
        yield (
            f"{derived} gold bundles are derived from the mapping and tables. They have no labels for "
            "what those do not show, so those scores do not apply and no failure is ambiguous."
        )
    if unmapped := [case for case, gold in golds.items() if is_unmapped(gold.entry)]:
        yield f"The gold has no change-mapping for {', '.join(unmapped)}, so mappings are not scored."
    unplaced = [case for case, gold in golds.items() if gold.included and not gold.locations]
    if unplaced and study.schema.locations:
        yield f"The gold has no location table for {', '.join(unplaced)}, so coordinates are not scored."
    if not study.config.rubric:
        yield "No rubric file is given, so output equivalence has not been checked against people's ratings."
    yield from study.shared_sites
    for case, gold in golds.items():
        yield from (
            f"In the gold of {case}, {warning}." for warning in (gold.facts.warnings if gold.facts else ())
        )
