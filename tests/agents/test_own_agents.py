"""Commands and functions."""

import json
from pathlib import Path

import pytest

from leadline.agents.command import CommandAgent
from leadline.agents.function import FunctionAgent
from leadline.core.errors import InputError
from leadline.sandbox import open_sandbox

FUNCTION = """
def solve(task, workspace, x=1):
    return "FINAL ANSWER: " + workspace.call("double", x=x).output
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    (folder / "agent").mkdir(parents=True)
    (folder / "agent/main.py").write_text("import sys, words\nprint(words.HEARD, repr(sys.stdin.read()))")
    (folder / "agent/words.py").write_text("HEARD = 'Heard'\n")
    (folder / "solver.py").write_text(FUNCTION)
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)


def shell(code):
    return CommandAgent(command=("bash", "-c", code))


def script():
    return CommandAgent(command=("python", "agent/main.py"), source=("agent",), version=1.5)


@pytest.mark.usefixtures("sandboxed")
class TestCommand:
    def test_it_reads_the_prompt_and_prints_the_answer(self, play):
        script().check_ready()
        played = play(script(), system="Be brief.")
        assert played.answer == played.transcript[0].text == r"Heard 'Be brief.\n\nWhat is it?'"
        assert played.record.environment["version"] == "1.5"

    def test_it_sees_none_of_the_project_but_its_source(self, play):
        agent = CommandAgent(command=("ls", str(Path.cwd())), source=("agent",))
        assert play(agent).answer == "agent"

    @pytest.mark.parametrize("choice", ["bubblewrap", "none"])
    def test_it_can_list_and_call_tools_outside(self, play, doubler, bench, tmp_path, choice):
        if choice == "none":
            bench.sandbox = open_sandbox("none", tmp_path)
        played = play(shell("""leadline-tool >&2; echo '{"x": 21}' | leadline-tool double -"""), doubler)
        call, reply = played.transcript
        assert (played.answer, call.tool, call.arguments) == ("42", "double", {"x": 21})
        assert json.loads(reply.details["stderr"])[0]["inputSchema"] == doubler.parameters

    def test_a_tool_that_is_not_offered_or_a_broken_call_fails(self, play, doubler):
        played = play(shell("leadline-tool bash {}; echo $?; leadline-tool double [; echo $?"), doubler)
        assert (played.answer, played.tool_calls) == ("1\n1", 0)

    def test_it_can_ask_for_the_task_as_data(self, play):
        assert json.loads(play(shell('curl -s -X POST "$LEADLINE_URL/task"')).answer)["data"] == {"number": 0}

    def test_its_own_crash_gives_no_answer(self, play):
        played = play(shell("echo FINAL ANSWER: 1; echo broken >&2; exit 3"))
        assert (played.status, played.answer) == ("finished", "")
        assert played.reason == "The agent crashed: bash ended with status 3: broken"

    @pytest.mark.parametrize(
        "code", ["no-such-program", "kill -KILL $$", "exit 75", "python -c 'import nil'"]
    )
    def test_a_crash_that_is_not_its_own_is_an_error(self, play, code):
        assert play(shell(code)).status == "error"

    def test_at_the_deadline_it_is_scored_as_it_stands(self, play):
        played = play(shell("echo FINAL ANSWER: 1; sleep 100"), seconds=3)
        assert (played.status, played.answer) == ("limit", "FINAL ANSWER: 1")


def test_a_commands_key_follows_its_source_but_not_its_line_ends():
    before = script().identity()
    Path("agent/words.py").write_bytes(b"HEARD = 'Heard'\r\n")
    assert script().identity() == before
    Path("agent/words.py").write_text("HEARD = 'Read'\n")
    assert script().identity() != before


@pytest.mark.parametrize("function", ["solver.py:solve", "solver:solve"])
def test_a_function_gets_its_configuration_and_the_tools(play, doubler, function):
    agent = FunctionAgent(function=function, config={"x": 21})
    agent.check_ready()
    played = play(agent, doubler)
    assert [step.text for step in played.transcript] == ["42", "FINAL ANSWER: 42"]
    assert played.answer == "FINAL ANSWER: 42"


def test_a_functions_key_and_behaviour_follow_its_source_and_configuration(play, doubler):
    agent = FunctionAgent(function="solver.py:solve")
    before = play(agent, doubler)
    assert FunctionAgent(function="solver.py:solve", config={"x": 2}).identity() != agent.identity()
    Path("solver.py").write_text(FUNCTION.replace("x=1", "x=4"))
    after = play(agent, doubler)
    assert (before.answer, after.answer) == ("FINAL ANSWER: 2", "FINAL ANSWER: 8")
    assert before.record.keyed["agent"] != after.record.keyed["agent"]


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (CommandAgent(command=("python", "solver.py")), "cannot see solver.py"),
        (CommandAgent(command=("true",), source=("absent",)), "not there"),
        (FunctionAgent(function="solver.py"), "is not like"),
        (FunctionAgent(function="absent.py:solve"), "is not there"),
        (FunctionAgent(function="absent.module:solve"), "There is no module"),
        (FunctionAgent(function="solver.py:other"), "no function named other"),
        (FunctionAgent(function="solver.py:solve", config={"y": 1}), "unexpected keyword argument 'y'"),
        (FunctionAgent(function="broken.py:solve"), "could not be loaded: SyntaxError"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(agent, message):
    Path("broken.py").write_text("def")
    with pytest.raises(InputError, match=message):
        agent.check_ready()
