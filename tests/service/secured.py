"""Certificates, passwords and a server that is secured with them."""

import json
from contextlib import contextmanager

import bcrypt
import trustme
import yaml

from cltrace.doctor.client import client_for
from cltrace_exporter.web.application import Application
from cltrace_exporter.web.config import WebConfig
from cltrace_exporter.web.response import Response
from cltrace_exporter.web.server import Server

PASSWORD = "pässword: with spaces"
TLS = {"cert_file": "server.crt", "key_file": "server.key"}
MUTUAL_TLS = TLS | {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "ca.crt"}
TRUSTING = {"ca_file": "ca.crt"}
LOGIN = {"username": "prometheus", "password": PASSWORD}


def hashed(password):
    """With htpasswd's prefix."""
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")


USERS = {"prometheus": hashed(PASSWORD)}


def identity(name):
    return {"cert_file": f"{name}.crt", "key_file": f"{name}.key"}


class Keys:
    """A folder with two authorities, `ca` and `other-ca`, and what they issued."""

    def __init__(self, folder):
        self.folder = folder
        self.ca, self.other_ca = trustme.CA(), trustme.CA()
        self.ca.cert_pem.write_to_path(folder / "ca.crt")
        self.other_ca.cert_pem.write_to_path(folder / "other-ca.crt")
        self.issue("server", self.ca, "127.0.0.1", "gpu1.test")
        self.issue("scraper", self.ca, "scraper.test", "::1")
        self.issue("colleague", self.ca, "colleague.test")
        self.issue("stranger", self.other_ca, "scraper.test")

    def issue(self, name, authority, *names, **options):
        issued = authority.issue_cert(*names, **options)
        issued.cert_chain_pems[0].write_to_path(self.folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(self.folder / f"{name}.key")

    def write(self, name="web.yml", **content):
        # Through JSON, so that a mapping that is used twice gets no anchor.
        (self.folder / name).write_text(yaml.safe_dump(json.loads(json.dumps(content))))
        return self.folder / name

    def client(self, **content):
        return client_for("", self.write("client.yml", **content))


def _page(request):
    return Response(b"answer 42\n", headers={"Content-Security-Policy": "default-src 'none'"})


@contextmanager
def serving(path, routes=_page):
    server = Server("127.0.0.1", 0, Application(routes, WebConfig(path)))
    server.expiration_interval = 0.02  # how soon it notices `stop`
    server.serve_in_background()
    try:
        yield server
    finally:
        server.stop()
