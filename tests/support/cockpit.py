"""A pilot and its frames, with no plant and no link."""

import numpy as np

from fcs.laws import catalogue
from fcs.link.handshake import PROTOCOL, Welcome
from fcs.loop.pilot import Pilot

STATE = np.array([7820, 0, 85000, 0.0287, 0, 0.5099, 0, -0.0493, 0, -0.0136, 0])
LEVEL = np.array([7820.0, 0, 0, 85000, 0, 0])
ACTUATORS, LOW, HIGH = (0.26, 0.11), (0.05, -0.35), (1.5, 0.35)
ALL_VALID = 0x7FF


def make_pilot(settings, rate_hz=1000, tick=0):
    session = Welcome(PROTOCOL, 1, "lockstep", rate_hz, 1, tick, ACTUATORS, LOW, HIGH)
    return Pilot(catalogue.configure(settings, "test").build(session), session)


def frame(tick, state=STATE, reference=LEVEL, valid=ALL_VALID, sample_tick=None):
    sample = {"valid": valid, "state": list(state), "reference": list(reference)}
    sample_tick = tick if sample_tick is None else sample_tick
    return {"session": 1, "tick": tick, "sample_tick": sample_tick, "sample": sample}
