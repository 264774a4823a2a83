import json
from pathlib import Path

import pytest

from leadline.core.errors import InputError
from leadline.report.numbers import csv_text
from leadline.results.scoresheets import ScoreSheet
from leadline.tracking.inspect.reading import read_eval_log, read_samples
from tests.support import needs
from tests.support.standards import five, leadline
from tests.support.toy import Doubler, evaluate, run_cell, toy_cell, toy_study


@pytest.fixture(autouse=True)
def inspect_ai():
    return needs.module("inspect_ai")


def export(evaluation, out, **options):
    from leadline.tracking.inspect.export import export_logs

    return export_logs(evaluation, out, **options)


def in_order(sheet):
    return sheet.model_copy(
        update={"rows": sorted(sheet.rows, key=lambda row: (row.cell, row.case, row.repeat))}
    )


def test_a_study_comes_back_whole_from_its_logs(tmp_path):
    study = toy_study(tmp_path)
    cells = [toy_cell(Doubler(wrong=(2,), failing=(3,), usd=0.01), repeats=2), toy_cell(model="other")]
    run_cell(study, cells[0])
    run_cell(study, toy_cell(model="other", cases=("n1",)))
    evaluation = evaluate(study, *cells)
    assert {result.status for result in evaluation.results} == {"finished", "error", "missing"}

    assert len(export(evaluation, tmp_path / "logs")) == 2
    assert in_order(read_eval_log(tmp_path / "logs")) == in_order(ScoreSheet.from_evaluation(evaluation))
    assert len(read_samples(tmp_path / "logs")) == 11
    with pytest.raises(InputError, match="A log holds one cell"):
        export(evaluation, tmp_path / "one.eval")


def test_held_out_cases_are_exported_only_on_request(tmp_path, monkeypatch):
    study, cell = toy_study(tmp_path), toy_cell()
    cases = [case.model_copy(update={"held_out": case.id != "n1"}) for case in study.cases()]
    monkeypatch.setattr(study, "cases", lambda: cases)
    run_cell(study, cell)
    for held_out, count in ((False, 1), (True, 5)):
        [path] = export(evaluate(study, cell), tmp_path / "toy.eval", held_out=held_out)
        assert len(read_samples(path)) == count
        sheet, exported = read_eval_log(path), [case for case in cases if held_out or not case.held_out]
        assert sheet.observed == {case.id: case.reference for case in exported}
        assert {*sheet.cases, *sheet.held_out} == {case.id for case in exported}


def test_an_export_has_transcripts_and_passes_the_gate(standards, inspect_ai):
    assert "nothing to export" in leadline("export", "inspect", expect=1).stderr
    standards.run()
    leadline("export", "inspect", "--out", "run.eval")
    log = inspect_ai.log.read_eval_log("run.eval")
    sample = next(each for each in log.samples if each.id == "soil-baseline")
    assert [each.role for each in sample.messages] == [
        "system",
        "user",
        *["assistant", "tool"] * 4,
        "assistant",
    ]
    assert [each.function for each in sample.events if each.event == "tool"] == ["search_registry"] * 4
    assert json.loads(sample.output.completion)["status"] == "succeeded"
    leadline("gate", "run.eval")

    sample.scores["expected_recall"].value = 0.25
    inspect_ai.log.write_eval_log(log, "run.eval")
    assert "| soil-baseline | expected_recall |" in leadline("gate", "run.eval", expect=1).stdout


@pytest.mark.slow
def test_an_imported_export_keeps_its_role_and_scores(standards):
    standards.run("model=advisor,oracle", "cases=[soil-baseline,soil-emptied]")
    leadline("export", "inspect", "--out", "logs")
    leadline("import", "logs", "study=standards", "cases=[soil-baseline,soil-emptied]", "tracking=off")
    rows = {}
    for result in standards.stored().results:
        contestant = result.cell.contestant
        rows.setdefault(contestant.imported, set()).add((contestant.role, result.case.id, five(result)))
    assert rows[True] == rows[False] and {role for role, *_ in rows[True]} == {"baseline", "ceiling"}


def test_imported_replies_are_linted_though_the_policy_lacks_their_agent(standards):
    reply = {"status": "succeeded", "recommendations": [{"id": "csv", "hash": "0", "kind": "data_format"}]}
    standards.write(
        "runs.csv", csv_text(["id", "answer"], [{"id": "soil-baseline", "answer": json.dumps(reply)}])
    )
    leadline(
        "import",
        "runs.csv",
        "study=standards",
        "model=stranger",
        "condition=registry",
        "tracking=off",
        expect=1,
    )
    assert [five(each) for each in standards.stored().results if each.complete] == [(0, 0, 0, 0, 1)]


def real_log(inspect_ai, folder, wrong=(), **options):
    """A log that Inspect itself wrote, for its own mock model."""
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, accuracy, match, metric, scorer
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import tool

    @tool
    def double():
        async def execute(number: int):
            """Double a number.

            Args:
                number: The number.
            """
            return 2 * number

        return execute

    def reply(messages, *_):
        number = int(messages[0].text)
        if number == 4:
            raise RuntimeError("The provider is down.")
        if messages[-1].role == "user":
            output = ModelOutput.for_tool_call("mockllm", "double", {"number": number})
        else:
            output = ModelOutput.from_content(
                "mockllm", "It is 0" if number in wrong else f"It is {messages[-1].text}"
            )
        output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
        return output

    @metric
    def mean_where_it_applies():
        return lambda scores: 0.5

    def fixed(name, metric, value):
        async def score(state, target):
            return Score(value=value(state.sample_id))

        return scorer(metrics=[metric], name=name)(lambda: score)()

    task = inspect_ai.Task(
        name="doubling",
        dataset=[
            Sample(id=n, input=str(n), target=str(2 * n), metadata={"cluster": n % 2}) for n in range(1, 5)
        ],
        solver=[use_tools(double()), generate()],
        scorer=[
            match(numeric=True),
            fixed("declined", accuracy(), lambda n: "N" if n == 1 else "C"),
            fixed("recall", mean_where_it_applies(), lambda n: "N" if n == 1 else 0.5),
            fixed("parts", {"a": [accuracy()]}, lambda n: {"a": 0.25, "label": "blue"}),
        ],
    )
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    options = {"fail_on_error": False, "log_realtime": False, "ctl_server": False, **options}
    [log] = inspect_ai.eval(task, model=model, log_dir=str(folder), display="none", **options)
    return folder / Path(log.location).name


def test_a_real_inspect_log_is_read(inspect_ai, tmp_path, caplog):
    path = real_log(inspect_ai, tmp_path, wrong=[2], epochs=2)
    samples = {(each.id, each.epoch): each for each in read_samples(path)}
    assert len(samples) == 8
    first, outcome = samples["1", 2], samples["1", 2].outcome
    assert (first.input, first.target, first.answer, first.model) == ("1", "2", "It is 2", "mockllm/model")
    assert [(step.kind, step.arguments, step.text) for step in outcome.transcript][1] == (
        "tool",
        {"number": 1},
        "2",
    )
    assert (outcome.usage.tokens, outcome.turns, outcome.tool_calls, outcome.priced) == (24, 2, 1, False)
    assert {name: each.value for name, each in first.scores.items()} == {
        "match": 1,
        "declined": 0,
        "recall": None,
        "parts.a": 0.25,
    }
    assert "parts.label is left out" in caplog.text

    rows = [row for row in read_eval_log(path).rows if row.repeat == 1]
    assert [(row.value(), row.status, row.group, row.reference, row.cost_usd) for row in rows] == [
        (1, "finished", "1", 2, None),
        (0, "finished", "0", 4, None),
        (1, "finished", "1", 6, None),
        (None, "error", "0", 8, None),
    ]


def test_anyones_logs_can_be_gated_without_a_project(inspect_ai, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs, words = tmp_path / "logs", ("gate", "--baseline", "baseline.json")
    first = real_log(inspect_ai, logs, limit=3)
    leadline(*words, first, "--accept")
    leadline(*words, first)
    real_log(inspect_ai, logs, wrong=[3], limit=3, log_format="json")
    assert "| 3 | match | 1 | 0 | lower |" in leadline(*words, logs, expect=1).stdout
    log = inspect_ai.log.read_eval_log(first)
    log.eval.created = "2020-01-01T00:00:00+00:00"
    inspect_ai.log.write_eval_log(log, first)  # An old log that was copied in is not the newest.
    leadline(*words, logs, expect=1)
    unfinished = real_log(inspect_ai, logs, fail_on_error=True)
    assert "is 'error'" in leadline(*words, unfinished, expect=1).stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("junk.eval", "not a sound Inspect log"), ("gone.eval", "does not exist"), ("empty", "holds no .eval")],
)
def test_what_is_not_a_log_is_refused(tmp_path, name, message):
    (tmp_path / "junk.eval").write_bytes(b"PK\x03\x04 and no more")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=message):
        read_eval_log(tmp_path / name)
