"""Servers as people really write them: whose fault a failed call is, and what of a result the model gets."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp import types

import leadline
from leadline.agents.mcp.sessions import result_text
from leadline.core.cells import Server
from leadline.core.errors import InputError
from tests.additions.conftest import CATALOG
from tests.additions.test_servers import DONE, outputs
from tests.support.paid_project import files_holding
from tests.support.scripted import in_turn, use


def tool(name, **schema):
    return {"name": name, "description": "A tool.", "inputSchema": {"type": "object", **schema}}


def error(code, message):
    return {"error": {"code": code, "message": message}}


def said(text):
    return {"result": {"content": [{"type": "text", "text": text}]}}


class Remote(BaseHTTPRequestHandler):
    """Streamable HTTP with sessions. `server.call` is the status and the reply for each tool call."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, reply = self.answer(message["method"]) if "id" in message else (202, "")
        is_json = isinstance(reply, dict)
        body = (json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}) if is_json else reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json" if is_json else "text/html")
        self.send_header("content-length", str(len(body)))
        self.send_header("mcp-session-id", "one")
        self.end_headers()
        self.wfile.write(body)

    def answer(self, method):
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "far", "version": "1"}}
        if method == "tools/call":
            return self.server.call
        result = {
            "initialize": about | {"capabilities": {"tools": {}, "resources": {}}},
            "tools/list": {"tools": self.server.tools},
            "resources/list": {"resources": self.server.resources},
            "resources/read": {"contents": [{"uri": "far://stations", "text": "s1, s2"}]},
        }.get(method)
        return 200, {"result": result} if result else error(-32601, "Not known.")

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(lab, server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Remote) as running:
        running.tools, running.resources, running.call = [tool("query")], [], (200, said("10"))
        running.entry = {"url": f"http://127.0.0.1:{running.server_port}/mcp", "as_of": "2026-12"}
        lab.condition(tools=[], mcp={"far": running.entry})
        server.script = in_turn(use("far__query"), DONE)
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize(("status", "code"), [(200, -32603), (200, -32600), (400, -32602)])
def test_a_tools_own_error_goes_to_the_agent(lab, remote, status, code):
    remote.call = status, error(code, "no such column")
    outcome = lab.one()
    assert (outcome.status, outputs(outcome)) == ("finished", ["no such column"])


@pytest.mark.parametrize(
    "call",
    [
        (404, ""),
        (404, error(-32001, "Session not found")),
        (400, error(-32600, "No valid session ID provided")),
        (401, error(-32001, "The token has expired")),
        (429, "Slow down"),
        (503, "Down"),
        (200, "<p>Please sign in</p>"),
    ],
    ids=str,
)
def test_a_lost_session_or_an_outage_is_never_scored_and_the_trial_goes_on_later(lab, server, remote, call):
    remote.call = call
    for outcome in (lab.one(), lab.one()):
        assert outcome.status == "error" and f"HTTP {call[0]}" in outcome.reason
    remote.call = 200, said("10")
    assert outputs(lab.one()) == ["10"] and len(server.requests) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "arguments"), [("die", {}), ("hang", {"marker": "1"})])
def test_a_call_that_breaks_two_sessions_is_the_agents_own(lab, server, name, arguments):
    lab.condition(mcp={"catalog": CATALOG | {"seconds": 4}})
    server.script = in_turn(use(f"catalog__{name}", **arguments), use("catalog__count"), DONE)
    assert lab.one().status == "error"
    outcome = lab.one()
    broken, after = outputs(outcome)
    assert "starts a new session" in broken and after == "call 1, state False"
    assert outcome.status == "finished" and len(server.requests) == 3


@pytest.mark.parametrize(
    ("texts", "data", "is_added"),
    [
        (["Found 2 stations."], {"stations": ["s1", "s2"]}, True),
        (["Found 2 stations."], {"count": 2, "depth": 2}, True),
        ([], {"result": []}, True),
        (["Found it.", '{\n "b": 2, "a": "\\u00e9"}'], {"a": "é", "b": 2}, False),
        (["10"], {"result": "10"}, False),
        (["10"], {"result": 10}, False),
        (["s1", "s2"], {"result": ["s1", "s2"]}, False),
        (['{"n": 1}', '{"n": 2}'], {"result": [{"n": 1}, {"n": 2}]}, False),
    ],
)
def test_the_structured_part_is_shown_unless_the_text_holds_it(texts, data, is_added):
    content = [types.TextContent(type="text", text=text) for text in texts]
    shown = result_text(types.CallToolResult(content=content, structured_content=data))
    assert shown == "\n".join(texts + [json.dumps(data)] * is_added)


def test_a_schema_that_the_provider_refuses_is_named_and_can_be_left_out(lab, server, remote):
    remote.tools.append(tool("either", anyOf=[{"required": ["a"]}, {"required": ["b"]}]))
    for command in (lambda: lab.plan("condition=ours"), lab.one):
        with pytest.raises(InputError, match=r"far__either has `anyOf`.*mcp\.far\.tools"):
            command()
    lab.condition(tools=[], mcp={"far": remote.entry | {"tools": ["qeury"]}})
    with pytest.raises(InputError, match="no tool qeury"):
        lab.one()
    assert not server.requests
    lab.condition(tools=[], mcp={"far": remote.entry | {"tools": ["query"]}})
    assert outputs(lab.one()) == ["10"] and len(server.requests[0].tools) == 1


def test_a_server_with_no_list_of_tools_is_stored_as_before():
    assert "tools" not in Server(command=("serve",)).model_dump()


def test_the_order_of_tools_does_not_matter_but_their_wording_does(lab, remote):
    remote.tools.append(tool("other"))
    lab.plan("condition=ours")
    for case in ("Q1", "Q2"):
        remote.tools.reverse()
        (result,) = lab.run("condition=ours", f"cases=[{case}]").results
        assert result.records[0].outcome.status == "finished"
    remote.tools[0]["description"] = "Another."
    with pytest.raises(InputError, match="other tools than were planned"):
        lab.run("condition=ours", "cases=[Q3]")


def test_a_link_to_a_resource_can_be_followed(lab, server, remote):
    remote.resources.append(station := {"uri": "far://stations", "name": "Stations"})
    remote.call = 200, {"result": {"content": [{"type": "resource_link", **station}]}}
    reads = use("far__read_resource"), use("far__read_resource", uri="far://stations")
    server.script = in_turn(use("far__query"), *reads, DONE)
    assert outputs(lab.one()) == [
        "[A link to the resource far://stations: Stations]",
        "far://stations: Stations",
        "s1, s2",
    ]


def test_a_command_gets_its_token_which_is_neither_keyed_nor_stored(lab, server, monkeypatch):
    main = lab.folder / "server/main.py"
    main.write_text(main.read_text().replace('"count": counted', '"count": lambda: os.environ["FAR_TOKEN"]'))
    lab.condition(mcp={"catalog": CATALOG | {"token_variable": "FAR_TOKEN"}})
    monkeypatch.setenv("FAR_TOKEN", "a-secret-token")
    server.script = in_turn(use("catalog__count"), use("bash", command="echo x$FAR_TOKEN"), DONE)
    assert outputs(lab.one()) == ["[token]", "x\n"]
    assert not files_holding(lab.folder, "a-secret-token")
    monkeypatch.setenv("FAR_TOKEN", "a-newer-token")
    assert lab.plan("condition=ours", "cases=[Q1]").run == 0


def test_a_servers_programs_are_keyed_and_its_trials_open_without_them(lab, server):
    (library := lab.folder / "installed/library.py").parent.mkdir()
    library.write_text("")
    lab.condition(mcp={"catalog": CATALOG | {"programs": ["installed"]}})
    lab.one()
    library.write_text("raise SystemExit")
    assert lab.plan("condition=ours", "cases=[Q1]").run == 1
    shutil.rmtree(library.parent)
    listed = "study.conditions=[release,ours]"
    assert len(leadline.load_results(listed, project=lab.folder)) == 1
    assert leadline.write_report(listed, project=lab.folder).numbers["server_tools"]
