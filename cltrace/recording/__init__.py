"""The recording format, its writer and its reader. Private: see docs/format.md."""
