"""Which user is at the other end of a loopback connection, and what that user may read."""

import ipaddress
import os
import pwd
import stat
import struct
from contextlib import suppress
from pathlib import Path

from cltrace_exporter.web.request import Address

# A user namespace shows every user that it does not map as this one.
_OVERFLOW_UID = 65534
_SOCKET_TABLES = {"tcp": 4, "tcp6": 16}  # with the bytes in an address


def uid_of_peer(peer: Address, server: Address) -> int | None:
    """Who made the socket at the other end. None if the kernel does not tell."""
    for name, size in _SOCKET_TABLES.items():
        ends = f" {_as_listed(peer, size)} {_as_listed(server, size)} "
        with suppress(FileNotFoundError), Path("/proc/net", name).open() as table:
            for fields in (line.split() for line in table if ends in line):
                uid, inode = int(fields[7]), int(fields[9])
                # A socket that its program has closed has no inode, and is listed as root's.
                if inode and uid != _OVERFLOW_UID:
                    return uid
    return None


def _as_listed(address: Address, size: int) -> str:
    packed = ipaddress.ip_address(address[0]).packed
    if len(packed) < size:  # an IPv6 socket that speaks IPv4
        packed = bytes(10) + b"\xff\xff" + packed
    words = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed))
    return f"{words}:{address[1]:04X}"


def may_read(uid: int, file: Path) -> bool:
    """By the modes of the file and of each folder above it."""
    if uid in (0, os.geteuid()):
        return True
    groups: list[int] = []
    with suppress(KeyError):
        user = pwd.getpwuid(uid)
        groups = os.getgrouplist(user.pw_name, user.pw_gid)

    def allows(path: Path, others_bit: int) -> bool:
        found = path.stat()
        shift = 6 if found.st_uid == uid else 3 if found.st_gid in groups else 0
        return bool(found.st_mode & others_bit << shift)

    try:
        file = file.resolve()
        return allows(file, stat.S_IROTH) and all(allows(up, stat.S_IXOTH) for up in file.parents)
    except OSError:
        return False
