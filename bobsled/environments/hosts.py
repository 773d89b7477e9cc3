"""Which hosts a run may reach."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import urlsplit

from bobsled.errors import Refusal

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

# Listed here because the standard library's `is_global` differs between versions and excludes documentation ranges.
_NOT_PUBLIC = (
    "0.0.0.0/8",  # unspecified
    "10.0.0.0/8",
    "100.64.0.0/10",  # carrier-grade NAT
    "127.0.0.0/8",
    "169.254.0.0/16",  # link-local
    "172.16.0.0/12",
    "192.0.0.0/24",  # protocol assignments
    "192.168.0.0/16",
    "224.0.0.0/3",  # multicast, reserved and broadcast
    "::/96",  # unspecified, loopback and IPv4-compatible
    "64:ff9b:1::/48",  # local NAT64
    "2001::/32",  # Teredo
    "fc00::/7",  # unique local
    "fe80::/9",  # link-local and site-local
    "ff00::/8",  # multicast
)
_CARRY_IPV4 = ("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
_RULE = re.compile(r"(?:(?P<name>(?:\*\.)?[\w-]+(?:\.[\w-]+)*)\.?|\[(?P<address>[0-9a-f:.]+)\])(?::(?P<port>\d{1,5}))?")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if any(address in ip_network(network) for network in _CARRY_IPV4):
            address = IPv4Address(address.packed[-4:])
        else:
            address = address.sixtofour or address
    return not any(address in ip_network(network) for network in _NOT_PUBLIC)


@dataclass(frozen=True)
class HostRule:
    host: str
    """A name, an address or `*.suffix`."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _RULE.fullmatch(text.strip().lower())
        if not found or int(found["port"] or 0) > 65535:
            raise Refusal("environment", f"{text!r} is not a host to allow. Write host, host:port or *.suffix instead.")
        return cls(found["name"] or found["address"], int(found["port"]) if found["port"] else None)

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Raises ValueError for a malformed URL."""
        parts = urlsplit(url)
        return cls((parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80))

    def covers(self, host: str, port: int) -> bool:
        named = host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host
        return named and self.port in (None, port)


@dataclass(frozen=True)
class HostPolicy:
    rules: tuple[HostRule, ...] = ()
    any_public: bool = False

    def allows_public(self, host: str, port: int) -> bool:
        return self.any_public or any(rule.covers(host, port) for rule in self.rules)

    def allows_private(self, host: str, port: int) -> bool:
        """Only by its exact name: anyone may be able to point a name under a wildcard at this machine."""
        return any(rule.host == host and rule.covers(host, port) for rule in self.rules)

    def loopback_ports(self) -> dict[int, str]:
        """The allowed services on this machine's loopback that a sandbox can offer on its own, by port."""
        local = (rule for rule in self.rules if rule.host in LOOPBACK_NAMES)
        return {rule.port: rule.host for rule in local if rule.port and rule.port >= 1024}
