"""Decides which hosts a trial may reach. Nothing here opens a connection."""

import ipaddress
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from leadline.core.errors import InputError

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
