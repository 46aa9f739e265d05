"""What a file of rules is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dashboards.rules import links

PAGE = "critical"
TICKET = "warning"


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    severity: str
    expr: str
    summary: str
    description: str
    lasting: str | None = None
    urls: Mapping[str, str] = field(default_factory=dict)
    exporter: str = links.OWN_EXPORTER  # the one that serves its runbook

    def as_plain(self) -> dict[str, object]:
        name = f"Cltrace{self.name}"
        return {
            "alert": name,
            "expr": self.expr,
            **({"for": self.lasting} if self.lasting else {}),
            "labels": {"severity": self.severity},
            "annotations": {
                "summary": self.summary,
                "description": self.description,
                **{f"{to}_url": url for to, url in self.urls.items()},
                "runbook_url": links.runbook(self.exporter, name.lower()),
            },
        }


@dataclass(frozen=True)
class Record:
    name: str
    expr: str
    labels: dict[str, str] = field(default_factory=dict)

    def as_plain(self) -> dict[str, object]:
        labels = {"labels": self.labels} if self.labels else {}
        return {"record": self.name, "expr": self.expr, **labels}


@dataclass(frozen=True)
class Group:
    name: str
    rules: Sequence[Alert | Record]
    interval: str | None = None

    def as_plain(self) -> dict[str, object]:
        return {
            "name": f"cltrace-{self.name}",
            **({"interval": self.interval} if self.interval else {}),
            "rules": [rule.as_plain() for rule in self.rules],
        }
