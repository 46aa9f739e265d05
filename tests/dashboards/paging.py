"""The example Alertmanager configuration, with its receivers pointed at a loopback webhook."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.dashboards.files import PROMETHEUS, load
from tests.support.prometheus import running_alertmanager


@contextmanager
def running_pager(group_wait):
    """Yields the Alertmanager, and the list to which its notifications are added."""
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        config = load(PROMETHEUS / "alertmanager.yml")
        config["route"] |= {"group_wait": group_wait, "group_interval": "1s"}
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": f"http://127.0.0.1:{server.server_port}/"}]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with running_alertmanager(config) as alertmanager:
                yield alertmanager, received
        finally:
            server.shutdown()


def alerts_in(notifications, **labels):
    return [
        alert
        for notification in list(notifications)
        for alert in notification["alerts"]
        if labels.items() <= alert["labels"].items()
    ]


def sent(notifications):
    """What fires in the latest notification of each receiver and group that has ever had one."""
    latest = {}
    for each in list(notifications):
        group = " ".join(text for _, text in sorted(each["groupLabels"].items()))
        # Prometheus sends a resolved alert again for a while, so it can come with its successor.
        firing = [alert for alert in each["alerts"] if alert["status"] == "firing"]
        names = sorted(alert["labels"]["alertname"] for alert in firing)
        latest[f"{each['receiver']}: {group}"] = names
    return latest
