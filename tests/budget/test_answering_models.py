"""Trials that different models answered under one id are never pooled."""

from dataclasses import replace

import pytest

import leadline
from leadline.report.comparison import comparison_tables
from leadline.report.summary import warnings
from tests.support.small_study import knows

CLOSED = ("condition=closed", "concurrency=1")


@pytest.fixture
def serve(server, monkeypatch):
    """Puts a model behind the id that is asked for."""
    answer = server.answer

    def put(name, script):
        def as_named(path, headers, body):
            request, reply = answer(path, headers, body)
            return replace(request, body=body | {"model": name}), reply

        server.script = script
        monkeypatch.setattr(server, "answer", as_named)

    return put


def marks(lab, *words):
    rows = leadline.load_results(*words, project=lab.folder)
    return rows[rows.status == "finished"].groupby("model").correct.agg(["sum", "count"]).T.to_dict("list")


def test_the_latest_model_keeps_the_name_and_redo_fills_its_gaps(lab, server, serve):
    serve("sonnet-june", "FINAL ANSWER: 0")
    assert lab.run(*CLOSED, "cases=[Q1,Q2,Q3]").ok
    serve("sonnet-july", knows)
    run = lab.run(*CLOSED)

    assert len(server.requests) == 5
    assert not run.ok and run.left is None
    assert "3 answered by another model" in " ".join(warnings(run.evaluations[0]))
    assert marks(lab) == {"sonnet-5-5": [2, 2], "sonnet-5-5~sonnet-june": [0, 3]}
    assert marks(lab, "model=sonnet-5-5~sonnet-june") == {"sonnet-5-5~sonnet-june": [0, 3]}

    assert lab.run(*CLOSED, "redo=outdated").ok
    assert len(server.requests) == 8
    assert marks(lab) == {"sonnet-5-5": [5, 5]}


def test_compare_and_history_name_a_model_that_changed_between_releases(lab, serve):
    for release, model in {"v1": "sonnet-june", "v2": "sonnet-july"}.items():
        serve(model, knows)
        lab.run(f"release={release}", "cases=[Q2]")

    inputs = leadline.compare("release=v1", "release=v2", project=lab.folder).to_json()["inputs"]
    assert {"name": "sonnet-5-5: answered by", "before": "sonnet-june", "after": "sonnet-july"} in inputs
    assert leadline.history(project=lab.folder).points[-1].changed == ["model"]


def test_compare_says_which_level_each_default_effort_is(lab, server):
    server.script = knows
    lab.run(*CLOSED, "model=sonnet-5-5,opus-5-5", "cases=[Q1]")
    compared = leadline.compare("model=sonnet-5-5", "model=opus-5-5", project=lab.folder)
    assert "high (default) → medium (default)" in str(list(comparison_tables(compared)))
    assert {"name": "effort used", "before": "high", "after": "medium"} in compared.to_json()["inputs"]


def test_flex_trials_have_no_time_to_compare(lab, server):
    server.script = knows
    lab.run(*CLOSED, "model=openai", "cases=[Q1]")
    lab.run(*CLOSED, "model=openai", "cases=[Q2]", "model.service_tier=flex")
    rows = leadline.load_results(project=lab.folder).set_index("case")
    assert rows.seconds.isna().to_dict() == {"Q1": False, "Q2": True}
