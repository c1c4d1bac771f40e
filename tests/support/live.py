"""Helpers for flights in progress."""

import json
import runpy
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.own_laws import TEMPLATES
from tests.support.peers import PATIENCE_S, read_until

TEMPLATE = runpy.run_path(str(TEMPLATES / "python/law.py"))["Law"]


def fetch(address, body=None, **headers):
    """The status and the body. The path is sent as it is written."""
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE_S)
    connection.request("POST" if body else "GET", address.partition(parts.netloc)[2], body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.read()
    connection.close()
    return answer


def post(address, **request):
    return json.loads(fetch(f"{address}do", json.dumps(request))[1])


def console_address(process):
    return read_until(process.stderr, "console at").split()[-1]


def changes(run):
    return [event for event in run.events if event["event"] == "change"]


def trajectory(run):
    return run.summary["trajectory_sha256"]
