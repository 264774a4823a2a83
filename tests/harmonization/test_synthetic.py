"""The built-in corpus, and the offline agents on it."""

import csv
from datetime import timedelta

import pytest

from leadline.builtin.soil.synthetic.writing import corpus_files, samples
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.report.numbers import metrics_json
from tests.support.harmonization import by_case, empty_lab, real_lab, synthetic_lab


@pytest.fixture(scope="module")
def soil(tmp_path_factory):
    return select(empty_lab(tmp_path_factory.mktemp("soil")).project, Request.parse(["study=soil"])).study


def test_the_seed_decides_the_corpus():
    assert corpus_files(3) == corpus_files(3) != corpus_files(4)


def test_it_has_19_included_datasets_in_clusters_and_some_excluded(soil):
    included = [fold for fold in soil.folds.values() if fold.target.included]
    assert (len(included), len({fold.cluster for fold in included}), len(soil.cases())) == (19, 12, 24)
    assert "synthetic" in soil.corpus.config.label
    assert soil.shared_sites == []
    assert not any(fold.target.gold.facts.warnings for fold in included)


def test_the_gold_code_recovers_what_the_generator_drew(soil):
    for sample in (each for each in samples(soil.config.synthetic_seed) if not each.design.flaw):
        design, gold = sample.design, soil.folds[f"d{sample.index:02}"].target.gold
        drawn = {
            (f"{time - timedelta(hours=design.utc_offset):%Y-%m-%dT%H:%M:%SZ}", site, cm / 100, replicate): (
                float(cell) * design.unit.factor
            )
            for (time, site, cm, replicate), cell in sample.cells.items()
            if cell != design.missing and site not in sample.warmed
        }
        with gold.table.path.open() as file:
            found = {
                (row["datetime_UTC"], row["site_id"], float(row["depth_m"]), int(row["replicate"])): float(
                    row[design.unit.destination]
                )
                for row in csv.DictReader(file)
            }
        assert found == pytest.approx(drawn), sample.index


def test_the_oracle_is_perfect_in_every_mode(tmp_path):
    evaluation = synthetic_lab(tmp_path, [1, 3, 15]).run("model=oracle")
    assert [len(cell) for cell in evaluation.cells] == [3, 2, 2]
    for result in evaluation.results:
        imperfect = {name for name, score in result.grade.scores.items() if score.value not in (1, None)}
        assert imperfect <= {"flagged", "interval_error_min"}, result.grade.scores
        assert result.value("flagged") == 0


def test_the_baseline_emits_code_and_a_mapping_for_real_files(tmp_path):
    results = by_case(real_lab(tmp_path).run("model=string-matching", "condition=harmonizer"))
    for result in results.values():
        assert (
            result.value("code_runs") == result.value("code_reproduces") == result.value("mapping_valid") == 1
        )
        assert result.grade.details["diagnoses"]
    # The depths are not in the raw files, so no honest baseline can have them.
    assert [result.value("depth") for result in results.values()] == [0, 0]


@pytest.mark.slow
def test_scores_are_the_same_with_and_without_a_sandbox(tmp_path):
    labs = {sandbox: synthetic_lab(tmp_path / sandbox, range(1, 25)) for sandbox in ("auto", "none")}
    boxed, bare = (lab.run(f"sandbox={sandbox}") for sandbox, lab in labs.items())
    baseline, oracle = boxed.study.findings(boxed.results).data["results"]
    assert oracle["over_baseline"]["value"] == pytest.approx(1 - baseline["end_to_end"]["value"], abs=1e-5)
    assert metrics_json(boxed) == metrics_json(bare)
    assert [each.grade for each in boxed.results] == [each.grade for each in bare.results]
    assert {each.value("harmonizer_composite") for each in boxed.cells[-1]} == {1}
