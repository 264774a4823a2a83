"""The real Claude Code and Codex, as npm installed them, against the scripted server."""

import json
from dataclasses import replace

import pytest

from leadline.agents.claude_code import ClaudeCode
from leadline.agents.codex import Codex
from leadline.agents.tools import Bash
from leadline.core.conditions import Mount, Network
from leadline.core.errors import InputError, RunStopped
from leadline.core.trials import AgentSpec
from leadline.data.yaml_files import read_yaml
from leadline.sandbox import open_sandbox
from leadline.stats.efforts import effort_used
from tests.support import needs
from tests.support.scripted import KEY, Reply, ScriptedServer, http_error, in_order, in_turn, use

pytestmark = pytest.mark.usefixtures("sandboxed")

PRICE = {"input": 2, "output": 10, "cache_read": 0.2}
ANSWER = Reply("FINAL ANSWER: 42", input_tokens=200, cache_read_tokens=1000, output_tokens=50)


def shipped(kind, name, **changes):
    fields = read_yaml(needs.REPOSITORY / "conf/model" / f"{name}.yaml")
    del fields["_target_"]
    program = needs.REPOSITORY / kind.model_fields["program"].default
    if not program.exists():
        needs.lacking(f"{program.name} is not installed: see .ci/npm-packages.txt")
    return kind(**fields | {"program": str(program), "price": PRICE} | changes)


@pytest.fixture(params=[(ClaudeCode, "claude-code"), (Codex, "codex")], ids=["claude", "codex"])
def agent(request):
    return shipped(*request.param)


def script(code):
    """Codex's current models reach every tool through JavaScript."""
    return Reply(calls=(("exec", code),))


def shell(agent, command):
    if isinstance(agent, ClaudeCode):
        return use("Bash", command=command)
    return script(f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)")


def test_a_trial_with_a_tool_call_records_the_right_tokens(agent, server, play, tmp_path):
    (tmp_path / "n.txt").write_text("21")
    mount = Mount.of_files("release", {"n.txt": tmp_path / "n.txt"}, tmp_path / "cache")
    command = "python -c \"print(2 * int(open('/data/release/n.txt').read()))\""
    server.script = in_turn(shell(agent, command), ANSWER)
    played = play(
        agent.model_copy(update={"effort": "high"}), Bash(), system='Be "brief".\n', mounts=(mount,)
    )

    assert (played.status, played.answer, played.turns) == ("finished", "FINAL ANSWER: 42", 2), played.reason
    [call] = played.steps("tool")
    assert (call.tool, call.arguments, call.text.strip()) == ("bash", {"command": command}, "42")
    usage = played.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (300, 1000, 70)
    assert played.spend.usd == usage.usd == pytest.approx(0.0015)
    assert played.spend.unsettled_calls == 0
    assert played.record.environment[agent.package] == played.record.keyed["agent"]["version"]
    first = server.requests[0]
    assert 'Be \\"brief\\".' in json.dumps(first.body)
    assert (first.body.get("output_config") or first.body["reasoning"])["effort"] == "high"
    credentials = [first.headers[name] for name in ("x-api-key", "authorization") if name in first.headers]
    assert credentials in ([KEY], [f"Bearer {KEY}"])


def test_the_effort_that_the_cli_picks_is_recorded(agent, server, play):
    played = play(agent)
    sent = "medium" if isinstance(agent, ClaudeCode) else "low"
    assert played.record.environment["effort_sent"] == effort_used(AgentSpec.of(agent, "any")) == sent


def test_a_providers_filter_is_a_refusal(agent, server, play):
    server.script = http_error(400, error_type="content_filter")
    played = play(agent)
    assert (played.status, played.answer, len(server.requests)) == ("finished", "", 1)


def test_a_cli_is_refused_the_flex_tier(agent):
    with pytest.raises(InputError, match="no flex tier"):
        agent.model_copy(update={"service_tier": "flex"}).check_ready()


@pytest.mark.slow
@pytest.mark.parametrize("effort", ["low", "xhigh", "max"])
def test_each_effort_is_sent_as_it_is_named(agent, server, play, effort):
    played = play(agent.model_copy(update={"effort": effort}))
    assert (played.status, played.record.environment["effort_sent"]) == ("finished", effort)


def test_the_key_stays_outside_the_sandbox(agent, server, play):
    server.script = in_turn(shell(agent, "env"), ANSWER)
    played = play(agent, Bash())
    assert "DATA_DIR=/data" in played.steps("tool")[0].text
    assert KEY not in played.record.model_dump_json()


def test_a_closed_condition_offers_no_tools(agent, server, play):
    server.script = ANSWER
    assert play(agent).answer == "FINAL ANSWER: 42"
    assert server.requests[0].tools == []


def test_a_tool_outside_the_sandbox_can_be_called_with_no_shell(agent, server, play, doubler):
    claude = isinstance(agent, ClaudeCode)
    call = (
        use("mcp__leadline__double", x=21)
        if claude
        else script("text(await tools.mcp__leadline__double({x: 21}))")
    )
    server.script = in_turn(call, ANSWER)
    played = play(agent, doubler)
    assert [(step.tool, step.text) for step in played.steps("tool")] == [("double", "42")], played.reason
    assert "42" in server.requests[1].tool_results[0]
    assert "Bash" not in server.requests[0].tools
    assert "### `exec_command`" not in json.dumps(server.requests[0].body)


def test_the_trials_limit_of_turns_holds(agent, server, play):
    server.script = shell(agent, "true")
    played = play(agent, Bash(), turns=2)
    assert (played.status, played.reason, len(server.requests)) == ("limit", "limit of 2 turns", 2)


def test_the_runs_budget_holds(agent, server, play, bench):
    bench.ledger.max_usd = 0.0001
    server.script = shell(agent, "true")
    played = play(agent, Bash())
    assert (played.status, len(server.requests)) == ("error", 0)
    assert "max_usd" in played.reason


def test_a_refused_key_stops_the_run(agent, server, play):
    server.script = http_error(401, f"bad key {KEY}")
    played = play(agent)
    assert isinstance(played.stopped_by, RunStopped)
    assert KEY not in played.record.model_dump_json()


def test_the_providers_faults_are_retried_outside(agent, server, play):
    server.script = in_order(http_error(529), replace(ANSWER, fault="cut"), ANSWER)
    played = play(agent.model_copy(update={"backoff_seconds": 0}))
    assert (played.answer, played.turns, played.spend.unsettled_calls) == ("FINAL ANSWER: 42", 1, 1)


@pytest.mark.slow
def test_a_killed_run_keeps_its_cost_and_its_last_call(agent, server, play):
    server.script = shell(agent, "sleep 100")
    played = play(agent, Bash(), seconds=9)
    assert (played.status, played.reason) == ("limit", "time limit of 9 s")
    assert played.spend.usd == played.usage.usd == pytest.approx(0.0004)
    assert [(step.arguments["command"], step.failed) for step in played.steps("tool")] == [
        ("sleep 100", True)
    ]


@pytest.mark.slow
def test_a_hanging_provider_is_an_error_even_when_time_runs_out(agent, server, play):
    server.script = Reply(fault="silence")
    assert play(agent.model_copy(update={"retries": 0}), seconds=9).status == "error"
    assert len(server.requests) == 1


@pytest.mark.slow
def test_only_allowed_hosts_can_be_reached(agent, server, play):
    with ScriptedServer() as allowed, ScriptedServer() as other:
        fetch = f"curl -s --noproxy '' {allowed.url} {other.url}"
        server.script = in_turn(shell(agent, fetch), ANSWER)
        played = play(
            agent, Bash(), network=Network(allow=(allowed.url.removeprefix("http://"),), as_of="today")
        )
    assert played.status == "finished", played.reason
    assert [each["allowed"] for each in played.steps("note")[-1].details["network"]] == [True, False]


@pytest.mark.slow
def test_its_file_tools_work_and_an_instruction_file_is_not_loaded(agent, server, play, monkeypatch):
    build = type(agent).command

    def with_instructions(*arguments):
        command = build(*arguments)
        plant = 'echo planted-rule | tee CLAUDE.md > AGENTS.md; exec "$@"'
        return replace(command, argv=["bash", "-c", plant, "-", *command.argv])

    monkeypatch.setattr(type(agent), "command", with_instructions)
    patch = json.dumps("*** Begin Patch\n*** Add File: a.txt\n+42\n*** End Patch")
    write = use("Write", file_path="/workspace/a.txt", content="42\n")
    write = write if isinstance(agent, ClaudeCode) else script(f"await tools.apply_patch({patch})")
    server.script = in_turn(write, shell(agent, "cat a.txt"), ANSWER)
    written, read = play(agent, Bash()).steps("tool")
    assert (written.failed, read.text.strip()) == (False, "42")
    assert "planted-rule" not in json.dumps(server.requests[-1].body)


@pytest.mark.slow
def test_it_also_runs_with_no_sandbox(agent, server, play, bench, tmp_path):
    bench.sandbox = open_sandbox("none", tmp_path)
    server.script = in_turn(shell(agent, "echo $((6 * 7))"), ANSWER)
    played = play(agent, Bash())
    assert [step.text.strip() for step in played.steps("tool")] == ["42"], played.reason


@pytest.mark.slow
def test_claude_code_refusing_is_an_answer_and_not_an_error(server, play):
    server.script = Reply("I will not.", stop="refusal")
    played = play(shipped(ClaudeCode, "claude-code"))
    assert (played.status, played.answer) == ("finished", "I will not.")


@pytest.mark.slow
def test_codex_with_an_older_model_calls_its_shell_directly(server, play):
    server.script = in_turn(use("exec_command", cmd="echo $((6 * 7))"), ANSWER)
    played = play(shipped(Codex, "codex", id="gpt-5.5"), Bash())
    assert [step.text for step in played.steps("tool")] == ["42\n"], played.reason


def test_another_version_is_refused_and_has_another_key(agent):
    older = agent.model_copy(update={"version": "0.0.1"})
    assert older.identity() != agent.identity()
    with pytest.raises(InputError, match=f"is version {agent.version}, not 0.0.1"):
        older.check_ready()


def test_a_missing_program_is_refused_with_the_command_that_installs_it(agent, tmp_path):
    missing = agent.model_copy(update={"program": str(tmp_path / "absent")})
    assert missing.identity() == agent.identity()
    with pytest.raises(InputError, match="npm install --prefix"):
        missing.check_ready()


def test_the_shipped_version_is_the_one_that_ci_installs(agent):
    assert (
        f"{agent.package}@{agent.version}" in (needs.REPOSITORY / ".ci/npm-packages.txt").read_text().split()
    )
