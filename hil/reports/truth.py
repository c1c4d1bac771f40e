"""The true values of what `dnn-kalman` learns, from the record and the scenario's faults."""

import numpy as np

from fcs.laws.built_in.dnn_kalman import BIASES, GYRO_SLOPES, LEARNT
from fcs.signals import INPUTS, STATES
from hil.reports.sketch import Curve
from plant_server.record.rows import Columns
from plant_server.scenario.plan import Plan
from plant_server.vehicle import slopes
from plant_server.world.schedule import Effect
from plant_server.world.stimuli import Stimulus

SAMPLES = 100
BIASED = [STATES.index(name) for name in ("gamma_rad", "alpha_rad", "pitch_rate_rad_s")]
GYRO = STATES.index("pitch_rate_rad_s")


def curves(plan: Plan, columns: Columns) -> dict[str, Curve]:
    """Return the true curve of each learnt value, keyed by the law's name for it."""
    scenario, rows = plan.scenario, columns.rows[_sampled(plan, columns)]
    plant = plan.plant()
    values = []
    for row in rows:
        by_name = slopes.settled(
            *plant.apply_faults_until(row["tick"]), np.array(row[[*STATES, *INPUTS]].item())
        )
        values.append(by_name | _of_link_and_sensors(plan, int(row["tick"])))
    for one in reversed(values):  # the law can observe only the change in this bias
        one[BIASES[1]] -= values[0][BIASES[1]]
    time_s = rows["tick"] / scenario.rate_hz
    return {name: Curve(time_s, np.array([one[name] for one in values])) for name in LEARNT}


def _sampled(plan: Plan, columns: Columns) -> list[int]:
    """Return row indices at even steps, and on both sides of each fault's start and end."""
    windows = [fault.window(plan.scenario.rate_hz) for fault in plan.scenario.faults[:SAMPLES]]
    edges = np.searchsorted(columns["tick"], [end for one in windows for end in (one.start, one.stop)])
    even = np.linspace(0, len(columns) - 1, SAMPLES)
    return sorted({*np.concatenate([even, edges, edges - 1]).astype(int).clip(0, len(columns) - 1).tolist()})


def _of_link_and_sensors(plan: Plan, tick: int) -> dict[str, float]:
    def acting(stimuli: list[Stimulus], effect: Effect, channel: int = 0) -> list[Stimulus]:
        return [e for e in stimuli if (e.effect, e.channel) == (effect, channel) and e.start <= tick < e.end]

    link, sensors = plan.stimuli.downlink + plan.stimuli.uplink, plan.stimuli.sensors
    late = sum(e.a for e in acting(link, Effect.DELAY)) + sum(e.a / 2 for e in acting(link, Effect.JITTER))
    values = {"delay_s": (plan.scenario.delay_ticks + late) / plan.scenario.rate_hz}
    for name, state in zip(BIASES, BIASED, strict=True):
        drift = sum(e.a * (tick - e.start) for e in acting(sensors, Effect.DRIFT, state))
        values[name] = drift + sum(e.a for e in acting(sensors, Effect.BIAS, state))
    for name, source in zip(GYRO_SLOPES, slopes.MODE_RATES, strict=True):
        values[name] = sum(e.a for e in acting(sensors, Effect.COUPLE, GYRO) if e.b == source)
    values["gyro_lag_s"] = sum(e.a for e in acting(sensors, Effect.LAG, GYRO)) / plan.scenario.rate_hz
    return values
