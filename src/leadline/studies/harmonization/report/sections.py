"""Puts the report's parts in order."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from leadline.core.findings import Findings, Paragraph
from leadline.core.results import CORRECT, Result
from leadline.report.result import result_text
from leadline.studies.harmonization.report import deferral, listings, models
from leadline.studies.harmonization.report.arms import EQUIVALENCE, agents_of
from leadline.studies.harmonization.report.checklist import checklist
from leadline.studies.harmonization.report.decisions import decisions
from leadline.studies.harmonization.report.headline import headline
from leadline.studies.harmonization.report.parts import Part
from leadline.studies.harmonization.report.rubric import rubric_agreement
from leadline.studies.harmonization.report.taxonomy import taxonomy

if TYPE_CHECKING:
    from leadline.studies.harmonization.study import HarmonizationStudy


def findings(study: "HarmonizationStudy", results: Sequence[Result]) -> Findings:
    config, agents = study.config, agents_of(study, results)
    parts = [
        _design(study),
        headline(agents, config.deferral),
        listings.conduct(agents),
        taxonomy(agents),
        decisions(agents),
        deferral.generalization(agents),
        deferral.deferral(agents, config.deferral),
        models.mixed_models(agents),
        models.repeats(agents),
    ]
    if config.rubric and study.ratings:
        parts.append(rubric_agreement(agents, study.ratings, config.rubric.pass_mark))
    parts += [listings.all_scores(agents), listings.datasets(agents), checklist(study, results)]
    figures = {name: value for part in parts for name, value in part.figures.items()}
    return Findings(
        config.title or config.name,
        [part.section for part in parts if part.blocks],
        # A fitted model's last digits differ between machines, and a clone should give the same report.
        json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 6) + 0),
        list(_limitations(study)),
        _result(study, results),
    )


def _result(study: "HarmonizationStudy", results: Sequence[Result]) -> str:
    """A curator's success is a right decision, so it is not set against a harmonizer's."""
    tables = [each for each in results if each.value(EQUIVALENCE) is not None]
    scores = [CORRECT, EQUIVALENCE if tables else "curator_composite"]
    return result_text(study, results, "dataset", scores, among=tables)


def _design(study: "HarmonizationStudy") -> Part:
    marks = study.weights.pass_marks
    phase = {
        "A": "Phase A: each dataset is harmonized with its whole cluster hidden from the exemplars.",
        "B": "Phase B: new packages are harmonized with every gold dataset as an exemplar, and sealed.",
    }[study.config.phase]
    text = (
        f"{phase} The gold is {study.corpus.config.label}. The agent's code is run again in the sandbox, and "
        "its table is compared with the gold table. A trial succeeds at an output equivalence of "
        f"{marks.output_equivalence:g}, if each of its tables also has {marks.row_recall:.0%} of the gold's "
        f"rows, {marks.row_precision:.0%} of its own rows are the gold's, "
        f"{f'at most {marks.repeated_rows} repeat' if marks.repeated_rows else 'none repeats'} a key, and "
        f"each column agrees in {marks.column_agreement:.0%} of the rows that have a value."
    )
    return Part("Design", [Paragraph(text)])


def _limitations(study: "HarmonizationStudy") -> Iterator[str]:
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
