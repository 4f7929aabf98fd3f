"""Tells whether a connection on the loopback interface comes from the user who runs rtshadow."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

#: An IPv4 address and a port.
Endpoint = tuple[str, int]
_ESTABLISHED = "01"


def is_owner(client: Endpoint, server: Endpoint) -> bool:
    """False also where the system does not tell."""
    if sys.platform == "linux":
        with suppress(OSError):
            return socket_uid(Path("/proc/net/tcp").read_text("ascii"), client, server) == os.geteuid()
        return False
    return held_by_own_process(client, server)


def socket_uid(table: str, client: Endpoint, server: Endpoint) -> int | None:
    """The user of the client's socket, from the text of /proc/net/tcp."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(ip), sys.byteorder):08X}:{port:04X}"
        for ip, port in (client, server)
    ]
    for line in table.splitlines():
        fields = line.split()
        # A socket that has been closed is listed as root's, whoever opened it.
        if fields[1:4] == [*ends, _ESTABLISHED]:
            return int(fields[7])
    return None


def held_by_own_process(client: Endpoint, server: Endpoint) -> bool:
    """Asks each of this user's processes, since macOS shows the whole table to root only."""
    import psutil

    user = psutil.Process().username()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.username() == user and any(
                (held.laddr, held.raddr) == (client, server) for held in process.net_connections("tcp4")
            ):
                return True
    return False
