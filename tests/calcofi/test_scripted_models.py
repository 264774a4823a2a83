"""Whole `leadline run` commands with real clients, whose model replies a loopback server scripts."""

import json

import pytest

from tests.support import needs, npm
from tests.support.file_server import serve_folder
from tests.support.scripted import Reply, ScriptedServer, use

LOOK_UP = (
    "python -c \"import duckdb; print('value', duckdb.connect('/data/release/release.duckdb', read_only=True)"
    ".execute('select max(co2_ppm) from co2_weekly where year(date) = 1975').fetchall()[0][0])\""
)


def repeat_the_value(*calls):
    """Make these calls, then answer with the value that the first one printed."""

    def script(request):
        if request.turn < len(calls):
            return calls[request.turn]
        value = request.tool_results[0].partition("value")[2].split()[0]
        return Reply(f"FINAL ANSWER: {value}", input_tokens=200, cache_read_tokens=1000, output_tokens=50)

    return script


@pytest.mark.slow
def test_a_live_raw_trial_downloads_is_refused_and_is_flagged(mirrored, mirror, tmp_path):
    needs.program("bwrap")
    needs.program("curl")
    (tmp_path / "tows.txt").write_text("value 270\n")
    with serve_folder(tmp_path) as provider, serve_folder(tmp_path) as other, ScriptedServer() as model:
        fetches = [use("bash", command=f"curl -fsS {each.url}/tows.txt") for each in (provider, other)]
        model.script = repeat_the_value(*fetches)
        allowed = provider.url.removeprefix("http://")
        words = [
            *("study=calcofi", f"study.releases.mirror={mirror['extract-2']}", "release=mirror"),
            *(f"study.raw_network.allow=[{allowed}]", "model=haiku-5-5", "condition=raw", "cases=[R5]"),
        ]
        mirrored.leadline("run", *words, "repeats=1", "max_usd=1", "tracking=off", **model.environment)

    assert ([path for path, _ in provider.requests], other.requests) == (["tows.txt"], [])
    assert f"these hosts, and no others: {allowed}." in model.requests[0].prompt
    assert "403" in model.requests[2].tool_results[1]
    [row] = mirrored.json("results", *words)
    assert (row["status"], row["answer"]) == ("finished", "270")
    [audit] = mirrored.json("report", *words)["audit"]
    assert (audit["calls"], audit["forbidden"], audit["denials"]) == (2, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "program", "call"),
    [
        ("claude-code", "claude", use("Bash", command=LOOK_UP)),
        (
            "codex",
            "codex",
            Reply(
                calls=(("exec", f"text((await tools.exec_command({json.dumps({'cmd': LOOK_UP})})).output)"),)
            ),
        ),
        ("openai", None, use("bash", command=LOOK_UP)),
    ],
)
def test_a_client_finishes_a_climate_trial_with_a_tool_call(shell, model, program, call):
    needs.program("bwrap")
    if not program:
        needs.module("openai")
    elif (npm.BIN / program).exists():
        (shell.folder / ".tools").symlink_to(npm.BIN.parents[1])
    else:
        needs.lacking(f"{program} is not in .tools: see .ci/npm-packages.txt")
    words = ["study=climate", f"model={model}", "condition=release", "cases=[R2]"]
    with ScriptedServer(repeat_the_value(call)) as server:
        shell.leadline("run", *words, "max_usd=2", "tracking=off", **server.environment)

    [row] = shell.json("results", *words)
    assert (row["status"], row["correct"]) == ("finished", True)
    outcome = shell.json("show", row["trial"])["outcome"]
    usage = outcome["usage"]
    assert (usage["input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]) == (300, 1000, 70)
    assert (outcome["turns"], outcome["tool_calls"]) == (2, 1)
    assert row["cost_usd"] == usage["usd"] > 0
