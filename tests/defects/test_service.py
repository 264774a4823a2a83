import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from leadline.core.errors import InputError
from leadline.studies.defects.registry import Registry
from tests.support.standards import five


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.server.requests.append(
            (self.headers, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        )
        with contextlib.suppress(ConnectionError):
            self.server.behave(self)

    def send(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def service(standards):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/advise"
        standards.write(
            "conf/agents.yaml", f"agents:\n- {{id: staging, url: '{url}', version: 1.10, timeout_s: 60}}"
        )
        standards.add_agent("staging", "http_service.ServiceAgent", id="staging")
        yield server
        server.closing.set()
        server.shutdown()


def hang(handler):
    handler.server.closing.wait()


def trickle(handler):
    handler.send(**{"content-length": 100_000})
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b" ")


def test_a_service_is_called_with_its_token_and_skips_the_registry_outage(standards, service, monkeypatch):
    cited = {"id": "csv", "hash": Registry(standards.folder / "gold/standards/snapshot.jsonl").hashes["csv"]}
    reply = {
        "status": "succeeded",
        "message": "You sent made-up-token.",
        "recommendations": [cited | {"kind": "data_format"}],
        "evidence": [cited],
        "trace": [{"id": "1", "kind": "retrieval", "retrieved": {"csv": cited["hash"]}}],
    }
    service.behave = lambda handler: handler.send(json.dumps(reply).encode())
    standards.edit("conf/agents.yaml", "timeout_s", "token_variable: STAGING_TOKEN, timeout_s")
    with pytest.raises(InputError, match="Set the environment variable STAGING_TOKEN"):
        standards.one("model=staging")

    monkeypatch.setenv("STAGING_TOKEN", "made-up-token")
    [result] = standards.run("model=staging", "cases=[soil-baseline,ocean-registry-down]").results
    assert five(result) == (1, 1, 1, 2 / 7, 1)
    [(headers, body)] = service.requests
    assert headers["authorization"] == "Bearer made-up-token"
    assert set(body) == {"prompt", "system", "data"} and body["data"]["profile"]["media_types"] == [
        "text/csv"
    ]
    assert "made-up-token" not in standards.stored_text()

    standards.one("model=staging")
    assert len(service.requests) == 1
    standards.edit("conf/agents.yaml", "1.10", "1.1")
    standards.one("model=staging")
    assert len(service.requests) == 2


@pytest.mark.parametrize("behave", [hang, trickle])
def test_a_service_that_hangs_has_failed(standards, service, behave):
    service.behave = behave
    standards.edit("conf/agents.yaml", "timeout_s: 60", "timeout_s: 0.3")
    result = standards.one("model=staging")
    assert (result.status, five(result)) == ("limit", (0, 0, None, 0, 1))
    assert "time limit of 0.3 s" in result.grade.scores["outcome_matches"].reason


@pytest.mark.parametrize(
    ("behave", "cause"),
    [
        (lambda handler: handler.send(b"<html>\xff\x00Welcome</html>"), "no JSON object"),
        (lambda handler: handler.send(b'{"status": "fine"}'), "breaks its schema"),
        (lambda handler: handler.send(b" " * 5_000_001), "longer than"),
        (lambda handler: handler.send(status=500), "HTTP 500"),
        (lambda handler: handler.wfile.write(b"hello\r\n\r\n"), "not sound HTTP"),
        (lambda handler: handler.send(b"{}", **{"content-encoding": "gzip"}), "not sound HTTP"),
    ],
)
def test_a_service_that_returns_nonsense_has_failed(standards, service, behave, cause):
    service.behave = behave
    result = standards.one("model=staging")
    assert five(result) == (0, 0, None, 0, 1)
    assert cause in result.grade.scores["outcome_matches"].reason


@pytest.mark.parametrize(
    "behave",
    [
        lambda handler: handler.send(status=503),
        lambda handler: handler.send(b'{"status"', **{"content-length": 500}),
        lambda handler: None,
        lambda handler: handler.wfile.write(b"hello\r\n"),
        lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nab"),
    ],
)
def test_an_outage_is_an_error_to_try_again(standards, service, behave):
    service.behave = behave
    assert standards.one("model=staging").status == "error"


def test_a_proxy_that_cannot_be_used_is_not_the_services_fault(standards, service, monkeypatch):
    monkeypatch.setenv("http_proxy", "gopher://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    assert standards.one("model=staging").status == "error"


@pytest.mark.parametrize("status", [302, 401, 404])
def test_a_wrong_address_or_token_stops_the_run(standards, service, status):
    service.behave = lambda handler: handler.send(status=status, location="/elsewhere")
    with pytest.raises(InputError, match=f"HTTP {status}. Check its url"):
        standards.one("model=staging")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("id: staging", "id: other", "must list the id 'staging' exactly once. It lists: other"),
        ("http://", "http://ada:made-up@", "may hold no user, password or query"),
        ("http://", "", "write it like https://"),
        ("version: 1.10, ", "", "version: Field required"),
    ],
)
def test_a_bad_agents_file_is_refused(standards, service, old, new, message):
    standards.edit("conf/agents.yaml", old, new)
    with pytest.raises(InputError, match=message):
        standards.one("model=staging")
    assert not service.requests
