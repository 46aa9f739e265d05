"""Renders the templates. Foreign text is escaped and made printable on its way in."""

import base64
import hashlib
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from cltrace import hazards
from cltrace._version import __version__
from cltrace.brief import describe_work
from cltrace.detect.workload import ENOUGH_SAMPLES
from cltrace.diagnosis.causes import TITLES
from cltrace.recording.blind_spots import NO_RECORDING
from cltrace.recording.codes import describe_code
from cltrace.reporters.html.driver_events import event_time, event_title, readable_time
from cltrace.reporters.html.lines import lines_to_fix
from cltrace.reporters.html.model import Report
from cltrace.reporters.html.payload import page_data
from cltrace.reporters.occurrences import by_verdict
from cltrace.reporters.readings import describe_card, describe_readings
from cltrace.reporters.timing import describe_timings
from cltrace.text import format_bytes, format_seconds, iso_time, listed, plural, printable

_STYLES = ("base.css", "report.css")
_SCRIPTS = (
    *("common.js", "address.js", "trace.js", "tracks.js", "paint.js", "details.js"),
    *("pointer.js", "timeline.js", "memory.js", "sizes.js", "calls.js", "main.js"),
)
_FORM_SCRIPTS = ("form.js",)
_LONGEST_TEXT = 1200


@cache
def _joined(names: tuple[str, ...]) -> str:
    folder = resources.files("cltrace.reporters.html") / "static"
    return "\n".join((folder / name).read_text("utf-8") for name in names)


def _hash(names: tuple[str, ...]) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_joined(names).encode()).digest()).decode()}'"


@cache
def content_security_policy() -> str:
    """Only the page's own style and script, and no request of any kind."""
    return (
        f"default-src 'none'; style-src {_hash(_STYLES)}; "
        f"script-src {_hash(_SCRIPTS)} {_hash(_FORM_SCRIPTS)}; "
        "img-src data:; base-uri 'none'; form-action 'self'"
    )


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        text = printable(value)
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cltrace.reporters.html"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        bytes=format_bytes,
        seconds=format_seconds,
        listed=listed,
        work=describe_work,
        by_verdict=by_verdict,
        lines_to_fix=lines_to_fix,
        number=lambda count: f"{count:,.0f}",
        plural=lambda count, *nouns: plural(int(count), *nouns),
        cause=lambda cause: TITLES.get(cause, cause),
        notable=lambda found: [each for each in found if each.is_above_possible],
        code=describe_code,
        card=describe_card,
        readings=describe_readings,
        time=readable_time,
        wall=lambda wall_ns: readable_time(iso_time(wall_ns)),
        timings=lambda *given: " ".join(describe_timings(*given)),
        event_title=event_title,
        event_time=event_time,
    )
    environment.globals.update(
        version=__version__,
        hazard_causes=hazards.TITLES,
        no_recording=NO_RECORDING,
        enough_samples=ENOUGH_SAMPLES,
        policy=content_security_policy(),
        style=Markup(_joined(_STYLES)),
        script=Markup(_joined(_SCRIPTS)),
        form_script=Markup(_joined(_FORM_SCRIPTS)),
    )
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def render_report(report: Report) -> str:
    in_page = {view.id for view in report.views}
    return render("report.html", report=report, in_page=in_page, data=page_data(report))
