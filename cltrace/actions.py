"""What a program or a script should do about an incident. The words are public, as JSON."""

RESTART = "restart"  # the process can no longer use the device, or has been killed
SHRINK = "shrink"  # the process is well, and the same work may fit in smaller pieces
RETRY = "retry"  # the process is well, and the same work may succeed later
FIX = "fix"  # the program has a mistake, and will fail in the same way again
INVESTIGATE = "investigate"
