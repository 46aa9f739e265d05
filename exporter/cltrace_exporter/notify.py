"""systemd's notification protocol: datagrams to $NOTIFY_SOCKET."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that journalctl, our child, does not speak for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        period = os.environ.pop("WATCHDOG_USEC", "")
        is_ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._period = int(period) / 1e6 / 3 if period.isdecimal() and is_ours else None
        self._next_ping = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def ping(self) -> None:
        """Call it from the main loop, so that a loop that hangs is what the watchdog sees."""
        if self._period and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._period
            self.send("WATCHDOG=1")
