"""MLflow tells what the report does: verdicts, causes, the score over versions, prompts and costs."""

import json
import shutil
from dataclasses import replace

import pytest
from mlflow.entities.trace_metrics import AggregationType, MetricAggregation, MetricViewType
from mlflow.tracing.client import TracingClient

import leadline
from leadline.core.conditions import Additions, Condition
from leadline.core.evaluations import Evaluation
from leadline.core.records import Step
from leadline.core.trials import AgentSpec, Trial
from leadline.operations.config.building import Options
from leadline.operations.config.selection import Selection
from leadline.operations.tracking import track
from leadline.report.descriptions import _text
from leadline.tracking.mlflow import spans
from leadline.tracking.mlflow.export import export
from leadline.tracking.mlflow.location import Location
from leadline.tracking.mlflow.notes import DESCRIPTION, with_our_text
from tests.support import lake_story
from tests.support.mlflow import client_of, ran, runs_of, traces_of
from tests.support.toy import Doubler, evaluate, toy_cell, toy_study

PAID = toy_cell(Doubler(usd=0.25), cases=("n1",))


def dashboard(client, experiment_id, by="span_model_name"):
    """The query behind the dashboard's cost."""
    points = TracingClient(client.tracking_uri).store.query_trace_metrics(
        [experiment_id], MetricViewType.SPANS, "total_cost", [MetricAggregation(AggregationType.SUM)], [by]
    )
    return {each.dimensions[by]: each.values["SUM"] for each in points if each.values}


def cost_shown(study):
    return sum(dashboard(client_of(study), runs_of(study)[0].info.experiment_id).values())


def at_release(study, name, **config):
    version = toy_study(study.project.root, size=1, **config)
    version.factors = lambda: {"release": name}
    return version


def marks(study):
    return {
        run.data.params["release"]: [each.info.tags["mark"] for each in traces_of(study, run)]
        for run in runs_of(study)
    }


def test_a_shared_trial_is_one_trace_and_costs_once_whatever_its_marks_become(study):
    export(ran(at_release(study, "v1"), PAID))
    export(ran(at_release(study, "v2"), PAID))
    assert (len(traces_of(study)), cost_shown(study)) == (1, 0.25)
    export(evaluate(at_release(study, "v1", factor=3), PAID))
    assert (marks(study), cost_shown(study)) == ({"v1": ["wrong"], "v2": ["correct"]}, 0.25)
    export(evaluate(at_release(study, "v2", factor=3), PAID))
    assert (marks(study), cost_shown(study)) == ({"v1": ["wrong"], "v2": ["wrong"]}, 0.25)
    assert len(traces_of(study)) == 1


def test_held_out_cases_count_in_the_cost_and_are_named_nowhere(study, monkeypatch):
    first, second, *_ = study.cases()
    # A short id could turn up by chance in a trace's random ids.
    hidden = first.model_copy(update={"id": "the-secret-case", "held_out": True})
    monkeypatch.setattr(study, "cases", lambda: [hidden, second])
    track(selection_of(study), ran(study, toy_cell(Doubler(usd=0.25, wrong=(1, 2)))))
    assert cost_shown(study) == 0.5
    traces, (run,) = traces_of(study), runs_of(study)
    assert {each.info.tags["mark"]: each.info.tags.get("cause") for each in traces} == {
        "held out": None,
        "wrong": "unexplained",
    }
    assert "On 2 cases, accuracy is 0%" in run.data.tags[DESCRIPTION]
    assert hidden.id not in run.data.tags[DESCRIPTION] + json.dumps([each.to_dict() for each in traces])


def selection_of(study):
    return Selection(study, Options(), [], [{}])


def test_no_cause_is_looked_for_while_no_answer_is_wrong(study, monkeypatch, caplog):
    monkeypatch.setattr("leadline.operations.tracking.causes_of", pytest.fail)
    track(selection_of(study), ran(study, PAID))
    assert "accuracy is 100%" in runs_of(study)[0].data.tags[DESCRIPTION]
    assert not caplog.records


def test_a_cause_follows_the_mark_and_a_persons_description_stays(study):
    evaluation = ran(study, PAID)
    (result,) = evaluation.results
    (record,) = result.records
    steps = (Step(kind="tool", tool="sql", failed=True),)
    record = record.model_copy(update={"outcome": record.outcome.model_copy(update={"transcript": steps})})
    stages = (replace(result.stages[0], record=record),)

    def told(factor):
        version = toy_study(study.project.root, factor=factor)
        (scored,) = evaluate(version, PAID).results
        own = (replace(stages[0], trial=scored.trial),)
        track(selection_of(version), Evaluation(version, [replace(scored, stages=own)]))
        (run,), (trace,) = runs_of(study), traces_of(study)
        return run, (trace.info.tags["mark"], trace.info.tags.get("cause"))

    run, tags = told(3)
    assert tags == ("wrong", "tool_error")
    assert "The last call to `sql` failed: 1 case, 1 trial, 100 points (n1)" in run.data.tags[DESCRIPTION]
    client_of(study).set_tag(run.info.run_id, DESCRIPTION, run.data.tags[DESCRIPTION] + "\nCite this.")
    run, tags = told(2)
    assert tags == ("correct", None)
    assert run.data.tags[DESCRIPTION].endswith("Cite this.")
    assert "failed" not in run.data.tags[DESCRIPTION]


def test_only_our_own_unedited_words_are_replaced():
    first = with_our_text("Mine.", "Higher.")
    assert with_our_text(first, "Higher.") == first
    assert with_our_text(f"Before. {first}", "") == "Before. \n\nMine."
    edited = first.replace("Higher", "Much higher")
    assert with_our_text(edited, "Higher.") == edited
    assert with_our_text(edited, "Lower.").startswith("Lower.")
    assert with_our_text(edited, "Lower.").endswith(edited)
    assert with_our_text("x" * 7999, "Higher.") == "x" * 7999


def test_users_text_stays_text_in_a_description():
    assert _text("<b>2*3</b> in `a_*b` for $1") == "&#60;b&#62;2&#42;3&#60;/b&#62; in `a_*b` for $1"


@pytest.mark.parametrize(
    ("identity", "system"),
    [
        ({"protocol": "anthropic/1"}, "Be brief.\n\nYou have skills.\n\nSee the metadata."),
        ({"protocol": "@openai/codex/1"}, "Be brief.\n\nSee the metadata."),
        ({"imported": "x"}, None),
    ],
)
def test_a_stored_trials_trace_has_the_system_prompt_that_its_agent_got(tmp_path, identity, system):
    (result,) = ran(toy_study(tmp_path, system="Be brief."), PAID).results
    condition = Condition(additions=Additions(skill_listing="You have skills.", briefing="See the metadata."))
    trial = Trial(result.case, condition, AgentSpec(model="stored", role="model", identity=identity))
    result = replace(result, stages=(replace(result.stages[0], trial=trial),))
    assert spans.trace_spans("tr-1", result, 0, ())[0].inputs.get("system") == system


def test_a_tag_that_a_person_gave_an_older_trace_outlasts_ours_of_that_name(study, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("leadline.tracking.mlflow.runs.EXPORT_FORMAT", 2)
        older.setattr(spans, "FAMILY", "unknown")
        export(ran(study, PAID))
    client_of(study).set_trace_tag(traces_of(study)[0].info.trace_id, "cause", "A typo")
    export(evaluate(study, PAID))
    (trace,) = traces_of(study)
    assert (trace.info.tags["your_cause"], cost_shown(study)) == ("A typo", 0.25)


@pytest.mark.slow
def test_the_lake_teams_story(tmp_path, empty_database):
    lab = lake_story.build(tmp_path / "lakes", repeats=2, tool_calls=False)
    shutil.copy(empty_database, lab.project.state)
    leadline.update_mlflow(project=lab.folder)
    client = client_of(lab)
    experiment = client.get_experiment_by_name("main").experiment_id
    runs = {each.info.run_name: each for each in client.search_runs([experiment])}

    told = runs["v2026a sonnet-5-5 release"].data.tags[DESCRIPTION]
    for words in ("From v2025b to v2026a", "lower by 25 points", "fell on T1, T2", "samples.temp_c"):
        assert words in told
    assert "Fahrenheit" in told

    def line(name, metric):
        return [
            (each.step, each.value * 24) for each in client.get_metric_history(runs[name].info.run_id, metric)
        ]

    releases = line("sonnet-5-5 release, by release (24 cases)", "accuracy_by_release")
    assert sorted(releases) == [(1, 9), (2, 9), (3, 3), (4, 9)]
    skill = line("sonnet-5-5 skilled v2026b, by lake-sql (24 cases)", "accuracy_by_lake-sql")
    assert sorted(skill) == [(1, 15), (2, 19)]

    def traces(condition="", **options):
        return client.search_traces(
            locations=[experiment], filter_string=condition, max_results=500, **options
        )

    (current,) = (each for name, each in runs.items() if name.startswith("2.0") and "v2026b" in name)
    largest = leadline.why(project=lab.folder).to_json()["causes"][0]
    name = " ".join([largest["cause"], *largest["columns"]])
    tagged = traces(f"tags.mark = 'wrong' and tags.cause = '{name}'", include_spans=False)
    assert {each.info.tags["trial"] for each in tagged} >= set(largest["trial_keys"]) != set()
    (trace, _) = traces("tags.`case` = 'T1'", run_id=current.info.run_id)
    assert lake_story.ADVICE["2.0"] in trace.data.spans[0].inputs["system"]

    everything = traces(include_spans=False)
    keys = [each.info.tags["trial"] for each in everything]
    assert len(keys) == len(set(keys))
    spent = sum(record.outcome.spent_usd for key in keys for record in lab.project.store.results(key))
    assert dashboard(client, experiment) == {"sonnet-5-5": pytest.approx(spent)}
    assert dashboard(client, experiment, "span_model_provider") == {"anthropic": pytest.approx(spent)}

    before = Location.of(lab.project).database.read_bytes()
    leadline.update_mlflow(project=lab.folder)
    assert Location.of(lab.project).database.read_bytes() == before
