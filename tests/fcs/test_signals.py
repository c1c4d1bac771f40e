"""The table of signals, against the compiled indices and against NumPy."""

import re

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fcs.signals import INPUTS, SIGNALS, STATES
from tests.conftest import ROOT
from tests.support.inprocess import NOISE, fly


def test_the_compiled_indices_follow_the_table():
    indices = dict(re.findall(r"(\w+) = (\d+)\n", (ROOT / "fcs/types.pxd").read_text()))
    for names in (STATES[:6], INPUTS):
        constants = [re.sub("_(ft|rad).*", "", name).upper() for name in names]
        assert [int(indices[constant]) for constant in constants] == list(range(len(names)))


def test_a_run_gives_every_signal_and_derives_them_rightly():
    run = fly(NOISE, duration_s=1, record={"every": 4})
    assert {len(run[name]) for name in SIGNALS} == {250}
    assert_array_equal(run["altitude_error_ft"], run["altitude_ft"] - run["altitude_ref_ft"])
    assert_allclose(run["measured_pitch_rate_deg_s"], np.degrees(run["measured_pitch_rate_rad_s"]))
    assert_allclose(
        run["estimate_error_alpha_deg"], np.degrees(run["alpha_rad"] - run["estimated_alpha_rad"])
    )
    rates = np.diff(np.degrees(run["elevator_rad"]), prepend=np.nan) / 0.004
    assert_allclose(run["elevator_rate_deg_s"], rates, atol=1e-9)
