"""Who sees whose incidents and hazards. The users are numeric, and have no account."""

import http.client
import json
import os
import pwd
import socket
import subprocess
import tempfile
from base64 import b64encode
from contextlib import closing
from pathlib import Path

import pytest

from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.web.callers import may_read, uid_of_peer
from cltrace_exporter.web.response import Response
from tests.diagnosis.test_device_cases import log
from tests.service.secured import LOGIN, MUTUAL_TLS, TRUSTING, USERS, Keys, identity, serving
from tests.support.exporter import running_exporter
from tests.support.programs import Lab
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")

ALICE, BOB, CAROL = 64102, 64103, 64104
NAMES = {ALICE: "alice", BOB: "bob"}


def socket_of(uid, family=socket.AF_INET):
    before = os.geteuid()
    os.seteuid(uid)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(before)


def get(exporter, path, uid, headers=None):
    host, _, port = exporter.address.rpartition(":")
    with closing(http.client.HTTPConnection(host, int(port))) as connection:
        connection.sock = socket_of(uid)
        connection.sock.connect((host, int(port)))
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def listed(exporter, path, uid, headers=None):
    return json.loads(get(exporter, f"{path}?format=json", uid, headers)[1])


def record(lab, uid, app, pid):
    """Each claims to be Alice's, as a process in a container of its own might."""
    name = NAMES[uid]
    process = Synthetic(lab.folder, app, pid=pid, owner_clues={"uid": str(ALICE)})
    os.chown(process.path, uid, -1)
    process.site = process.user_site = process.define("site", file=f"/home/{name}/x.py", line=1)
    process.hazard("growing_memory", amount=2**29, allocations=[{"site": process.site}])
    process.launch("warp")
    log(lab, f"NVRM: Xid (PCI:0000:0{pid % 2}:00): 31, pid={pid}, name=of-{name}, in-the-log")
    log(lab, "NVRM: Xid (PCI:0000:01:00): 8, name=in-the-log")
    process.fault()
    process.end()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("shared"))
    record(lab, ALICE, "python", 4194301)
    record(lab, BOB, "python", 4194302)
    record(lab, BOB, "bobs-app", 4194304)
    return lab


@pytest.fixture(scope="module")
def exporter(node):
    with running_exporter(node) as exporter:
        exporter.wait_until_read(node)
        wait_for(lambda: len(listed(exporter, "/incidents", 0)) == 3, "the incidents")
        yield exporter


@needs_root
def test_a_user_gets_their_own_and_nothing_of_anothers_from_any_route(exporter):
    ids = [each["id"] for each in listed(exporter, "/incidents", 0)]
    paths = ["/incidents", "/incidents/driver-events", "/hazards"]
    paths += [f"/incidents/{each}" for each in ids]
    paths += [f"{path}?format=json" for path in paths] + ["/incidents?limit=0", "/hazards?limit=0"]

    def all_that_is_shown(uid):
        return "".join(get(exporter, path, uid, {"Accept": "text/html"})[1] for path in paths)

    secrets = ("/home/alice", "/home/bob", "bobs-app", "of-bob", "in-the-log")
    for uid, expected in ((0, secrets), (ALICE, secrets[:1]), (CAROL, ())):
        shown = all_that_is_shown(uid)
        assert tuple(secret for secret in secrets if secret in shown) == expected
    assert "/home/" not in get(exporter, "/metrics", CAROL)[1]


@needs_root
def test_the_files_owner_counts_and_not_what_the_process_claims(exporter):
    counts = {uid: len(listed(exporter, "/incidents", uid)) for uid in (0, ALICE, BOB, CAROL)}
    assert counts == {0: 3, ALICE: 1, BOB: 2, CAROL: 0}
    apps = {uid: {each["app"] for each in listed(exporter, "/hazards", uid)} for uid in NAMES}
    assert apps == {ALICE: {"python"}, BOB: {"python", "bobs-app"}}
    assert "/home/alice" in get(exporter, "/hazards", ALICE)[1]


@needs_root
def test_ones_own_verdict_is_whole_but_for_the_logs_lines(exporter):
    (own,) = listed(exporter, "/incidents", ALICE)
    whole = listed(exporter, f"/incidents/{own['id']}", 0)
    assert whole["driver_events"][0]["lines"]
    events = [event | {"lines": []} for event in whole["driver_events"]]
    assert own == whole | {"driver_events": events}


@needs_root
def test_a_narrow_view_is_no_all_clear_and_a_link_says_what_opens_it(exporter):
    for path, things in (("/incidents", "incidents"), ("/hazards", "hazards")):
        assert f"No {things} of yours." in get(exporter, path, CAROL)[1]
        assert "only what came from your own" in get(exporter, path, ALICE)[1]
        assert "only what came from your own" not in get(exporter, path, 0)[1]
    link = f"/incidents/{listed(exporter, '/incidents', BOB)[0]['id']}"
    assert get(exporter, link, BOB)[0] == 200
    status, words = get(exporter, link, ALICE)
    assert (status, "join the group" in words) == (404, True)


@needs_root
def test_a_proxys_user_opens_nothing(exporter):
    status, words = get(exporter, "/incidents", 0, {"X-Forwarded-For": "192.0.2.7"})
    assert (status, "behind a proxy" in words) == (403, True)


@needs_root
@pytest.mark.parametrize("way", ["password", "flag"])
def test_a_password_or_the_flag_opens_everything(node, tmp_path, way):
    flags, headers = ["--serve-incidents"], {"X-Forwarded-For": "192.0.2.7"}
    if way == "password":
        flags = ["--web.config.file", Keys(tmp_path).write(basic_auth_users=USERS)]
        headers["Authorization"] = "Basic " + b64encode(":".join(LOGIN.values()).encode()).decode()
    with running_exporter(node, "--state-dir", tmp_path / "state", *flags) as exporter:
        wait_for(lambda: len(listed(exporter, "/incidents", CAROL, headers)) == 3, "all three")
        assert get(exporter, "/incidents", CAROL)[0] == (401 if way == "password" else 200)


@pytest.mark.parametrize("shows_one", [True, False])
def test_a_verified_certificate_counts_as_a_password(tmp_path, shows_one):
    keys = Keys(tmp_path)
    config = keys.write(
        tls_server_config=MUTUAL_TLS | {"client_auth_type": "VerifyClientCertIfGiven"}
    )
    client = keys.client(tls_config=TRUSTING | (identity("scraper") if shows_one else {}))
    with serving(config, lambda request: Response(b"%d" % request.has_credentials)) as server:
        assert int(client.fetch("127.0.0.1", server.port, "/")[1]) == shows_one


def test_what_an_earlier_release_stored_is_nobodys_own(tmp_path):
    released = Path(__file__).parents[1] / "fixtures/version-1/state" / FILE_NAME
    with Store(released) as store:
        assert store.facts()
        store.narrow_to(0)
        assert not store.facts()


@pytest.mark.parametrize(
    ("listening", "family", "asked"),
    [
        ("127.0.0.1", socket.AF_INET, "127.0.0.1"),
        ("127.0.0.1", socket.AF_INET6, "::ffff:127.0.0.1"),
        ("::1", socket.AF_INET6, "::1"),
    ],
)
def test_a_peer_is_known_until_it_closes_its_socket(listening, family, asked):
    uid = os.geteuid() or ALICE
    try:
        kind = socket.AF_INET6 if ":" in listening else socket.AF_INET
        server, client = socket.create_server((listening, 0), family=kind), socket_of(uid, family)
    except OSError:
        pytest.skip("no IPv6 here")
    with server, client:
        client.connect((asked, server.getsockname()[1]))
        accepted, peer = server.accept()
        with accepted:
            ends = peer[:2], server.getsockname()[:2]
            client.shutdown(socket.SHUT_WR)
            assert uid_of_peer(*ends) == uid
            client.close()
            assert uid_of_peer(*ends) is None, "the kernel now lists it as root's"


@needs_root
@pytest.mark.parametrize(
    ("above", "folder", "file", "in_group", "expected"),
    [
        (0o755, 0o750, 0o640, True, True),
        (0o755, 0o750, 0o640, False, False),
        (0o755, 0o755, 0o640, False, False),
        (0o755, 0o750, 0o600, True, False),
        (0o700, 0o750, 0o640, True, False),
        (0o755, 0o755, 0o644, False, True),
    ],
)
def test_whoever_can_read_the_store_sees_everything(above, folder, file, in_group, expected):
    user = pwd.getpwnam("daemon")
    with tempfile.TemporaryDirectory(dir="/tmp") as place:
        store = Path(place, "state", FILE_NAME)
        store.parent.mkdir()
        store.touch()
        for path, mode in ((place, above), (store.parent, folder), (store, file)):
            os.chown(path, 0, user.pw_gid if in_group and path != place else 0)
            os.chmod(path, mode)
        assert may_read(user.pw_uid, store) == expected
        reading = subprocess.run(
            ["cat", store], user=user.pw_uid, group=user.pw_gid, extra_groups=[]
        )
        assert (reading.returncode == 0) == expected


@needs_root
def test_the_front_page_shows_a_caller_only_their_own_running_processes(exporter, node):
    running = {uid: Synthetic(node.folder, f"<i>{name}-now") for uid, name in NAMES.items()}
    for uid, process in running.items():
        os.chown(process.path, uid, -1)
        process.launch("warp")

    apps = {uid: {x["app"] for x in listed(exporter, "/", uid)} for uid in (0, ALICE, CAROL)}
    status, page = get(exporter, "/", ALICE)
    relayed = {"Via": "a proxy"}
    relayed_status, relayed_page = get(exporter, "/", 0, relayed)

    assert apps == {0: {"<i>alice-now", "<i>bob-now"}, ALICE: {"<i>alice-now"}, CAROL: set()}
    assert (status, relayed_status) == (200, 200)
    assert all(x in page for x in ("&lt;i&gt;alice-now", "unfinished command: warp", "your own"))
    assert "bob-now" not in page
    assert "-now" not in relayed_page
    assert 'href="metrics"' in relayed_page
    assert get(exporter, "/?format=json", 0, relayed)[0] == 403
    for process in running.values():
        process.finish()
        process.end()
