"""The only way out of a sandbox: an HTTP proxy that allows the listed hosts and logs each decision."""

import ipaddress
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from leadline.core.disk.files import remove_folder
from leadline.core.errors import InputError
from leadline.core.records import Json
from leadline.sandbox.host_paths import short_folder
from leadline.sandbox.inside.forward import join

WEB_PORTS = (80, 443)
HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
ENTRY = re.compile(r"(?P<wild>\*\.)?(?P<host>\[[0-9a-f:.]+\]|[^:]+)(?::(?P<port>[0-9]{1,5}))?", re.IGNORECASE)
NAT64 = ipaddress.ip_network("64:ff9b::/96")

Resolver = Callable[[str, int], Sequence[str]]


@dataclass(frozen=True)
class HostAccess:
    allowed: bool
    reason: str
    addresses: Sequence[str] = ()
    """Connect to these. Asking the resolver again could give an address that was never checked."""


@dataclass(frozen=True)
class _AllowedHost:
    host: str
    subdomains: bool
    ports: tuple[int, ...]

    def names(self, host: str) -> bool:
        if self.subdomains:
            return host.endswith(f".{self.host}") and not _is_address(host)
        return host == self.host


class AllowList:
    """Entries are `host`, `host:port` or `*.domain`. With no port, they allow 80 and 443."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = [_parse(entry) for entry in entries]

    def __bool__(self) -> bool:
        return bool(self._entries)

    def refusal(self, host: str, port: int) -> str | None:
        """Why the name and port are not listed, or None if they are."""
        name = _normal(host)
        ports = [port for entry in self._entries if name and entry.names(name) for port in entry.ports]
        if not ports:
            return "the host is not listed"
        return None if port in ports else f"port {port} is not listed for this host"

    def decide(self, host: str, port: int, resolve: Resolver) -> HostAccess:
        """A name that is not listed is never looked up, since a lookup is itself a message."""
        if refusal := self.refusal(host, port):
            return HostAccess(False, refusal)
        name = _normal(host) or ""
        if _is_address(name):
            return HostAccess(True, "listed", [name])
        if name == "localhost":
            return HostAccess(True, "listed", ["127.0.0.1", "::1"])
        addresses = resolve(name, port)
        for address in addresses:
            if not _is_public(address) and self.refusal(address, port):
                return HostAccess(False, f"it resolves to the private address {address}, which is not listed")
        return HostAccess(True, "listed", addresses)


def _parse(entry: str) -> _AllowedHost:
    found = ENTRY.fullmatch(entry)
    host = _normal(found["host"]) if found else None
    if not (found and host and 0 < int(found["port"] or 80) < 2**16):
        raise InputError(
            f"network.allow: '{entry}' is not a host. Write example.org, example.org:8080 or *.example.org, "
            "with no scheme or path, and an international name in its xn-- form."
        )
    return _AllowedHost(host, bool(found["wild"]), (int(found["port"]),) if found["port"] else WEB_PORTS)


def _normal(host: str) -> str | None:
    if not host.isascii():
        return None
    name = host.lower().removeprefix("[").removesuffix("]").removesuffix(".")
    if _is_address(name):
        return str(ipaddress.ip_address(name))
    return name if HOST_NAME.fullmatch(name) else None


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address.is_site_local:
            return False
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


CONNECT_SECONDS = 30
LONGEST_HEAD = 2**16
MAX_CONNECTIONS = 32
MAX_DECISIONS = 1000
"""Past this, only decisions unlike any before are kept, and past twice this, only the first refusal."""
HOP_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")


@dataclass(frozen=True)
class ProxyRequest:
    host: str
    port: int
    tunnel: bool
    onward: bytes
    """What the server is sent first."""

    @classmethod
    def parse(cls, received: bytes) -> "ProxyRequest":
        """Raises ValueError for anything but CONNECT or a request for a full http:// address."""
        head, rest = received.split(b"\r\n\r\n", 1)
        first, *headers = head.decode("latin-1").split("\r\n")
        method, target, version = first.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not url.hostname or url.scheme != ("" if method == "CONNECT" else "http"):
            raise ValueError(target)
        if method == "CONNECT":
            return cls(url.hostname, 443 if url.port is None else url.port, True, rest)
        lines = [
            f"{method} {url.path or '/'}{'?' if '?' in target else ''}{url.query} {version}",
            f"Host: {url.netloc.rpartition('@')[2]}",
            "Connection: close",
            *(header for header in headers if not header.lower().startswith(HOP_HEADERS)),
        ]
        onward = "\r\n".join([*lines, "", ""]).encode("latin-1") + rest
        return cls(url.hostname, 80 if url.port is None else url.port, False, onward)


def look_up(host: str, port: int) -> Sequence[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except OSError:
        return []


class Proxy:
    """Serves one command."""

    def __init__(
        self, allow: Sequence[str], services: Mapping[int, Path], resolve: Resolver = look_up
    ) -> None:
        self.decisions: list[Json] = []
        self._allowed = AllowList(allow)
        self._services = services
        self._resolve = resolve
        self._open: set[socket.socket] = set()
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._closed = False

    @contextmanager
    def listening(self) -> Iterator[Path]:
        folder = short_folder()
        try:
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(folder / "proxy"))
                listener.listen(socket.SOMAXCONN)
                with self._tracked(listener):
                    threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
                    try:
                        yield folder / "proxy"
                    finally:
                        self._close()
        finally:
            remove_folder(folder)

    def _close(self) -> None:
        self._closed = True
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[socket.socket]:
        self._open.add(connection)
        try:
            with connection:
                if self._closed:
                    raise ConnectionAbortedError
                yield connection
        finally:
            self._open.discard(connection)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while self._slots.acquire():
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), self._tracked(client):
            self._answer(client)
        self._slots.release()

    def _answer(self, client: socket.socket) -> None:
        try:
            request = ProxyRequest.parse(_read_head(client))
        except ValueError:
            return _reply(client, "400 Bad Request", "The proxy takes CONNECT and http:// requests only.")
        if request.host in ("127.0.0.1", "localhost") and request.port in self._services:
            # A client that sends everything to its proxy must still reach the command's own services.
            with self._tracked(socket.socket(socket.AF_UNIX)) as service:
                service.connect(str(self._services[request.port]))
                return _relay(request, client, service)
        decision = self._allowed.decide(request.host, request.port, self._resolve)
        entry = self._log(request, decision)
        if not decision.allowed:
            refusal = f"The sandbox's proxy refused {request.host}:{request.port}: {decision.reason}."
            return _reply(client, "403 Forbidden", refusal)
        if not (server := _connect(decision.addresses, request.port)):
            entry["reached"] = False
            return _reply(client, "502 Bad Gateway", f"{request.host}:{request.port} could not be reached.")
        with self._tracked(server):
            return _relay(request, client, server)

    def _log(self, request: ProxyRequest, decision: HostAccess) -> Json:
        entry: Json = {"host": request.host[:255], "port": request.port}
        entry |= {"allowed": decision.allowed, "reason": decision.reason}
        kept = self.decisions
        if (
            len(kept) < MAX_DECISIONS
            or (len(kept) < 2 * MAX_DECISIONS and entry not in kept)
            or (not decision.allowed and all(each["allowed"] for each in kept))
        ):
            kept.append(entry)
        return entry


def _read_head(client: socket.socket) -> bytes:
    received = b""
    while b"\r\n\r\n" not in received and len(received) < LONGEST_HEAD and (chunk := client.recv(4096)):
        received += chunk
    return received


def _connect(addresses: Sequence[str], port: int) -> socket.socket | None:
    for address in addresses:
        with suppress(OSError):
            server = socket.create_connection((address, port), CONNECT_SECONDS)
            server.settimeout(None)
            return server
    return None


def _relay(request: ProxyRequest, client: socket.socket, server: socket.socket) -> None:
    if request.tunnel:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    server.sendall(request.onward)
    join(client, server)


def _reply(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode() + body)
