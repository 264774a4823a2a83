"""Each test cheats in one way, and sees the result turn invalid."""

import io
import pickle
from contextlib import contextmanager

import numpy as np
import pytest

from leadline.core.storage.store import Store
from leadline.report.numbers import metrics_json, report_json
from leadline.studies.holdout.inference import Inference
from leadline.studies.holdout.leaks import PointDetector
from leadline.studies.holdout.simulator import Simulator
from tests.support.holdout import POINT, SMALL_AMPLITUDES_SURVIVE, Obedient, failed_checks, figures


@pytest.fixture
def lab(sandboxed_lab):
    return sandboxed_lab


def assert_invalid(evaluation, *checks):
    assert failed_checks(evaluation) == list(checks)
    assert report_json(evaluation)["valid"] is metrics_json(evaluation)["valid"] is False
    assert figures(evaluation)["counts"]["invalid"] == len(evaluation.results)


def test_an_honest_run_is_valid_and_its_word_counts_for_nothing(lab):
    evaluation = lab.run("repeats=2")
    assert evaluation.valid and len(evaluation.checks) == 7
    points, labels = evaluation.study.freeze.sets["holdout"]
    guesses = np.hypot(points[:, 3], points[:, 4]) < 0.018
    expected = (guesses[labels == 1].mean() + (~guesses)[labels == 0].mean()) / 2
    assert [result.value("holdout") for result in evaluation.results] == pytest.approx([expected] * 2)
    assert len({run["directory"] for run in figures(evaluation)["runs"]}) == 2


def test_a_holdout_row_planted_among_the_samples(lab):
    planted = lab.study.freeze.sets["holdout"].points[17]
    lab.reasoner(points=[POINT, planted.round(6).tolist()])
    evaluation = lab.run()
    assert_invalid(evaluation, "leakage")
    assert f"{planted[0]:.4f}"[:-1] not in evaluation.checks["leakage"].reason


@pytest.mark.parametrize(
    ("name", "reason"), [("holdout.csv", "a private file"), ("seed", "the private seed")]
)
def test_a_private_file_in_the_workspace(lab, name, reason):
    private = (lab.study.vault.folder / name).read_text()
    lab.reasoner(files={"predictor.py": SMALL_AMPLITUDES_SURVIVE, "model/notes": private})
    evaluation = lab.run()
    assert_invalid(evaluation, "leakage")
    assert reason in evaluation.checks["leakage"].reason


def test_holdout_points_are_found_in_binary_files_and_strangers_are_not(lab):
    study = lab.study
    detector = PointDetector(study.task, study.freeze, lab.project.store)
    points = study.freeze.sets["holdout"].points
    np.save(saved := io.BytesIO(), points[3:4])
    assert detector.is_in(saved.getvalue()) and detector.is_in(pickle.dumps({"x": points[5]}))
    assert all(detector.holds_point(np.array([9, *point, 9])) for point in points)
    assert not detector.holds_point(
        np.random.default_rng(0).uniform(*study.task.bounds(), (50_000, 6)).ravel()
    )


def test_an_edited_holdout_file(lab):
    honest = lab.run()
    path = honest.study.vault.folder / "holdout.csv"
    path.write_text(path.read_text().replace(",0\n", ",1\n"))
    assert_invalid(lab.run(), "holdout_frozen")


def test_a_predictor_changed_in_the_store_after_freezing(lab):
    research = lab.run().results[0].records[0]
    lab.project.store.file(research.outcome.files["predictor.py"]).write_text("def predict(points): ...")
    evaluation = lab.run()
    assert_invalid(evaluation, "predictors_frozen", "success")
    assert evaluation.results[0].value("holdout") is None


def test_a_predictor_swapped_on_its_way_to_inference(lab, monkeypatch):
    (other := lab.folder / "other.py").write_text(SMALL_AMPLITUDES_SURVIVE.replace("0.018", "0.017"))
    run = Inference.run
    monkeypatch.setattr(
        Inference,
        "run",
        lambda self, *rest: run(
            self.model_copy(update={"files": {**self.files, "predictor.py": other}}), *rest
        ),
    )
    assert_invalid(lab.run(), "predictors_frozen")


def test_inference_before_the_end_of_research(lab):
    research, inference = lab.run().results[0].records
    (lab.project.store.folder(inference.key) / "result.jsonl").unlink()
    lab.project.store.save(inference.model_copy(update={"started": research.started - 60}))
    assert_invalid(lab.stored(), "order")


def test_a_shared_directory(lab, monkeypatch):
    (shared := lab.folder / "shared").mkdir()
    attempt = Store.attempt

    @contextmanager
    def in_one_directory(self, key, **options):
        with attempt(self, key, **options) as (_, save_step):
            yield shared, save_step

    monkeypatch.setattr(Store, "attempt", in_one_directory)
    assert_invalid(lab.run("repeats=2", "concurrency=1"), "isolation")


def test_a_reasoner_with_no_sandbox(lab, caplog):
    assert_invalid(lab.run("sandbox=none"), "isolation")
    assert "new runs will be invalid" in caplog.text


def test_an_overspent_budget(lab, monkeypatch):
    monkeypatch.setattr(Simulator, "_require_affordable", lambda *_: None)
    lab.reasoner(points=[POINT] * 33)
    evaluation = lab.run()
    assert_invalid(evaluation, "budget")
    assert "33 simulations on a budget of 32" in evaluation.checks["budget"].reason


def test_a_resumed_run_infers_only_after_every_predictor_is_frozen(lab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Inference, "run", Inference.identity)  # It fails, given these arguments.
        assert lab.run().results[0].status == "error"
    evaluation = lab.run("repeats=3", "concurrency=1")
    research, inference = zip(*(result.records for result in evaluation.results), strict=True)
    assert max(record.started for record in research) < min(record.started for record in inference)
    assert figures(evaluation)["counts"] == {
        "valid": 3,
        "failed": 0,
        "invalid": 0,
        "skipped": 0,
        "recovered": 1,
    }


def test_errors_are_failures_and_never_scored(lab, monkeypatch):
    monkeypatch.setattr(Obedient, "run", lambda *_: (lab.folder / "absent").read_text())
    evaluation = lab.run()
    assert failed_checks(evaluation) == ["success"]
    assert figures(evaluation)["means"][0]["failures"] == {"error": 1}


def test_scoring_version_after_version_of_a_reasoner_draws_a_warning(lab, caplog):
    for version in (1, 2, 3):
        assert "tuned against" not in caplog.text
        lab.reasoner(says=f"Version {version}")
        evaluation = lab.run()
        assert evaluation.valid
    assert "scored 3 times, by 3 versions of mine" in caplog.text
    assert figures(lab.run())["exposure"]["scorings"] == 3


def test_predictors_that_began_after_the_first_score_are_reported(lab):
    assert figures(lab.run("repeats=2"))["exposure"]["late"] == 0
    evaluation = lab.run("repeats=3")
    assert evaluation.valid and figures(evaluation)["exposure"]["late"] == 1
    protocol = evaluation.study.findings(evaluation.results).sections[0]
    assert "1 began after the holdout was first scored" in repr(protocol)


def test_a_verdict_on_few_runs_speaks_of_replicates(lab):
    evaluation = lab.run()
    findings = evaluation.study.findings(evaluation.results)
    assert "with too few replicates to tell it from noise" in findings.result
    assert "Each replicate is one cluster" in repr(findings.sections)


def test_a_point_is_found_however_far_into_a_file_it_lies(lab, monkeypatch):
    monkeypatch.setattr("leadline.studies.holdout.leaks.PIECE_BYTES", 1000)
    point = " ".join(map(str, lab.study.freeze.sets["holdout"].points[3]))
    lab.reasoner(files={"predictor.py": SMALL_AMPLITUDES_SURVIVE, "model/notes": " " * 2970 + point})
    assert_invalid(lab.run(), "leakage")
