"""Passes on to the command the signals that only `cltrace debug` got. Usage: relay.py PID

A terminal, `timeout` and systemd signal a whole group, and the command must not get those twice.
So this process stands in the same group with every signal blocked. It reads on stdin the number of
each signal that `debug` gets, and looks whether it got one too.
"""

import os
import signal
import sys
from contextlib import suppress

_SECONDS_TO_SIGNAL_A_GROUP = 0.05


def main(command: int) -> None:
    while received := os.read(0, 1):
        was_for_all = signal.sigtimedwait([received[0]], _SECONDS_TO_SIGNAL_A_GROUP)
        if not was_for_all or os.getpgid(command) != os.getpgrp():
            os.kill(command, received[0])
    os.kill(command, signal.SIGKILL)  # `debug` was killed, or it would have ended this process


if __name__ == "__main__":
    with suppress(ProcessLookupError):
        main(int(sys.argv[1]))
