"""Results with a given answer and transcript, for tracing slips with no run."""

from leadline.core.cells import Cell
from leadline.core.conditions import Condition
from leadline.core.records import Outcome, Record, Step
from leadline.core.results import Result, Stage
from leadline.core.trials import AgentSpec, Trial

AGENT = AgentSpec(model="scripted", role="model", identity={})


def answered(study, answers):
    """A marked result for each question's id, answer and any queries."""
    cases, cell = {each.id: each for each in study.cases()}, Cell(study.config.name, AGENT, "release", {})
    results = []
    for case, answer, *queries in answers:
        steps = tuple(Step(kind="tool", tool="sql", arguments={"query": each}) for each in queries)
        outcome = Outcome(status="finished", answer=f"FINAL ANSWER: {answer}", transcript=steps)
        stage = Stage(
            Trial(cases[case], Condition(), AGENT), Record(key="", keyed={}, labels={}, outcome=outcome)
        )
        results.append(Result(cell, (stage,), study.mark(outcome.answer, *study.answer_key[case])))
    return results
