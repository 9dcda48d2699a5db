"""Where nodes meet, and which network interface their ranks use."""

import ipaddress
import os
import socket

import psutil

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error

LOOPBACK = "127.0.0.1"
VARIABLE = "OARLOCK_ADDRESS"  # wins over ranks.address, which a stored run cannot change

Address = tuple[str, int]

_HIGHEST_PORT = 65535
_FIX = "Give HOST:PORT, with the first node's name or IPv4 address, such as 10.0.0.5:29500."


def resolve(text: str) -> Address:
    """Paddle's ranks speak only IPv4."""
    host, _, port = text.rpartition(":")
    if not (host and port.isascii() and port.isdecimal() and 0 < int(port) <= _HIGHEST_PORT):
        raise UsageError(error("bad-address", f'"{text}" is not a host with a port', _FIX))
    try:
        number = socket.gethostbyname(host)
    except (OSError, ValueError):
        raise UsageError(error("bad-address", f'"{host}" has no IPv4 address', _FIX)) from None
    if ipaddress.ip_address(number).is_unspecified:
        message = f"{host} names no interface, and the ranks must know which to use"
        raise UsageError(error("bad-address", message, _FIX))
    return number, int(port)


def interface_of(host: str) -> str:
    wanted = LOOPBACK if ipaddress.ip_address(host).is_loopback else host
    for name, addresses in psutil.net_if_addrs().items():
        if any(one.address == wanted for one in addresses):
            return name
    fix = f"Give one of its own in ranks.address; to resume a run elsewhere, in {VARIABLE}."
    raise UsageError(error("bad-address", f"{host} is not an address of this machine", fix))


def variables(host: str) -> dict[str, str]:
    """Left alone, gloo and NCCL would listen on whichever interface they found first."""
    interface = interface_of(host)
    chosen = {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": f"={interface}"}
    if ipaddress.ip_address(host).is_loopback:
        return {**chosen, "NCCL_IB_DISABLE": "1"}
    return {name: os.environ.get(name, value) for name, value in chosen.items()}
