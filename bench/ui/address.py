"""Where a server can be reached."""

import ipaddress
import socket

import psutil

_PRIVATE_HOSTS = "127.0.0.1", "localhost", "::1"
_EVERY_INTERFACE = "0.0.0.0", "::"


def is_private(host: str) -> bool:
    """Tell whether this is the computer's own usual address. Any other may be forwarded, even in the loopback range."""
    return host.strip("[]") in _PRIVATE_HOSTS


def reachable_name(host: str) -> str:
    """Return what another computer would type for a server that listens on `host`."""
    if host.strip("[]") not in _EVERY_INTERFACE:
        return host
    own = (x.address for each in psutil.net_if_addrs().values() for x in each if x.family == socket.AF_INET)
    usable = (x for x in map(ipaddress.ip_address, own) if not (x.is_loopback or x.is_link_local))
    return str(next(usable, socket.gethostname()))
