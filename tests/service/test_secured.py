"""TLS and passwords, as clients see them."""

import base64
import datetime
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest
from structlog.testing import capture_logs

from cltrace.doctor.client import ExporterClient, client_for
from cltrace.doctor.exporter import check_exporter
from cltrace_exporter.web import connections, passwords
from tests.service.secured import (
    LOGIN,
    MUTUAL_TLS,
    PASSWORD,
    TLS,
    TRUSTING,
    USERS,
    hashed,
    identity,
    serving,
)
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace
from tests.support.prometheus import running_prometheus
from tests.support.waiting import wait_for


def status(client, server):
    return client.fetch(*server.bind_addr, "/")[0]


def job(keys, name, address, scheme="https", tls=TRUSTING, **more):
    files = {key: str(keys.folder / value) for key, value in tls.items()}
    scrape = {"job_name": name, "static_configs": [{"targets": [address]}], "scheme": scheme}
    return scrape | {"tls_config": files, "scrape_interval": "1s"} | more


def check_doctor_is_let_in(keys, address, lab):
    (keys.folder / "password.txt").write_text(f"{PASSWORD}\r\n")
    login = {"username": "prometheus", "password_file": "password.txt"}
    file = keys.write("doctor.yml", tls_config=TRUSTING, basic_auth=login)
    flags = ("--dir", lab.folder, "--exporter", f"HTTPS://{address}/", "--http.config.file", file)
    found = json.loads(cltrace("doctor", "--json", *flags).stdout)
    assert {each["check"] for each in found if each["status"] == "ok"} >= {"exporter", "kernel_log"}


def test_prometheus_and_doctor_get_in_with_the_right_keys_only(keys, lab):
    web = keys.write(tls_server_config=TLS, basic_auth_users=USERS)
    mutual = MUTUAL_TLS | {"client_allowed_sans": ["scraper.test"]}
    with (
        running_exporter(lab, "--web.config.file", web) as exporter,
        capture_logs(),  # of this server, whose lines would land in doctor's output
        serving(keys.write("mutual.yml", tls_server_config=mutual)) as server,
    ):
        address, other = exporter.address, f"127.0.0.1:{server.port}"
        errors_and_jobs = [
            ("", job(keys, "password", address, basic_auth=LOGIN)),
            ("401", job(keys, "no password", address)),
            ("401", job(keys, "wrong password", address, basic_auth=LOGIN | {"password": "x"})),
            ("401", job(keys, "wrong user", address, basic_auth=LOGIN | {"username": "x"})),
            ("400", job(keys, "plain", address, "http", basic_auth=LOGIN)),
            ("x509", job(keys, "wrong authority", address, tls={"ca_file": "other-ca.crt"})),
            ("", job(keys, "certificate", other, tls=TRUSTING | identity("scraper"))),
            ("403", job(keys, "wrong name", other, tls=TRUSTING | identity("colleague"))),
            ("Get ", job(keys, "wrong issuer", other, tls=TRUSTING | identity("stranger"))),
            ("Get ", job(keys, "no certificate", other)),
        ]
        with running_prometheus(more_jobs=[each for _, each in errors_and_jobs]) as prometheus:
            check_doctor_is_let_in(keys, address, lab)
            assert cltrace("health", "--state-dir", lab.state).stdout.startswith("ok")
            wait_for(lambda: len(prometheus.query("up")) == len(errors_and_jobs), "every scrape")
            wait_for(lambda: len(prometheus.query("up == 1")) == 2, "two scrapes to succeed")
            targets = prometheus.api("targets")["activeTargets"]
            scraped = prometheus.query("cltrace_exporter_info or answer")
    assert sorted(each.labels["job"] for each in scraped) == ["certificate", "password"]
    errors = {each["scrapePool"]: each["lastError"] for each in targets}
    for error, each in errors_and_jobs:
        assert error in errors[each["job_name"]], each["job_name"]
    (serving_line,) = (line for line in exporter.log() if line["event"] == "serving")
    assert (serving_line["tls"], serving_line["passwords"]) == (True, True)
    assert not [line for line in exporter.log() if line["level"] in ("warning", "error")]


def test_doctor_says_what_keeps_it_out(keys):
    def finding(server, client):
        found = next(check_exporter(*server.bind_addr, {}, client))
        return f"{found.status}: {found.finding}; {found.remedy}"

    def says(server, client, status, words):
        said = finding(server, client)
        assert said.startswith(status), said
        assert words in said

    known = TRUSTING | identity("scraper")
    secure = MUTUAL_TLS | {"client_allowed_sans": ["0:0::1"]}
    with serving(keys.write(tls_server_config=secure, basic_auth_users=USERS)) as server:
        says(server, ExporterClient(), "warning", "pass --exporter https://")
        says(server, client_for("https", None), "failed", "is not accepted")
        says(server, keys.client(tls_config=TRUSTING), "failed", "give cert_file and key_file")
        colleague = keys.client(tls_config=TRUSTING | identity("colleague"))
        says(server, colleague, "failed", "refuses the client's certificate")
        says(server, keys.client(tls_config=known), "warning", "wants a password")
        wrong = keys.client(tls_config=known, basic_auth=LOGIN | {"password": "x"})
        says(server, wrong, "failed", "refuses the name and password")
        misnamed = keys.client(tls_config=known | {"server_name": "gpu2.test"})
        says(server, misnamed, "failed", "not valid for 'gpu2.test'")
        for tls in (
            known | {"server_name": "gpu1.test"},
            identity("scraper") | {"insecure_skip_verify": True},
        ):
            assert status(keys.client(tls_config=tls, basic_auth=LOGIN), server) == 200
        keys.issue("server", keys.ca, "127.0.0.1", not_after=datetime.datetime(2001, 1, 1))
        says(server, keys.client(tls_config=known), "failed", "has expired")
    with serving(keys.write(rate_limit={"interval": "1h", "burst": 1})) as server:
        says(server, keys.client(tls_config=TRUSTING), "failed", "check that it has TLS")
        assert status(ExporterClient(), server) == 200
        says(server, ExporterClient(), "warning", "rate limit")


def test_doctor_refuses_a_bad_file_with_its_fault(keys):
    file = keys.write("doctor.yml", tls_server_config=TLS)
    said = cltrace("doctor", "--http.config.file", file, exit_code=1).output
    assert f"{file}: tls_server_config is not a known key" in said


def ask(server, *headers):
    with socket.create_connection(server.bind_addr, timeout=30) as connection:
        connection.sendall("\r\n".join(["GET /healthz HTTP/1.0", *headers, "", ""]).encode())
        return connection.makefile(newline="").read()


def login(text, scheme="Basic"):
    return f"Authorization: {scheme} {base64.b64encode(text.encode()).decode()}"


def test_only_a_users_own_password_passes(keys):
    users = USERS | {"no": hashed("0123"), "long": hashed("x" * 72)}
    good = [login(f"prometheus:{PASSWORD}"), login("no:0123", "basic"), login("long:" + "x" * 80)]
    bad = [login(text) for text in ("no:", "no", ":", "no:0123\0", f"no:{PASSWORD}", "nobody:0123")]
    bad += [login("no:0123", "Bearer"), "Authorization: Basic é!", "Authorization:", "X: y"]
    with serving(keys.write(basic_auth_users=users)) as server:
        for _ in ("hashed", "remembered"):
            assert {ask(server, header)[9:12] for header in good} == {"200"}
            assert {ask(server, header)[9:12] for header in bad} == {"401"}
        assert 'WWW-Authenticate: Basic realm="' in ask(server)
        assert "answer" not in ask(server)


def test_wrong_passwords_do_not_hold_up_one_that_has_passed(keys, monkeypatch):
    go_on, right = threading.Event(), login(f"prometheus:{PASSWORD}")
    monkeypatch.setattr(passwords, "MAX_WAITING", 2)
    with serving(keys.write(basic_auth_users=USERS)) as server, ThreadPoolExecutor(3) as pool:
        assert ask(server, right)[9:12] == "200"
        monkeypatch.setattr(passwords.bcrypt, "checkpw", lambda *_: not go_on.wait(30))
        answers = as_completed([pool.submit(ask, server, login("a:b")) for _ in range(3)])
        assert next(answers).result()[9:12] == "429"
        assert ask(server, right)[9:12] == "200"
        go_on.set()
        assert [each.result()[9:12] for each in answers] == ["401", "401"]


def test_headers_are_added_and_loosen_no_pages_policy(keys):
    headers = {
        "Strict-Transport-Security": "max-age=1;\n preload",
        "Content-Security-Policy": "a *",
    }
    with serving(keys.write(http_server_config={"headers": headers})) as server:
        lines = ask(server).split("\r\n")
    assert "Strict-Transport-Security: max-age=1; preload" in lines
    assert "Content-Security-Policy: default-src 'none', a *" in lines


def test_a_new_certificate_and_password_need_no_restart(keys):
    with serving(keys.write(tls_server_config=TLS, basic_auth_users=USERS)) as server:
        assert status(keys.client(tls_config=TRUSTING, basic_auth=LOGIN), server) == 200

        keys.issue("server", keys.other_ca, "127.0.0.1")
        trusting = {"ca_file": "other-ca.crt"}
        old = keys.client(tls_config=trusting, basic_auth=LOGIN)
        assert status(old, server) == 200

        keys.write(tls_server_config=TLS, basic_auth_users={"prometheus": hashed("new")})
        new = keys.client(tls_config=trusting, basic_auth=LOGIN | {"password": "new"})
        assert (status(old, server), status(new, server)) == (401, 200)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda keys: keys.write(), "needs a restart"),
        (lambda keys: keys.write(tls_server_config=TLS), "needs a restart"),
        (lambda keys: keys.write(basic_auth_users=USERS), "needs a restart"),
        (lambda keys: keys.write().unlink(), "No such file"),
        (
            lambda keys: (keys.folder / "scraper.key").replace(keys.folder / "server.key"),
            "not the key",
        ),
    ],
)
def test_a_bad_change_opens_and_closes_nothing_and_is_logged_once(keys, change, problem):
    known, unknown = (keys.client(tls_config=TRUSTING, basic_auth=each) for each in (LOGIN, {}))
    path = keys.write(tls_server_config=TLS, basic_auth_users=USERS)
    with serving(path) as server, capture_logs() as log:
        change(keys)
        assert [status(each, server) for each in (known, unknown, ExporterClient())] == [
            200,
            401,
            400,
        ]
        (warning,) = (line for line in log if line["log_level"] == "warning")
        assert problem in warning["problem"]

        keys.issue("server", keys.ca, "127.0.0.1")
        keys.write(tls_server_config=TLS, basic_auth_users={"another": hashed("x")})
        assert status(known, server) == 401


def negotiated(server, keys, newest):
    context = ssl.create_default_context(cafile=keys.folder / "ca.crt")
    context.maximum_version = newest
    plain = socket.create_connection(server.bind_addr, timeout=30)
    with context.wrap_socket(plain, server_hostname="gpu1.test", suppress_ragged_eofs=False) as tls:
        chosen = tls.cipher()[:2]
        tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert tls.makefile("rb").read().endswith(b"answer 42\n")  # up to an orderly end
        return chosen


def test_versions_and_cipher_suites_are_obeyed(keys):
    only = {"max_version": "TLS12", "cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]}
    with serving(keys.write(tls_server_config=TLS | only)) as server:
        chosen = negotiated(server, keys, ssl.TLSVersion.TLSv1_3)
        assert chosen == ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLSv1.2")
        keys.write(tls_server_config=TLS | {"min_version": "TLS13"})
        assert negotiated(server, keys, ssl.TLSVersion.TLSv1_3)[1] == "TLSv1.3"
        with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
            negotiated(server, keys, ssl.TLSVersion.TLSv1_2)


def test_unfinished_handshakes_shut_no_scrape_out_and_are_ended(keys, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 3600)
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    with serving(keys.write(tls_server_config=TLS)) as server, ExitStack() as held:

        def begin_handshake():
            connection = held.enter_context(socket.create_connection(server.bind_addr, timeout=30))
            connection.sendall(b"\x16\x03")
            return connection

        for _ in range(8):
            begin_handshake()
        assert status(keys.client(tls_config=TRUSTING), server) == 200

        monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.1)
        assert begin_handshake().recv(100) == b""
