"""The sentences at the top of a report."""

from dataclasses import replace

import leadline
from leadline.core.records import Outcome, Record, Step
from leadline.core.storage.store import Store
from leadline.report.build import default_findings
from leadline.report.sentences import cost_text
from leadline.report.tables import brief
from tests.support.projects import plain_project


def test_the_result_says_what_was_compared_by_how_much_and_at_what_cost(tmp_path):
    plain_project(tmp_path)
    leadline.new_study("defects", "lab", project=tmp_path)
    [evaluation] = leadline.run("study=lab", "tracking=off", project=tmp_path).evaluations
    text = default_findings(evaluation.study, evaluation.results[::-1]).result
    assert text.startswith(
        "On 18 cases, lab-checker under the condition closed scored: accuracy 78% (43 to 99)"
    )
    assert "Against oracle (ceiling), the difference in accuracy is -22 points (" in text
    assert "On these 18 cases the change is within noise (rules out over" in text
    assert text.endswith("Ranges are 95% intervals. Its 18 trials cost $0.00.")
    ungraded = [replace(each, grade=leadline.Grade()) for each in evaluation.results]
    assert default_findings(evaluation.study, ungraded).result.startswith("No trial has been scored.")
    assert cost_text(evaluation.cells[1]) == "No model was run, so it cost nothing."


def test_a_reference_keeps_its_digits():
    assert [brief(each) for each in (1234567.891, 0.1 + 0.2, 1e-7)] == ["1234567.891", "0.3", "1e-07"]


def test_a_long_transcript_stays_on_the_disk_and_is_saved_whole(tmp_path):
    steps = tuple(Step(kind="tool", tool="bash", text=f"{n}" * 9000) for n in range(5))
    record = Record(key="ab", keyed={}, labels={}, outcome=Outcome(status="finished", transcript=steps))
    Store(tmp_path).save(record)
    read = Store(tmp_path).result("ab")
    assert not isinstance(read.outcome.transcript, tuple)
    assert (read, read.outcome.transcript[-1], read.model_dump_json()) == (
        record,
        steps[-1],
        record.model_dump_json(),
    )
