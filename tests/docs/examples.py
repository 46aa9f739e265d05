"""Finds the examples in the README and the docs."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TUTORIAL = CHECKOUT / "docs/start.md"
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]

# An example that matches one of these is skipped, with what it needs as the reason.
NEEDS = {
    "root": r"\bsudo\b",
    "systemd": r"\b(systemctl|journalctl)\b",
    "a container": r"\b(docker|podman|kubectl)\b",
    "a network": r"://|\bssh\b",
}

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_RUNS_CLTRACE = re.compile(r"(^|\| *|\bsudo +|=\S* +)cltrace(-exporter)?( |$)")
# In running text, a command with its PATH is a whole example; others only name the command.
_INLINE = re.compile(r"`(cltrace [a-z-]+ [^`\n]*\bPATH\b[^`\n]*)`")


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    text: str

    @property
    def needs(self):
        return next((what for what, sign in NEEDS.items() if re.search(sign, self.text)), None)

    def __str__(self):
        return f"{self.page}:{self.line}"


def _example(page, content, offset, text):
    return Example(page.name, content.count("\n", 0, offset) + 1, text)


def commands(page):
    content = page.read_text()
    for block in _BLOCK.finditer(content):
        if block[1] in ("sh", "bash"):
            for line in re.finditer(r"(.*\\\n)*.+", block[2]):
                text = re.sub(r"(^|\s)#.*", "", line[0].replace("\\\n", " ")).strip()
                if _RUNS_CLTRACE.search(text):
                    yield _example(page, content, block.start(2) + line.start(), text)
    for span in _INLINE.finditer(content):
        yield _example(page, content, span.start(), span[1])


def transcripts(page):
    """Each command of a console block, with the lines that it is shown to print."""
    for block in _BLOCK.finditer(page.read_text()):
        if block[1] == "console":
            for part in re.split(r"^\$ ", block[2], flags=re.MULTILINE)[1:]:
                command, *printed = part.splitlines()
                yield command, printed


def snippets(page):
    content = page.read_text()
    for block in _BLOCK.finditer(content):
        if block[1] == "python":
            yield _example(page, content, block.start(2), textwrap.dedent(block[2]))
