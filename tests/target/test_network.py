"""Real-time flights across the cable. Run with -s to see what was measured."""

import re
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

import hil
from tests.conftest import command_line

pytestmark = pytest.mark.slow

LENIENT = ["--set", "limits.miss_and_slip_fraction=inf", "--set", "limits.freezes=1000"]


def test_one_percent_of_packets_lost(deployed):
    with deployed.losing(10) as rules:
        deployed.hil("run", "--target", deployed.address, "--duration", 60, "--out", "run", *LENIENT)
        lost = int(re.search(r"packets (\d+)", rules())[1])
    summary = hil.open_run("run").summary
    print(f"\n{lost} packets lost on the way to the board; {summary['timing']}\n{summary['tracking']}")
    assert lost > 400
    assert summary["ticks"] == 60_000
    if all(side["retransmit_floor_us"] for side in summary["realtime"].values()):
        assert summary["timing"]["freezes"] == 0


@pytest.mark.parametrize("outage_s", [0.5, 1.3, 3.2, 7])
@pytest.mark.parametrize("how", ["carrier lost", "packets vanish"])
@pytest.mark.parametrize("frames", ["zeromq", "datagram"])
def test_the_flight_resumes_after_a_pulled_cable(deployed, frames, how, outage_s):
    def sessions():
        events = Path("run/events.jsonl")
        return events.read_text().count('"event": "session"') if events.exists() else 0

    flight = command_line(
        "hil", "run", "--target", deployed.address, "--duration", 2, "--out", "run", *LENIENT
    )
    with deployed.start(*flight, f"--set=link.frames={frames}") as bench:
        deployed.wait_for(lambda: sessions() and Path("run/ticks.bin").stat().st_size)
        with deployed.unplugged() if how == "carrier lost" else deployed.losing(1000):
            time.sleep(outage_s)
        back = time.monotonic()
        deployed.wait_for(lambda: sessions() > 1)
        resumed_s = time.monotonic() - back
        printed = bench.communicate(timeout=60)
    print(f"\n{frames}, {how} for {outage_s} s: resumed {resumed_s:.2f} s after")
    assert bench.returncode == 0, printed
    assert resumed_s < 2  # set by timers, not by how fast this machine is
    assert hil.replay("run").matches


@pytest.mark.parametrize(("wait", "per_thousand"), [("auto", 0), ("auto", 10), ("economy", 10)])
def test_datagrams_mask_lost_packets(deployed, wait, per_thousand):
    flight = [
        "--target",
        deployed.privileged_address,
        "--duration=60",
        "--out=run",
        "--set=link.frames=datagram",
    ]
    with deployed.losing(per_thousand) if per_thousand else nullcontext():
        deployed.hil("run", *flight, f"--set=realtime.wait={wait}", *LENIENT)
    summary = hil.open_run("run").summary
    print(f"\n{summary['timing']}\n{summary['dropped']}\n{summary['realtime']}")
    assert summary["ticks"] == 60_000 and summary["dropped"]["controller"]["duplicate"] >= 40 * per_thousand
    replay = hil.replay("run")
    assert replay.matches and replay.law_rerun
