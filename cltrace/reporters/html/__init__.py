"""Reports as single HTML pages that need no network."""

from cltrace.reporters.html.file import write_report

__all__ = ["write_report"]
