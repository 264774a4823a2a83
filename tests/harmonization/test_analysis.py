"""The report's figures, on made-up scores whose truth is known."""

import random
from dataclasses import replace

import pytest

from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.hashing import hash_text
from leadline.core.plans import look_up
from leadline.core.results import Grade, Score
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.report.writing import write_report
from leadline.results.table import ResultsTable
from leadline.studies.harmonization.config import read_ratings
from leadline.studies.harmonization.report.arms import agents_of
from leadline.studies.harmonization.report.rubric import rubric_agreement
from leadline.studies.harmonization.scoring.grading import Details
from tests.support.harmonization import empty_lab

GAP, SLOPE = 0.15, 0.4


@pytest.fixture(scope="module")
def selection(tmp_path_factory):
    words = [
        "study=soil",
        "model=string-matching",
        "condition=harmonizer,end-to-end,no-exemplars",
        "repeats=3",
    ]
    return select(empty_lab(tmp_path_factory.mktemp("soil")).project, Request.parse(words))


def scored(selection, equivalence):
    """`equivalence(result, similarity)` gives each trial's score."""
    results = []
    for result in (each for cell in selection.cells for each in look_up(selection.study, cell)):
        similarity = selection.study.folds[result.case.id].nearest[0]
        value = equivalence(result, similarity)
        details = Details(
            similarity=similarity,
            nearest=None,
            curator_unsure=result.case.id == "d01",
            harmonizer_trial=hash_text(f"{result.cell.name} {result.case.id} {result.trial.repeat}"),
        )
        scores = {"output_equivalence": Score.of(value), "correct": Score.of(value >= 0.95)}
        results.append(replace(result, grade=Grade(scores=scores, details=details.model_dump(mode="json"))))
    return results


def figures(selection, equivalence):
    return selection.study.findings(scored(selection, equivalence)).data


def planted(result, similarity):
    cluster, dataset = (
        random.Random(f"{kind}{name}").gauss(0, 0.03)
        for kind, name in enumerate([result.case.group, result.case.id])
    )
    noise = random.Random(f"{result.cell.name}{result.case.id}{result.trial.repeat}").gauss(0, 0.03)
    drop = {"harmonizer": 0, "end-to-end": GAP, "no-exemplars": GAP + 0.1}[result.cell.condition]
    return 0.45 + SLOPE * similarity - drop + cluster + dataset + noise


def test_planted_effects_are_recovered(selection):
    found = figures(selection, planted)
    (results,), (model,) = found["results"], found["mixed_models"]
    assert model["status"] in ("converged", "singular")
    for term, truth in (("mode=end-to-end", -GAP), ("similarity", SLOPE)):
        effect = model["effects"][term]
        assert effect["low"] < truth < effect["high"]
        assert effect["low"] * effect["high"] > 0
    assert results["gap"]["value"] == pytest.approx(GAP, abs=0.02)
    assert results["gap_bootstrap"]["low"] > 0
    assert results["gap_p"] == pytest.approx(2 / 2**12, abs=1e-6)
    assert results["over_no_exemplars"]["value"] == pytest.approx(0.1, abs=0.02)
    assert results["over_single_call"] is None
    bands = [each["output_equivalence"]["value"] for each in found["generalization"][:4]]
    assert bands[0] < bands[2] < bands[3]


def test_a_mode_that_repeats_another_is_left_out_of_the_model(selection):
    (model,) = figures(selection, lambda result, _: random.Random(result.case.id).random())["mixed_models"]
    assert "end-to-end is left out" in model["notes"][0]
    assert model["effects"]["similarity"]["low"] < 0 < model["effects"]["similarity"]["high"]


def test_deferral_keeps_back_the_unfamiliar_and_the_unsure(selection):
    found = figures(selection, lambda _, similarity: float(similarity >= 0.3))
    rules = {each["rule"]: each for each in found["deferral"]}
    unfamiliar = sum(fold.nearest[0] < 0.3 for fold in selection.study.folds.values() if fold.target.included)
    assert rules["none"]["failures_kept"] == 3 * unfamiliar > 0
    assert (rules["low similarity"]["failures_kept"], rules["low similarity"]["success"]["value"]) == (0, 1)
    assert rules["low confidence"]["deferred"] == pytest.approx(1 / 19, abs=1e-6)


def test_the_threshold_is_where_success_reaches_its_target(selection):
    similarities = [fold.nearest[0] for fold in selection.study.folds.values() if fold.target.included]
    threshold = figures(selection, lambda _, similarity: float(similarity > 0.6))["results"][0][
        "similarity_threshold"
    ]

    def success(lowest):
        kept = [each for each in similarities if each > lowest - 1e-5]
        return sum(each > 0.6 for each in kept) / len(kept)

    assert success(threshold) >= 0.8 > max(success(each) for each in similarities if each < threshold - 1e-5)
    assert figures(selection, lambda *_: 0.5)["results"][0]["similarity_threshold"] is None


def test_repeats_give_variance_and_pass_at_k(selection):
    found = figures(selection, lambda result, _: float(result.trial.repeat == 2))["repeats"][0]
    passes = [found[name]["value"] for name in ("pass_at_1", "pass_at_k", "pass_all_k")]
    assert [*passes, found["spread"]["within_case_variance"]] == pytest.approx([1 / 3, 1, 0, 1 / 3], abs=1e-6)


def test_ratings_are_held_against_the_scores(selection, tmp_path):
    results = scored(selection, lambda result, _: float(result.trial.repeat == 1))
    rated = [*results[:4], *results[19:23]]
    marks = [5, 5, 5, 1, 1, 1, 1, 1]
    rows = [
        f"{each.grade.details['harmonizer_trial']},{rater},{mark}"
        for each, mark in zip(rated, marks, strict=True)
        for rater in "ab"
    ]
    (tmp_path / "rubric.csv").write_text("\n".join(["Trial,Rater,Score", *rows, f"{'f' * 12},a,3"]))
    agents = agents_of(ResultsTable.of(Evaluation(selection.study, results)))
    part = rubric_agreement(agents, read_ratings(tmp_path / "rubric.csv"), 4)
    expected = {"rated": 8, "left_out": 1, "kappa": 0.75, "alpha": 1, "only_automatic_passes": 1}
    assert part.numbers["rubric"].items() >= expected.items()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("d07,a,3", "line 2: copy the trial"),
        ("{0},a,good", "line 2: score: .*'good'"),
        ("{0},a,1\n{0},a,2", "twice"),
    ],
)
def test_bad_ratings_are_named(tmp_path, rows, message):
    (tmp_path / "rubric.csv").write_text(f"trial,rater,score\n{rows.format('a' * 12)}\n")
    with pytest.raises(InputError, match=message):
        read_ratings(tmp_path / "rubric.csv")


def test_the_report_has_every_section(selection, tmp_path):
    numbers = write_report(Evaluation(selection.study, scored(selection, planted)), tmp_path)
    page = (tmp_path / "report.md").read_text()
    for title in (
        "Scores",
        "Contrasts",
        "Whose error it was",
        "Generalization",
        "Deferral",
        "Repeats",
        "Reporting checklist",
    ):
        assert f"## {title}\n" in page
    assert numbers["figure_files"] == [
        f"figures/{name}.png" for name in ("scores", "contrasts", "generalization")
    ]
    assert numbers["checklist"]["Folds"] == "19, in 12 clusters"


@pytest.mark.slow
def test_a_report_can_be_written_before_any_trial_is_scored(selection, tmp_path):
    results = look_up(selection.study, selection.cells[0])
    assert write_report(Evaluation(selection.study, results), tmp_path)["results"] == []
