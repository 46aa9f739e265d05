"""Asks an exporter, with the TLS settings and password of a Prometheus `--http.config.file`."""

import base64
import http.client
import ssl
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace_exporter.web import tls
from cltrace_exporter.web.section import Section, read_file

_PATIENCE_SECONDS = 10
_MAX_PAGE_BYTES = 64 * 2**20
# The last two may stand in a file that promtool shares, and change nothing here.
_KEYS = ("basic_auth", "tls_config", "follow_redirects", "enable_http2")
_PASSWORD_KEYS = ("username", "username_file", "password", "password_file")
_TLS_KEYS = (
    *("ca_file", "cert_file", "key_file", "ca", "cert", "key"),
    *("server_name", "insecure_skip_verify", "min_version"),
)


@dataclass(frozen=True)
class ExporterClient:
    context: ssl.SSLContext | None = None
    server_name: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    def fetch(self, host: str, port: int, path: str) -> tuple[int, str]:
        """Directly: no proxy, and no redirect is followed."""
        with closing(http.client.HTTPConnection(host, port, _PATIENCE_SECONDS)) as connection:
            connection.connect()
            if self.context:
                name = self.server_name or host
                connection.sock = self.context.wrap_socket(connection.sock, server_hostname=name)
            connection.request("GET", path, headers=self.headers)
            response = connection.getresponse()
            return response.status, response.read(_MAX_PAGE_BYTES).decode(errors="replace")


def client_for(scheme: str, path: Path | None) -> ExporterClient:
    """Without a scheme, it speaks TLS if the file has a `tls_config`."""
    if path is None:
        return ExporterClient(ssl.create_default_context() if scheme == "https" else None)
    content = read_file(path)
    try:
        top = Section.of_file(path, content, _KEYS)
        secure, user = (
            top.section("tls_config", _TLS_KEYS),
            top.section("basic_auth", _PASSWORD_KEYS),
        )
        uses_tls = scheme == "https" if scheme else "tls_config" in top.keys
        return ExporterClient(
            _context(secure) if uses_tls else None, secure.text("server_name"), _headers(user)
        )
    except CltraceError as error:
        raise CltraceError(f"{path}: {error}") from error


def _context(section: Section) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = tls.VERSIONS[section.choice("min_version", tls.VERSIONS, "TLS12")]
    if not tls.load_authorities(context, section, "ca"):
        context.load_default_certs()
    if any(key in section for key in ("cert", "cert_file", "key", "key_file")):
        tls.load_identity(context, section)
    if section.flag("insecure_skip_verify", False):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _headers(section: Section) -> dict[str, str]:
    if not section.keys:
        return {}
    name, password = (
        section.content(key) if key in section else section.content(key).strip()
        for key in ("username", "password")
    )
    return {"Authorization": "Basic " + base64.b64encode(name + b":" + password).decode()}
