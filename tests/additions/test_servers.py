"""A team's MCP server, from its listing to the report."""

import json
import shutil
import socket
import threading
from pathlib import Path

import psutil
import pytest
import yaml

import leadline
from leadline.core.errors import InputError
from leadline.sandbox.audit import audit
from tests.additions.conftest import CATALOG
from tests.support import needs
from tests.support.closed_port import CLOSED
from tests.support.paid_project import files_holding
from tests.support.sandboxes import Sleeper
from tests.support.scripted import in_turn, use
from tests.support.small_study import write_questions

DONE = "FINAL ANSWER: 10"


def outputs(outcome):
    return [step.text for step in outcome.transcript if step.kind == "tool"]


@pytest.mark.slow
def test_all_pages_of_tools_and_the_instructions_reach_the_model_and_no_state_is_shared(lab, server):
    lab.condition(mcp={"catalog": CATALOG | {"environment": {"START_SECONDS": 1.5}}})
    calls = [use(f"catalog__{name}") for name in ("count", "count", "fail", "draw_map")]
    server.script = in_turn(*calls, DONE)
    run = lab.run("condition=ours", "cases=[Q1,Q2]", "concurrency=1")
    assert len(server.requests[0].tools) == 8 and "Count first." in json.dumps(
        server.requests[0].body["system"]
    )
    for outcome in (result.records[0].outcome for result in run.results):
        picture = '[Image of type image/png, 3 bytes, which is not shown]\n{"n": 1}'
        assert outputs(outcome) == ["call 1, state False", "call 2, state True", "No such table.", picture]
        assert outcome.status == "finished" and outcome.seconds < 1.5, "its start is not the agent's time"
    numbers = leadline.write_report(project=lab.folder).numbers["server_tools"]
    counts = {each["tool"].removeprefix("catalog__"): (each["calls"], each["errors"]) for each in numbers}
    assert (counts["count"], counts["fail"], counts["die"]) == ((4, 0), (2, 2), (0, 0))


def test_a_server_finds_its_mounts_and_no_gold_or_key_and_its_output_is_bounded(lab, server):
    lab.condition(mcp={"catalog": CATALOG})
    paths = [
        str(lab.folder / "gold/main/questions.yml"),
        str(lab.folder / ".leadline"),
        "/data/release/README.md",
    ]
    floods = [use("catalog__flood", size=size) for size in (10**6, 4 * 10**7)]
    server.script = in_turn(use("catalog__look", paths=paths), *floods, use("catalog__count"), DONE)
    seen, cut, dropped, after = outputs(lab.one())
    assert json.loads(seen) == {"found": ["/data/release/README.md"], "keys": []}
    assert len(cut) < 20_100 and "over 32 MB" in dropped and after.startswith("call 1")


def test_the_audit_reads_a_servers_calls(lab, server):
    lab.condition(mcp={"catalog": CATALOG})
    server.script = in_turn(use("catalog__look", paths="../gold/main/questions.yml"), DONE)
    (result,) = lab.run("condition=ours", "cases=[Q1]").results
    (found,) = audit(result.records[0].outcome, result.trial.condition).forbidden
    assert (found.tool, "reaches the gold" in found.reason) == ("catalog__look", True)


@pytest.mark.parametrize(
    ("tool", "cause"), [("hang", "did not answer a call of hang within 3 s"), ("die", "Out of luck.")]
)
def test_a_server_that_hangs_or_dies_makes_an_error_and_leaves_no_process(lab, server, tool, cause):
    lab.condition(mcp={"catalog": CATALOG}, limits={"seconds": 3})
    sleeper = Sleeper()
    arguments = {"marker": sleeper.seconds} if tool == "hang" else {}
    server.script = in_turn(use(f"catalog__{tool}", **arguments), DONE)
    outcome = lab.one()
    assert outcome.status == "error" and cause in outcome.reason
    lines = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    assert not [line for line in lines if sleeper.seconds in line or str(lab.folder / "server") in line]


@pytest.mark.slow
def test_an_edit_makes_only_its_condition_stale_and_planning_starts_nothing_twice(lab, server, monkeypatch):
    lab.condition(mcp={"catalog": CATALOG})
    both = ("model=sonnet-5-5", "condition=release,ours")
    lab.run("condition=release,ours")
    with monkeypatch.context() as patch:
        patch.setattr("leadline.agents.mcp.sessions.open_session", None)
        assert leadline.plan(*both, project=lab.folder).run == 0
    (lab.folder / "server/more.py").write_text("")
    assert [cell.run for cell in leadline.plan(*both, project=lab.folder).cells] == [0, 5]
    conditions = set(leadline.load_results(project=lab.folder).condition)
    assert {name.partition("@")[:2] for name in conditions} == {("release", ""), ("ours", "@")}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (CATALOG | {"source": ["server", "gold"]}, "could read the gold"),
        ({"command": ["python", "server/main.py"]}, "List it under `source`"),
        ({"command": ["python", "-c", "import absent"]}, "failed to start.*status 1(.|\n)*absent"),
        ({"url": f"http://{CLOSED}/mcp"}, "needs an `as_of`"),
        ({"url": f"http://{CLOSED}/mcp", "as_of": "x"}, "failed to start"),
        (
            {"url": f"http://{CLOSED}/mcp", "as_of": "x", "token_variable": "UNSET"},
            "Set the environment variable UNSET",
        ),
    ],
)
def test_a_bad_server_is_refused_before_anything_is_spent(lab, server, given, cause):
    lab.condition(mcp={"catalog": given})
    with pytest.raises(InputError, match=cause):
        lab.one()
    assert not server.requests


def test_a_server_at_a_url_gets_its_token_which_is_never_stored(lab, server, monkeypatch):
    import uvicorn
    from mcp.server.mcpserver import Context, MCPServer

    remote = MCPServer("remote", instructions="Ask who you are.")

    @remote.tool()
    def who(context: Context) -> str:
        return context.request_context.request.headers["authorization"]

    monkeypatch.setenv("CATALOG_TOKEN", "a-secret-token")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        service = uvicorn.Server(uvicorn.Config(remote.streamable_http_app(), log_level="error"))
        (thread := threading.Thread(target=service.run, args=([listener],))).start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            lab.condition(mcp={"far": {"url": url, "as_of": "2026-12", "token_variable": "CATALOG_TOKEN"}})
            server.script = in_turn(use("far__who"), DONE)
            assert outputs(lab.one()) == ["Bearer [token]"]
        finally:
            service.should_exit = True
            thread.join()
    assert not files_holding(lab.folder, "a-secret-token")


def test_a_command_reaches_the_server(lab):
    lab.condition(mcp={"catalog": CATALOG})
    agent = {
        "_target_": "leadline.agents.command.CommandAgent",
        "command": ["leadline-tool", "catalog__count", "{}"],
    }
    (lab.folder / "conf/model/mine.yaml").write_text(yaml.safe_dump(agent))
    assert lab.one("model=mine").answer == "call 1, state False"


@pytest.mark.slow
@pytest.mark.parametrize("cli", ["claude-code", "codex"])
def test_a_coding_cli_calls_the_server_and_is_offered_the_skill(lab, server, cli):
    from tests.agents.test_coding_clis import script

    if not (program := needs.REPOSITORY / ".tools/node_modules/.bin" / cli.partition("-")[0]).exists():
        needs.lacking(f"{cli} is not installed: see .ci/npm-packages.txt")
    lab.condition(mcp={"catalog": CATALOG}, skills=["skills/ocean-sql"])
    if cli == "codex":
        read = json.dumps({"cmd": "cat ~/.agents/skills/ocean-sql/SKILL.md"})
        calls = [
            script("text(await tools.mcp__leadline__catalog__count({}))"),
            script(f"text((await tools.exec_command({read})).output)"),
        ]
    else:
        calls = [use("mcp__leadline__catalog__count"), use("Skill", skill="ocean-sql")]
    server.script = in_turn(*calls, DONE)
    outcome = lab.one(f"model={cli}", f"model.program={program}")
    assert outcome.status == "finished" and outputs(outcome)[0] == "call 1, state False", outcome.reason
    first, last = (json.dumps(server.requests[at].body) for at in (0, -1))
    assert (
        first.count("How to query tows.") == 1
        and "Count first." in first
        and "You have these skills" not in first
    )
    assert "Use max(eggs)." in last and "Use max(eggs)." not in first
    (skill,) = leadline.write_report(project=lab.folder).numbers["skills"]
    assert skill["opened in"] == 1


@pytest.mark.opt_in
def test_a_real_server_in_its_own_environment_gives_the_pilots_value(lab, server):
    """Needs `mcp-server-motherduck` on PATH, installed in a virtual environment of its own."""
    program = Path(shutil.which("mcp-server-motherduck") or pytest.skip("it is not installed"))
    (asked,) = [
        each
        for each in yaml.safe_load(needs.shared_data("calcofi/pilot/questions.yml").read_text())["questions"]
        if each["id"] == "I2"
    ]
    write_questions(lab.folder / "gold/main/questions.yml", [asked | {"id": "Q1"}])
    command = [str(program), "--db-path", "/data/release/release.duckdb"]
    lab.condition(
        tools=[],
        mcp={"duck": {"command": command, "programs": [str(program.parents[1])], "version": "1.1.0"}},
    )

    def script(request):
        if not request.turn:
            return use("duck__execute_query", sql=asked["sql"])
        return f"FINAL ANSWER: {json.loads(request.tool_results[0])['rows'][0][0]}"

    server.script = script
    outcome = lab.one(f"study.releases.v2={needs.shared_data('calcofi/mirror')}")
    assert outcome.answer == "FINAL ANSWER: 1030", outcome.reason
