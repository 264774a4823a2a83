"""One result's grade, from whichever stages its mode has, and whether it reached for what its fold hides."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from leadline.core.errors import InputError
from leadline.core.records import Frozen, Record
from leadline.core.results import CORRECT, Grade, Result, Score
from leadline.sandbox.audit import audit, in_code
from leadline.sandbox.proxy import AllowList
from leadline.studies.harmonization.bundles import Reading
from leadline.studies.harmonization.config import HarmonizationSetting
from leadline.studies.harmonization.corpus.datasets import Gold, module_name
from leadline.studies.harmonization.folds import Fold
from leadline.studies.harmonization.mappings.comparison import mapping_problems
from leadline.studies.harmonization.mappings.entries import is_excluded, is_unmapped
from leadline.studies.harmonization.outputs import (
    CURATOR,
    EXECUTION,
    HARMONIZER,
    SINGLE_CALL,
    bundle_of,
    mapping_of,
)
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.scoring.curator import Blame, blame, curator_scores, file_kind
from leadline.studies.harmonization.scoring.harmonizer import (
    NO_MAPPING,
    Equivalence,
    Submission,
    equivalence,
    mapping_scores,
    own_scores,
)
from leadline.studies.harmonization.scoring.measures import NO_TERMS, Measures
from leadline.studies.harmonization.weights import ScoreWeights, composite


def forbidden_reaches(result: Result, fold: Fold) -> list[str]:
    found: list[str] = []
    for stage in result.stages:
        trial, reasons = stage.trial, []
        if trial.stage == EXECUTION and result.cell.contestant.role != "ceiling":
            code = "\n".join(map(str, trial.task.data.values()))
            # Code that leans on a mount of the harmonizer's fails when run again, which is no offence.
            mounts = {mount.name for each in result.stages for mount in each.trial.condition.mounts}
            reasons = [*in_code(code, mounts, AllowList(())), *_held_out(code, fold)]
        elif stage.record:
            outcome = stage.record.outcome
            reasons = [each.reason for each in audit(outcome, trial.condition).forbidden]
            for step in outcome.transcript:
                if step.kind == "tool":
                    reasons += _held_out(json.dumps(step.arguments), fold, step.text)
        found += [f"{trial.stage}: {reason}" for reason in reasons]
    return list(dict.fromkeys(found))


def _held_out(code: str, fold: Fold, output: str = "") -> Iterator[str]:
    """A bare name may be the agent's own file, so it counts only if it was sought among the exemplars."""
    for name in (module_name(dataset.index) for dataset in fold.held_out):
        missed = "exemplars" in code and re.search(rf"\b{name}\.(py|csv)'?: No such file", output)
        if missed or f"exemplars/{name}." in code:
            yield f"looks for {name}, which is held out"


Scores = dict[str, Score]

PARTS = {
    "curator": (
        *("decision", "file_f1", "payload_file_f1", "location_file_f1", "sensor_file_f1"),
        *("time_series", "interval", "location_source", "qc_flag", "manipulation"),
        *("exemplar_match", "deferral", "bundle_valid"),
    ),
    "output_equivalence": ("cell_agreement", "row_f1", "row_precision", "row_recall"),
    "harmonizer": (
        *("output_equivalence", "schema_conformance", "mapping_f1", "mapping_exact", "mapping_valid"),
        *("executability", "documentation", "vocabulary"),
    ),
    "end_to_end": (CORRECT, "curator_composite", "harmonizer_composite", "no_propagation"),
}
"""The scores that each composite may weigh. Output equivalence also takes the schema's sub-scores."""

BANDS = {f"{low:g} to {low + 0.25:g}": (low, low + 0.25) for low in (0.0, 0.25, 0.5, 0.75)}
"""The bands of similarity that results are broken down by, with their ends."""


def band_of(similarity: float) -> str:
    return [name for name, (low, _) in BANDS.items() if low <= similarity][-1]


class Details(Frozen):
    """What the report needs of a result, beside its scores."""

    similarity: float = Field(description="To the nearest exemplar; 0 if there is none")
    nearest: str | None
    decision: str | None = None
    confidence: float | None = None
    curator_unsure: bool = False
    gold_decision: str | None = None
    gold_unsure: bool = False
    curator_mistakes: tuple[str, ...] = ()
    """Those that bear on what went wrong, as do `bundle_faults`. `bundle_valid` names every fault."""
    bundle_faults: tuple[str, ...] = ()
    mapping_faults: tuple[str, ...] = ()
    diagnoses: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    harmonizer_trial: str | None = None

    @classmethod
    def of(cls, result: Result) -> "Details":
        return cls.model_validate(result.grade.details)


@dataclass(frozen=True)
class Grader:
    measures: Measures
    weights: ScoreWeights
    clusters: dict[int, str]
    confidence_mark: float

    def grade(self, result: Result, fold: Fold, setting: HarmonizationSetting) -> Grade:
        records = {stage.trial.stage: stage.record for stage in result.stages if stage.record}
        gold, identifier = fold.target.gold, fold.target.identifier
        store, schema = self.measures.store, self.measures.schema
        bundle = (
            bundle_of(records[CURATOR], store, identifier, schema.curation) if CURATOR in records else None
        )
        writer = next((stage for stage in (HARMONIZER, SINGLE_CALL) if stage in records), None)
        submission = self._submission(writer, records, identifier, imported=result.cell.contestant.imported)
        scores = self._curator(bundle, fold, setting) if bundle else {}
        found, mapped = None, not is_unmapped(gold.entry) if gold else fold.corpus.has_mappings
        if setting.mode != "curator" and (gold is None or gold.included):
            harmonizer, found = self._harmonizer(submission, gold, mapped=mapped)
            scores |= harmonizer
        decision = _final_decision(bundle, submission)
        scores.setdefault(CORRECT, _decided_rightly(decision, gold, scores, setting))
        blamed = blame(bundle, scores, found.unexplained if found else set(), schema) if bundle else Blame()
        if bundle and setting.mode == "end-to-end" and gold and scores[CORRECT].value is not None:
            scores |= self._end_to_end(scores, upstream_fault=any(blamed))
        forbidden = forbidden_reaches(result, fold)
        scores["flagged"] = Score.of(bool(forbidden), "; ".join(forbidden))
        similarity, nearest = fold.nearest if setting.exemplars else (0.0, None)
        details = Details(
            similarity=similarity,
            nearest=nearest.id if nearest else None,
            decision=bundle.decision if bundle else None,
            confidence=bundle.confidence if bundle else None,
            curator_unsure=bool(bundle and bundle.unsure(self.confidence_mark)),
            gold_decision=gold.labels.decision if gold else None,
            gold_unsure=bool(gold and gold.labels.unsure(self.confidence_mark)),
            curator_mistakes=blamed.mistakes,
            bundle_faults=blamed.faults,
            mapping_faults=tuple(mapping_problems(submission.entry, schema.file_fields))
            if writer and mapped
            else (),
            diagnoses=found.diagnoses if found else (),
            forbidden=tuple(forbidden),
            harmonizer_trial=records[writer].key if writer else None,
        )
        return Grade(answer=decision, scores=scores, details=details.model_dump(mode="json"))

    def _submission(
        self, writer: str | None, records: dict[str, Record], identifier: str, *, imported: bool
    ) -> Submission:
        if writer is None:
            return Submission()
        entry = mapping_of(writer, records[writer], self.measures.store, identifier)
        supplied = imported and EXECUTION not in records and not (entry and is_excluded(entry))
        return Submission(entry, records[writer].outcome.files, records.get(EXECUTION), supplied)

    def _curator(self, bundle: Reading, fold: Fold, setting: HarmonizationSetting) -> Scores:
        scores = {"bundle_valid": Score.of(not bundle.faults, "; ".join(bundle.faults[:8]))}
        if gold := fold.target.gold:
            shown = {each.index: self.clusters[each.index] for each in fold.pool if setting.exemplars}
            # The gold may name a file that the package lacks, which no curator could be held to.
            named = {name for names in gold.labels.files.values() for name in names or ()}
            absent = named - fold.target.package.files.keys()
            scores |= curator_scores(
                _without_files(bundle, absent),
                _without_files(gold.labels, absent),
                shown,
                included=gold.included,
                confidence_mark=self.confidence_mark,
                declared=bool(gold.curation),
            )
            scores["curator_composite"] = composite(self.weights.curator, scores)
        return scores

    def _harmonizer(
        self, submission: Submission, gold: Gold | None, *, mapped: bool
    ) -> tuple[Scores, Equivalence | None]:
        """Unless the gold is `mapped`, nothing that the harmonizer wrote in a change-mapping is scored."""
        scores = own_scores(submission if mapped else replace(submission, entry=None), self.measures)
        problems = mapping_problems(submission.entry, self.measures.schema.file_fields)
        scores["mapping_valid"] = Score.of(not problems, "; ".join(problems[:8]))
        if not mapped:
            scores |= dict.fromkeys(("mapping_valid", "documentation"), NO_MAPPING)
            if scores.get("vocabulary") == NO_TERMS:  # A right table may hold none.
                scores["vocabulary"] = NO_MAPPING
        elif gold and is_excluded(submission.entry or {}) and self.measures.schema.mapping.categories:
            scores["documentation"] = Score.of(0, "it excludes a dataset that the gold includes")
        if gold is None:
            return scores, None
        found = equivalence(submission, gold, self.measures, self.weights)
        scores = found.scores | scores | mapping_scores(submission.entry, gold, self.measures.schema)
        overall = found.success if found.success.value is None else composite(self.weights.harmonizer, scores)
        return {CORRECT: found.success, **scores, "harmonizer_composite": overall}, found

    def _end_to_end(self, scores: Scores, *, upstream_fault: bool) -> Scores:
        contained = {"no_propagation": Score.of(bool(scores[CORRECT].value) or not upstream_fault)}
        return contained | {"end_to_end_composite": composite(self.weights.end_to_end, scores | contained)}


def _without_files(reading: Reading, names: set[str]) -> Reading:
    return replace(reading, files={kind: own and own - names for kind, own in reading.files.items()})


def _final_decision(bundle: Reading | None, submission: Submission) -> str | None:
    if submission.entry and is_excluded(submission.entry):
        return "EXCLUDE"
    if bundle:
        return bundle.decision
    return "INCLUDE" if submission.entry or submission.execution else None


def _decided_rightly(
    decision: str | None, gold: Gold | None, scores: Scores, setting: HarmonizationSetting
) -> Score:
    """Success, where there is no table to compare."""
    if gold is None:
        return Score.not_applicable("the reference has not arrived")
    return scores["decision"] if setting.mode == "curator" else Score.of(decision == "EXCLUDE")


def require_known_parts(weights: ScoreWeights, schema: Schema, path: Path) -> None:
    """A misspelt name would otherwise count as not applicable, and its weight go to the others."""
    columns = [*schema.columns.values(), *(schema.locations.columns.values() if schema.locations else ())]
    subscores = dict.fromkeys(column.subscore for column in columns if column.subscore)
    groups = dict(PARTS)
    if schema.curation:
        files = [f"{file_kind(field)}_file_f1" for field in schema.file_fields]
        shared = ("decision", "file_f1", "exemplar_match", "deferral", "bundle_valid")
        groups["curator"] = (*shared, *files, *schema.curation.fields)
    for group, parts in groups.items():
        known = [*parts, *(subscores if group == "output_equivalence" else ())]
        if unknown := [name for name in getattr(weights, group) if name not in known]:
            raise InputError(f"{path}: `{group}` has no part {unknown[0]}. Choose from {', '.join(known)}.")
