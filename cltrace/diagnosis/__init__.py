"""Records and driver events in, incidents and size verdicts out; no I/O. Private."""
