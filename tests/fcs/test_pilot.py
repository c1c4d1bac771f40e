"""What holds for every law: safe commands, and a smooth handover."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cockpit import ACTUATORS, ALL_VALID, HIGH, LEVEL, LOW, STATE, frame, make_pilot
from tests.support.inprocess import scripted
from tools import harness

gain = st.sampled_from([0, 1, 1e12]) | st.floats(0, 1e12)
divisor = st.sampled_from([1e-9, 1e12]) | st.floats(1e-9, 1e12)
signed = st.floats(-1e12, 1e12)
SHARED = (
    {"a": st.floats(-10, 0, exclude_max=True), "weights": signed, "initial_error": signed}
    | dict.fromkeys(["b", "m1", "k"], divisor)
    | dict.fromkeys(["m2", "k_velocity", "k_altitude"], gain)
)
DNN = (
    dict.fromkeys(["thrust_gain", "pitch_gain", "drag_slope"], signed.filter(bool))
    | dict.fromkeys(["lift_slope", "scale"], divisor)
    | dict.fromkeys(["lag_s", "k_gamma", "k_alpha", "k_pitch_rate", "bandwidth_rad_s", "damping"], gain)
    | dict.fromkeys(["weight_learning", "beta_learning", "leakage_per_s"], gain)
)
PAPER = dict.fromkeys(["delta1", "delta2", "eta", "lambda", "p", "injection"], gain) | {
    "beta": signed.filter(bool)
}
laws = st.one_of(
    st.fixed_dictionaries({"law": st.just(law)}, optional=SHARED | own)
    for law, own in (("dnn", DNN), ("dnn-paper", PAPER))
)
samples = st.tuples(
    st.integers(1, 50),
    st.just(STATE) | st.tuples(*[st.floats() | st.floats(-1e9, 1e9)] * 11),
    st.just(LEVEL) | st.tuples(*[st.floats()] * 6),
    st.just(ALL_VALID) | st.integers(0, ALL_VALID),
)


@given(
    laws, st.sampled_from([10, 1000, 50_000]), st.integers(0, 1), st.lists(samples, min_size=1, max_size=5)
)
def test_commands_are_in_range_and_weights_finite(settings, rate_hz, tick, samples):
    pilot = make_pilot(settings, rate_hz, tick)
    for gap, *sample in samples:
        tick += gap
        for _ in range(20):
            command = pilot.step(frame(tick, *sample))["command"]
            assert np.array_equal(np.clip(command, LOW, HIGH), command)
            tick += 1
    assert np.isfinite(harness.weights(pilot.law.model)).all()
    assert np.isfinite(harness.betas(pilot.law.model)).all()


@pytest.mark.parametrize("junk", [np.nan, np.inf, 1e308])
def test_a_first_frame_with_a_junk_reference_leaves_no_trace(junk):
    pilot = make_pilot({})
    pilot.step(frame(0, reference=[7820, junk, 0, 85000, 0, 0]))
    assert not np.any(harness.weights(pilot.law.model))
    assert pilot.step(frame(1, STATE - np.eye(11)[0]))["command"][0] > ACTUATORS[0]


@pytest.mark.parametrize("empty_frames", [0, 1, 80])
@pytest.mark.parametrize("law", ["dnn", "dnn-paper"])
def test_handover_starts_from_the_actuators(law, empty_frames):
    pilot = make_pilot({"law": law}, tick=5000)
    for tick in range(5000, 5000 + empty_frames):
        assert pilot.step(frame(tick, valid=0, sample_tick=-1))["command"] == list(ACTUATORS)
    far_off = LEVEL + np.array([4, 9, 0, 8, 9, 0])
    commands = [pilot.step(frame(5000 + empty_frames + n, reference=far_off))["command"] for n in range(60)]
    assert commands[0] == list(ACTUATORS)
    assert (np.abs(np.diff(commands[:10], axis=0)) < np.subtract(HIGH, LOW) / 50).all()
    assert np.abs(np.subtract(commands[-1], ACTUATORS)).max() > 0.1


def test_handover_fades_in_50_ms():
    pilot = make_pilot(scripted((0, 0.5, -0.1)), tick=7)
    commands = [pilot.step(frame(7 + n))["command"] for n in range(70)]
    share = np.minimum(np.arange(70) / 50, 1)
    np.testing.assert_allclose(commands, np.outer(share, [0.5, -0.1]) + ACTUATORS)


def test_an_old_frame_is_refused():
    pilot = make_pilot({})
    pilot.step(frame(3))
    with pytest.raises(ValueError, match="frame 3 is older"):
        pilot.step(frame(3))
