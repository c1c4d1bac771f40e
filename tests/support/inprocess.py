"""Flights in process, and laws for them."""

import hil

NOISE = {"kind": "standard_noise"}


def fly(*faults, **overrides):
    return hil.run(mode="inprocess", overrides={"faults": faults} | overrides)


def scripted(*steps):
    """The `[controller]` that moves (phi, elevator) from trim by each (time_s, dphi, delevator)."""
    return {"law": f"{__name__}:Scripted", "steps": steps}


class Scripted:
    def __init__(self, session, steps):
        self.trim, self.steps = session.actuators, steps

    def step(self, measurement, reference):
        _, phi, elevator = [(0, 0, 0), *(step for step in self.steps if step[0] <= measurement.time_s)][-1]
        return self.trim[0] + phi, self.trim[1] + elevator


class Witness:
    """Numbers its commands by tick, and reports which tick's pitch-rate sample it was last given."""

    def __init__(self, session):
        self.trim = session.actuators

    def step(self, measurement, reference):
        self.telemetry = (measurement.state[4], measurement.valid[4])
        return self.trim[0] + 1e-7 * (measurement.tick + 1), self.trim[1]
