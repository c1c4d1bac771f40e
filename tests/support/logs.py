"""One flight, logged in the ways that people really log."""

import numpy as np
import pandas
from scipy.signal import butter, lfilter

import hil
from fcs.signals import INPUTS, STATES
from tests.support.identification import EXCITATION

RATE_HZ = 400


def flown(duration_s=20, **changes):
    """What the sensors gave, as a table."""
    given = {"commands": [], "faults": [{"kind": "standard_noise"}], "excitation": EXCITATION["multisine"]}
    run = hil.run(mode="inprocess", duration_s=duration_s, rate_hz=RATE_HZ, overrides=given | changes)
    measured = {name: run[f"measured_{name}"] for name in STATES} | {name: run[name] for name in INPUTS}
    return pandas.DataFrame({"time_s": run["time_s"]} | measured | {"fuel": changes.get("fuel", 0.5)})


def changed(log, names, change):
    return log.assign(**{name: change(log[name].to_numpy()) for name in names})


def interpolated(log, names, hz):
    at = np.arange(0, len(log) + RATE_HZ / hz, RATE_HZ / hz)
    rows = np.arange(len(log))
    return changed(log, names, lambda values: np.interp(rows, at, np.interp(at, rows, values)))


def held(log, names, hz):
    return changed(log, names, lambda values: values[:: RATE_HZ // hz].repeat(RATE_HZ // hz)[: len(log)])


def sparse(log, names, hz):
    return changed(log, names, lambda values: np.where(np.arange(len(log)) % (RATE_HZ // hz), np.nan, values))


def filtered(log, names, hz):
    b, a = butter(2, 2 * hz / RATE_HZ)
    return changed(log, names, lambda values: lfilter(b, a, values - values[0]) + values[0])[100:]


def late(log, names, rows):
    return changed(log, names, lambda values: np.roll(values, rows))[rows:]


def noisy(log, names, share):
    chance = np.random.default_rng(0)
    return changed(log, names, lambda values: values + share * values.std() * chance.normal(size=len(values)))
