"""`--web.config.file`, in the form of Prometheus's exporter toolkit."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from cltrace.errors import CltraceError
from cltrace.text import printable
from cltrace_exporter.web import rate_limit, tls
from cltrace_exporter.web.passwords import Passwords
from cltrace_exporter.web.request import Request
from cltrace_exporter.web.response import Response
from cltrace_exporter.web.section import Section, read_file

_KEYS = ("tls_server_config", "http_server_config", "basic_auth_users", "rate_limit")
# With the values that each may have, where they are few.
_HEADERS = {
    "Content-Security-Policy": (),
    "Strict-Transport-Security": (),
    "X-Content-Type-Options": ("nosniff",),
    "X-Frame-Options": ("deny", "sameorigin"),
    "X-XSS-Protection": (),
}


@dataclass(frozen=True)
class _Loaded:
    tls: tls.Tls | None
    passwords: Passwords
    limit: rate_limit.RateLimit
    headers: dict[str, str]
    files: dict[Path, bytes]  # all that it was made from


def _load(path: Path) -> _Loaded:
    files = {path: read_file(path)}
    try:
        top = Section.of_file(path, files[path], _KEYS)
        secure = top.section("tls_server_config", tls.KEYS)
        http = top.section("http_server_config", ("http2", "headers"))
        http.flag("http2", True)  # a client that offers HTTP/2 falls back by itself
        return _Loaded(
            tls.server_tls(secure, files) if secure.keys else None,
            Passwords(top.section("basic_auth_users", None)),
            rate_limit.RateLimit(top.section("rate_limit", rate_limit.KEYS)),
            _headers(http.section("headers", _HEADERS)),
            files,
        )
    except CltraceError as error:
        raise CltraceError(f"{path}: {error}") from error


def _headers(section: Section) -> dict[str, str]:
    headers = {}
    for name, allowed in _HEADERS.items():
        if name in section:
            value = section.choice(name, allowed, "") if allowed else section.text(name)
            headers[name] = " ".join(value.split())
            if not (headers[name].isascii() and headers[name].isprintable()):
                raise section.fault(name, "must be plain ASCII")
    return headers


class WebConfig:
    """Follows the file and those that it names, so a renewed certificate needs no restart."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.absolute(), threading.Lock()
        self._problem: str | None = None
        try:
            self._loaded = _load(self._path)
        except CltraceError as error:
            raise CltraceError(f"--web.config.file: {error}") from error

    @property
    def tls(self) -> tls.Tls | None:
        return self._loaded.tls

    @property
    def has_passwords(self) -> bool:
        return bool(self._loaded.passwords)

    def guard(self, routes: Callable[[Request], Response], request: Request) -> Response:
        loaded = self._loaded
        if loaded.passwords:  # then only a request with a right one goes on
            request = replace(request, has_credentials=True)
        response = (
            loaded.limit.refuse()
            or loaded.passwords.refuse(request.headers.get("authorization", ""))
            or routes(request)
        )
        headers = loaded.headers | response.headers
        policy = "Content-Security-Policy"
        if policy in loaded.headers and policy in response.headers:  # a browser obeys both
            headers[policy] += f", {loaded.headers[policy]}"
        return replace(response, headers=headers)

    def refresh(self) -> None:
        """A bad change leaves the last good settings in force, and is logged once."""
        with self._lock:
            try:
                if self._problem or any(read_file(p) != b for p, b in self._loaded.files.items()):
                    self._replace(_load(self._path))
            except CltraceError as error:
                if self._problem != str(error):
                    self._problem = str(error)
                    structlog.get_logger().warning(
                        "keeping the last good web configuration", problem=printable(str(error))
                    )

    def _replace(self, loaded: _Loaded) -> None:
        # A file that is being rewritten is empty for a moment, and must not open the port to all.
        if (self.tls and not loaded.tls) or (self.has_passwords and not loaded.passwords):
            raise CltraceError(f"{self._path}: turning TLS or passwords off needs a restart")
        self._loaded, self._problem = loaded, None
        structlog.get_logger().info("read the web configuration again", file=str(self._path))
