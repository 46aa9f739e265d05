"""The few lines of a short verdict. Traced programs print them too, so it needs no library."""

from dataclasses import dataclass

from cltrace.text import printable


@dataclass(frozen=True)
class Brief:
    title: str
    summary: str
    source_lines: list[str]
    sections: dict[str, list[str]]

    def __str__(self) -> str:
        """For where there is no terminal to fit: after a traceback, in a log or a test's report."""
        lines = [self.title, f"  {self.summary}", *(f"    {each}" for each in self.source_lines)]
        width = max((len(name) for name, told in self.sections.items() if told), default=0)
        for name, told in self.sections.items():
            lines += [f"  {'' if at else name:{width}}  {each}" for at, each in enumerate(told)]
        return "\n".join(map(printable, lines))


def describe_work(job: str | None, item: str | None) -> str:
    named = (("job", job), ("item", item))
    return ", ".join(f"{what} {name}" for what, name in named if name is not None)
