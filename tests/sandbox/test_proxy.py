"""Every address here is a loopback server that the test starts."""

import http.server
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack

import pytest

from leadline.agents.tools import Bash
from leadline.core.conditions import Condition, Network
from leadline.core.records import Outcome
from leadline.sandbox.audit import audit
from leadline.sandbox.proxy import Proxy
from tests.support import needs
from tests.support.sandboxes import CONFINING, EVERY


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.heard.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = f"{self.headers['Host']} {self.path} {len(body)}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo))
            server.heard, server.address = [], f"127.0.0.1:{server.server_port}"
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


def allowing(*entries):
    return Network(allow=entries, as_of="2026-01-01")


def ask(proxy, request):
    with proxy.listening() as path, socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(request.encode())
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read().decode()


@pytest.mark.parametrize("choice", EVERY)
def test_one_host_is_served_and_another_is_refused_and_audited(rig, serve):
    needs.program("curl")
    listed, other = serve(), serve()
    workspace = rig.workspace(Condition(tools=(Bash(),), network=allowing(listed.address)))
    fetched = workspace.call("bash", command=f"curl -sS 'http://{listed.address}/a.csv?x=1'")
    refused = workspace.call("bash", command=f"curl -sS http://{other.address}/")
    assert fetched.output == f"{listed.address} /a.csv?x=1 0"
    assert "proxy refused" in refused.output and other.heard == []
    assert workspace.transcript[0].details == {
        "network": [{"host": "127.0.0.1", "port": listed.server_port, "allowed": True, "reason": "listed"}]
    }
    found = audit(Outcome(status="finished", transcript=workspace.transcript), workspace.condition)
    assert (found.calls, found.denials) == (2, 1)
    assert [(each.call, each.reason) for each in found.forbidden] == [
        (2, f"reaches {other.address}, which is not allowed")
    ]


@pytest.mark.parametrize("choice", CONFINING)
def test_https_goes_through_connect_and_nothing_goes_around(rig, serve, tmp_path):
    certificate, key = rig.folder / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 1"
    extra = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([needs.program("openssl"), *options.split(), *extra], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = serve(tls)
    code = f"""import urllib.request as u
print(u.urlopen("https://{server.address}/up", b"x" * 500_000).read().decode())
u.build_opener(u.ProxyHandler({{}})).open("https://{server.address}/around")"""
    trust = {"SSL_CERT_FILE": "/workspace/certificate.pem"}
    done = rig.run(["python", "-c", code], network=allowing(server.address), environment=trust)
    assert done.stdout == f"{server.address} /up 500000\n"
    assert "Connection refused" in done.stderr and server.heard == ["/up"]


@pytest.mark.parametrize("choice", EVERY)
def test_a_service_is_reached_by_a_client_that_uses_the_proxy(rig, serve, monkeypatch):
    monkeypatch.chdir(rig.project)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("relay")
        listener.listen()

        def answer():
            while True:
                with listener.accept()[0] as client:
                    if client.recv(9999):
                        return client.sendall(b"HTTP/1.0 200 OK\r\n\r\nrelayed")

        threading.Thread(target=answer, daemon=True).start()
        services = {8123: rig.project / "relay"}
        done = rig.run(
            "curl -sS http://127.0.0.1:8123/", services=services, network=allowing(serve().address)
        )
    assert (done.stdout, done.network) == ("relayed", ())


def test_the_checked_address_and_name_are_the_ones_used(serve):
    server, lookups = serve(), []
    name = f"data.example:{server.server_port}"
    proxy = Proxy([name, server.address], {}, lambda host, port: lookups.append(host) or ["127.0.0.1"])
    reply = ask(proxy, f"GET http://{name}/x HTTP/1.1\r\nHost: other.example\r\n\r\n")
    assert reply.endswith(f"{name} /x 0") and lookups == ["data.example"]


def test_a_listed_host_that_cannot_be_reached_is_no_refusal():
    proxy = Proxy(["data.example"], {}, lambda *_: [])
    assert " 502 " in ask(proxy, "CONNECT data.example:443 HTTP/1.1\r\n\r\n")
    assert proxy.decisions[0]["allowed"]


@pytest.mark.parametrize(
    "line",
    ["GET /x HTTP/1.1", "GET ftp://a.example/ HTTP/1.1", "CONNECT a.example:x HTTP/1.1", "CONNECT [ x", "?"],
)
def test_a_malformed_request_is_answered(line):
    assert " 400 " in ask(Proxy(["data.example"], {}, lambda *_: []), f"{line}\r\n\r\n")


def test_a_flood_of_requests_cannot_hide_a_refusal(monkeypatch):
    monkeypatch.setattr("leadline.sandbox.proxy.MAX_DECISIONS", 2)
    proxy = Proxy(["*.data.example"], {}, lambda *_: [])
    with proxy.listening() as path:
        for host in [*(f"{number}.data.example" for number in range(8)), "other.example"]:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                client.sendall(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())
                client.recv(999)
    assert [each["allowed"] for each in proxy.decisions] == [True] * 4 + [False]
