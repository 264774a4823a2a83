"""A predictor is untrusted code that sees the private points."""

import json

import pytest

from leadline.core.errors import InputError, LimitReached
from leadline.sandbox.backends.backend import Unconfined
from leadline.sandbox.backends.selection import ChosenBackend, LazySandbox
from leadline.studies.holdout.inference import Inference
from tests.support.holdout import SMALL_AMPLITUDES_SURVIVE, Obedient, failed_checks


@pytest.fixture
def lab(sandboxed_lab):
    return sandboxed_lab


def submit(lab, body, **files):
    lab.reasoner(files={"predictor.py": f"import os, sys\ndef predict(points):\n    {body}\n", **files})
    return lab.run()


@pytest.mark.parametrize(
    ("body", "failure", "reason"),
    [
        ("return (", "crashed", "raised SyntaxError"),
        ("raise type(repr(points[0, 0]), (Exception,), {})", "crashed", "raised an exception"),
        ("os._exit(3)", "crashed", "status 3"),
        ("return [0, 1]", "bad output", "one number for each"),
        ("return points[:, 0]", "bad output", "other than 0 or 1"),
        ("return points[:, 0] * float('nan')", "bad output", "NaN"),
        ("os.write(3, b'[[[')", "bad output", "one number for each"),
    ],
)
def test_a_broken_predictor_is_a_failure_with_a_category(lab, body, failure, reason):
    evaluation = submit(lab, body)
    grade = evaluation.results[0].grade
    assert (grade.details["failure"], grade.scores["holdout"].value) == (failure, None)
    assert reason in grade.scores["correct"].reason
    assert evaluation.complete and failed_checks(evaluation) == ["success"]


@pytest.mark.parametrize("seconds", [1e-9, 0.3])
def test_a_predictor_that_hangs_is_too_slow(lab, seconds):
    lab.specify(inference_seconds=seconds)
    assert submit(lab, "import time; time.sleep(600)").results[0].grade.details["failure"] == "too slow"


def test_no_predictor_a_limit_and_a_missed_goal_are_told_apart(lab, monkeypatch):
    def out_of_turns(*_):
        raise LimitReached("limit of 3 turns")

    lab.specify(goal=0.6)
    constant = submit(lab, "return [1] * len(points)").results[0]
    assert (constant.grade.details["failure"], constant.value("holdout")) == ("below goal", 0.5)
    lab.reasoner(files={})
    assert lab.run().results[0].grade.details["failure"] == "no predictor"
    monkeypatch.setattr(Obedient, "run", out_of_turns)
    assert lab.run("repeats=2").results[1].grade.details["failure"] == "limit"


def test_it_gets_its_own_files_and_sorted_points_and_nothing_else(lab):
    checks = [
        "import helper",
        "assert open('/workspace/model/.DS_Store').read() == 'x'",
        "assert sorted(os.listdir()) == ['helper.py', 'model', 'predictor.py', 'samples.csv']",
        f"assert not os.path.exists({str(lab.study.vault.folder)!r}) and not os.listdir('/data')",
        "assert points.shape == (65, 6) and points.tolist() == sorted(points.tolist())",
        "return helper.predict(points)[:, None]",
    ]
    files = {"helper.py": SMALL_AMPLITUDES_SURVIVE, "model/.DS_Store": "x", "scratch.txt": ""}
    assert submit(lab, "; ".join(checks), **files).valid


def test_nothing_that_it_prints_or_writes_is_kept(lab):
    body = "print(points.tolist()); print(points, file=sys.stderr); points.tofile('predictor.py', ','); "
    evaluation = submit(lab, body + "return points[:, 3] < 0.01")
    inference = evaluation.results[0].records[1]
    assert evaluation.valid and not inference.outcome.files and not inference.outcome.transcript
    assert set(json.loads(inference.outcome.answer)["predictions"]) == {0, 1}


def test_with_no_sandbox_only_a_shipped_baselines_predictor_runs(lab, monkeypatch):
    sandboxed = lab.run("model=learner").results[0]
    with monkeypatch.context() as patch:
        patch.setattr(Inference, "run", Inference.identity)  # It fails, given these arguments.
        lab.run()
    for record in sandboxed.records:
        (lab.project.store.folder(record.key) / "result.jsonl").unlink()
    absent = ChosenBackend(Unconfined(lab.project.cache.resolve()), "There is no sandbox.")
    monkeypatch.setattr(LazySandbox, "_select", lambda self: absent)
    unsandboxed = lab.run("model=learner")
    assert unsandboxed.valid and unsandboxed.results[0].grade == sandboxed.grade
    with pytest.raises(InputError, match="There is no sandbox"):
        lab.run()
