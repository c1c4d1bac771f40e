"""The console's server, without a browser. tests/browser drives its page."""

import json
import signal
import socket
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

import pytest

import hil
from hil.console import forms
from plant_server.world.faults import AnyFault
from tests.support.live import changes, console_address, fetch, post
from tests.support.peers import PATIENCE_S, read_until, wait_until


@pytest.fixture
def console(start):
    process = start("hil", "run", "--console", "--paused", "--mode=inprocess", "--duration=1", "--out=run")
    return process, console_address(process)


def test_only_the_page_at_the_printed_address_can_fly_the_vehicle(console):
    process, address = console
    root, order = address.rsplit("/", 2)[0], json.dumps({"action": "command", "values": {"altitude_ft": 1}})
    assert urlsplit(address).hostname == "127.0.0.1" and fetch(address)[0] == 200
    with socket.socket() as elsewhere:
        assert elsewhere.connect_ex(("127.0.0.2", urlsplit(address).port))
    refused = [
        fetch(f"{root}/"),
        fetch(f"{root}/do", order),
        fetch(f"{address[:-2]}/do", order),
        fetch(f"{address}do", order, Origin="http://127.0.0.1:1"),
        fetch(f"{address}do", order, Origin="null"),
        fetch(f"{address}do", order, Host="rebound.example"),
        fetch(f"{address}state", Host="127.0.0.1.rebound.example"),
        fetch(f"{address}do", order + " " * 20_000),
    ]
    assert {status for status, _ in refused} == {403}
    assert {fetch(address + path)[0] for path in ("../app.py", "%2e%2e/app.py", "run/summary.json")} == {404}
    for path in (
        "series?signals=../x&window_s=1",
        "series?signals=phi&window_s=nan",
        "state?events=x",
        "report",
    ):
        assert fetch(address + path)[0] == 400
    assert "only numbers" in post(address, action="tune", values={"law": "os:system"})["refusal"]
    assert "refusal" in post(address, action="look") and fetch(f"{address}do", "{")[0] == 400
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 1 and not changes(hil.open_run("run"))


def test_a_stuck_browser_does_not_hold_the_flight_up(console):
    process, address = console
    parts = urlsplit(address)
    with socket.create_connection((parts.hostname, parts.port)) as stuck:
        stuck.sendall(f"GET {parts.path}plotly.js HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 5)
        assert post(address, action="step", ticks=10) == {"result": 10}
        post(address, action="resume")
        assert process.wait(PATIENCE_S) == 0
    assert Path("run/report.html").exists()


def test_it_stays_open_for_the_report_while_a_page_watches(console):
    process, address = console
    assert json.loads(fetch(f"{address}state")[1])["status"]["tick"] == 0
    post(address, action="resume")
    assert read_until(process.stdout, "PASS")
    wait_until(lambda: json.loads(fetch(f"{address}state")[1])["ending"]["report"])
    assert fetch(f"{address}report")[1] == Path("run/report.html").read_bytes()
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 0


def test_every_fault_has_a_form_with_its_keys():
    made = forms.all_forms()["faults"]
    for fault in get_args(AnyFault):
        assert {field.name for field in made[fault.__struct_config__.tag]} == set(fault.__struct_fields__) - {
            "start_s"
        }


@pytest.mark.parametrize("option", ["--paused", "--open"])
def test_an_option_of_the_console_is_not_ignored_without_it(command, option):
    assert "needs --console" in command("hil", "run", option).stderr
