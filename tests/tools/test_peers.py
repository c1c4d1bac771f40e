"""A comparison is fair only if the peers fly the same flight."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import hil

PEERS = Path(__file__).parents[2] / "tools" / "peers"


@pytest.mark.parametrize(
    ("arguments", "tolerance"),
    [
        (["plain_loop.py", "ipc://link", "1000", "1", "--lockstep"], 1e-6),
        (["plain_loop.py", "ipc://link", "1000", "1", "--scheduled"], 1e-6),
        (["python_control.py", "sampled", "1"], 1e-6),
        (["python_control.py", "continuous", "1"], 0.06),
    ],
)
def test_a_peer_has_our_tracking_errors(arguments, tolerance):
    flown = subprocess.run(
        [sys.executable, PEERS / arguments[0], *arguments[1:]], capture_output=True, timeout=60
    )
    peer, ours = json.loads(flown.stdout), hil.run(mode="inprocess", duration_s=1).summary["tracking"]
    for key in ("velocity_peak_ft_s", "altitude_peak_ft"):
        assert peer[key] == pytest.approx(ours[key], rel=tolerance)
