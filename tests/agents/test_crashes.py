"""An agent's own crash is a wrong answer, and any other stays an error."""

import json

import pytest

from leadline.agents.function import FunctionAgent
from leadline.core.records import Record
from leadline.core.trials import AgentSpec


@pytest.fixture
def function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def function(body, **fields):
        (tmp_path / "solver.py").write_text(f"def solve(task, workspace):\n    {body}\n")
        return FunctionAgent(function="solver.py:solve", **fields)

    return function


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return {}['column']", "finished"),
        ("return None", "finished"),
        ("raise ConnectionError('The provider is down.')", "error"),
        ("import no_such_library", "error"),
        ("workspace.execute(None)", "error"),
    ],
)
def test_a_mistake_in_a_functions_own_code_is_a_wrong_answer(play, function, body, status):
    played = play(function(body))
    assert (played.status, played.answer) == (status, "")


@pytest.mark.parametrize(
    ("protocol", "status", "network", "crashed"),
    [
        ("command/1", 1, [], True),
        ("command/1", 139, [], True),
        ("command/1", 143, [], False),
        ("command/1", 1, [{"host": "lab.example", "allowed": True, "reached": False}], False),
        ("claude-code/1", 1, [], False),
    ],
)
def test_a_crash_that_was_stored_as_an_error_is_read_as_wrong(protocol, status, network, crashed):
    steps = [{"kind": "note", "details": {"network": network}}]
    outcome = {"status": "error", "reason": f"python ended with status {status}: no", "transcript": steps}
    stored = {"key": "k", "keyed": {"agent": {"protocol": protocol}}, "labels": {}, "outcome": outcome}
    record = Record.model_validate_json(json.dumps(stored))
    assert (record.outcome.crashed, record.is_result) == (crashed, crashed)


def test_cannot_vary_is_stored_with_the_cell_and_is_in_no_key(function):
    plain, steady = (AgentSpec.of(function("return ''", cannot_vary=each), "mine") for each in (False, True))
    assert plain.identity == steady.identity
    assert "cannot_vary" not in plain.model_dump(exclude={"agent"})
    assert AgentSpec(**steady.model_dump(exclude={"agent"})).cannot_vary
